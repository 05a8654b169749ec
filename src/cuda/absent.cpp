#include "base/fail.hpp"
#include "cuda/runtime.hpp"

namespace fibril::cuda::runtime {
namespace {

[[noreturn]] void refuse() {
  fail(ErrorKind::Os,
       "this build of Fibril has no CUDA back end; build it again with a working nvcc on PATH, and "
       "FIBRIL_CUDA on");
}

}  // namespace

bool is_built() {
  return false;
}

int device_count() {
  return 0;
}

void run(const ScanJob& /*job*/, int /*device*/, void* /*stream*/) {
  refuse();
}

void run(const ProductJob& /*job*/, int /*device*/, void* /*stream*/) {
  refuse();
}

void synchronize(int /*device*/, void* /*stream*/) {
  refuse();
}

}  // namespace fibril::cuda::runtime
