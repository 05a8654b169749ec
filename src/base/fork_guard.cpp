#include "base/fork_guard.hpp"

#include <pthread.h>

namespace fibril {
namespace {

/// Guards share it, and `fork` takes it alone. By default readers go first, so nesting is safe.
pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

[[maybe_unused]] const int registered =
    pthread_atfork([] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); },
                   [] { pthread_rwlock_init(&gate, nullptr); });

}  // namespace

ForkGuard::ForkGuard() {
  pthread_rwlock_rdlock(&gate);
}

ForkGuard::~ForkGuard() {
  pthread_rwlock_unlock(&gate);
}

}  // namespace fibril
