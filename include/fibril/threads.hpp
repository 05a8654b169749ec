#pragma once

#include "fibril/export.hpp"

namespace fibril {

/// The thread count: the last `set_num_threads`, else FIBRIL_NUM_THREADS, else the processors
/// that the affinity mask and the cgroup quota allow.
FIBRIL_API int num_threads();

FIBRIL_API void set_num_threads(int count);

}  // namespace fibril
