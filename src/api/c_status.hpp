#pragma once

#include "base/function_ref.hpp"
#include "fibril/common.h"

namespace fibril::api {

/// Runs `action` for a C caller: what it throws becomes a status and this thread's last error.
fibril_status status_of(FunctionRef<void()> action) noexcept;

}  // namespace fibril::api
