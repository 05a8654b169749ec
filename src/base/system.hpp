#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fibril {

/// An environment variable that is set and not empty.
std::optional<std::string> environment(const char* name);

/// The processors that the affinity mask and the cgroup quota allow.
int available_processors();

/// The bytes that this process could ever hold: the least of the machine's memory with its swap,
/// the cgroup limit and the address-space limit.
std::int64_t memory_limit();

/// The size of one core's second-level cache, or a usual one where the system does not say.
std::int64_t level2_cache_bytes();

/// A size such as `1.5 GiB`.
std::string describe_bytes(double bytes);

}  // namespace fibril
