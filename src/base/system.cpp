#include "base/system.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

#include "base/arithmetic.hpp"

namespace fibril {
namespace {

/// The numbers at the start of a file. A word such as `max` ends them.
std::vector<std::int64_t> leading_numbers(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<std::int64_t> numbers;
  for (std::int64_t number = 0; file >> number;) {
    numbers.push_back(number);
  }
  return numbers;
}

/// This process's version 2 cgroup and those above it, each of which may set a limit.
std::vector<std::filesystem::path> cgroup_folders() {
  std::vector<std::filesystem::path> folders{"/sys/fs/cgroup"};
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("0::/")) {
      for (const auto& part : std::filesystem::path(line.substr(4))) {
        folders.push_back(folders.back() / part);
      }
    }
  }
  return folders;
}

std::int64_t cgroup_processors() {
  std::int64_t least = kMaxInt64;
  const auto apply = [&](const std::vector<std::int64_t>& quota_and_period) {
    if (quota_and_period.size() == 2 && quota_and_period[0] > 0 && quota_and_period[1] > 0) {
      least = std::min(least, ceil_divide(quota_and_period[0], quota_and_period[1]));
    }
  };
  for (const auto& folder : cgroup_folders()) {
    apply(leading_numbers(folder / "cpu.max"));
  }
  std::vector<std::int64_t> version_one = leading_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  for (const std::int64_t period : leading_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us")) {
    version_one.push_back(period);
  }
  apply(version_one);
  return least;
}

std::int64_t find_memory_limit() {
  std::int64_t least = kMaxInt64;
  struct sysinfo machine{};
  if (sysinfo(&machine) == 0) {
    least = static_cast<std::int64_t>((machine.totalram + machine.totalswap) * machine.mem_unit);
  }
  rlimit address_space{};
  if (getrlimit(RLIMIT_AS, &address_space) == 0 &&
      address_space.rlim_cur < static_cast<rlim_t>(least)) {
    least = static_cast<std::int64_t>(address_space.rlim_cur);
  }
  std::vector<std::filesystem::path> files{"/sys/fs/cgroup/memory/memory.limit_in_bytes"};
  for (const auto& folder : cgroup_folders()) {
    files.push_back(folder / "memory.max");
  }
  for (const auto& file : files) {
    for (const std::int64_t limit : leading_numbers(file)) {
      least = std::min(least, limit);
    }
  }
  return least;
}

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') {
    return std::nullopt;
  }
  return value;
}

int available_processors() {
  cpu_set_t allowed;
  const int count =
      sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : get_nprocs();
  return static_cast<int>(std::min<std::int64_t>(std::max(count, 1), cgroup_processors()));
}

std::int64_t memory_limit() {
  static const std::int64_t limit = find_memory_limit();
  return limit;
}

std::int64_t level2_cache_bytes() {
  constexpr std::int64_t kUsual = 512 * 1024;
  static const std::int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? std::clamp(reported, kUsual / 2, 4 * kUsual) : kUsual;
}

std::string describe_bytes(double bytes) {
  constexpr std::array kUnits{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  while (bytes >= 1024 && unit + 1 < kUnits.size()) {
    bytes /= 1024;
    ++unit;
  }
  return fmt::format("{:.4g} {}", bytes, kUnits[unit]);
}

}  // namespace fibril
