#include "api/c_status.hpp"

#include <array>
#include <cstdio>
#include <new>

#include "fibril/error.hpp"

namespace fibril::api {
namespace {

static_assert(FIBRIL_INTERNAL_ERROR ==
              FIBRIL_INVALID_VALUE + static_cast<int>(ErrorKind::Internal));

/// Of a fixed size, so that it can report a lack of memory.
thread_local std::array<char, 512> last_error{};

fibril_status record(ErrorKind kind, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return static_cast<fibril_status>(FIBRIL_INVALID_VALUE + static_cast<int>(kind));
}

}  // namespace

fibril_status status_of(FunctionRef<void()> action) noexcept {
  try {
    action();
    return FIBRIL_OK;
  } catch (const Error& error) {
    return record(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return record(ErrorKind::Memory, "out of memory");
  } catch (const std::exception& error) {
    return record(ErrorKind::Internal, error.what());
  }
}

}  // namespace fibril::api

const char* fibril_last_error() {
  return fibril::api::last_error.data();
}
