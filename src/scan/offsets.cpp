#include "scan/offsets.hpp"

#include <algorithm>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/cpu.hpp"
#include "base/fail.hpp"
#include "base/thread_pool.hpp"

namespace fibril::scan {
namespace {

/// Threads read the counts twice, which pays from this many each.
constexpr std::int64_t kCountsPerThread = 1 << 17;

template <class Count>
FIBRIL_MULTIVERSION std::uint64_t total_of(const Count* counts, std::int64_t size) {
  std::uint64_t total = 0;
  for (std::int64_t at = 0; at < size; ++at) {
    total += static_cast<std::uint64_t>(counts[at]);
  }
  return total;
}

/// Goes two counts at a time, so that the running total waits on one addition per pair.
template <class Count, class Sum>
std::uint64_t scan_part(const Count* counts, Sum* sums, std::int64_t size, std::uint64_t total) {
  std::int64_t at = 0;
  for (; at + 2 <= size; at += 2) {
    const auto first = static_cast<std::uint64_t>(counts[at]);
    const std::uint64_t pair = first + static_cast<std::uint64_t>(counts[at + 1]);
    sums[at] = static_cast<Sum>(total);
    sums[at + 1] = static_cast<Sum>(total + first);
    total += pair;
  }
  if (at < size) {
    const auto last = static_cast<std::uint64_t>(counts[at]);
    sums[at] = static_cast<Sum>(total);
    total += last;
  }
  return total;
}

template <class Count, class Sum>
std::int64_t scan(std::span<const Count> counts, std::span<Sum> sums) {
  ensure(counts.size() == sums.size(), "a scan into an array of another length");
  const std::int64_t size = std::ssize(counts);
  const int parts =
      static_cast<int>(std::clamp<std::int64_t>(size / kCountsPerThread, 1, num_threads()));
  if (parts == 1) {
    return static_cast<std::int64_t>(scan_part(counts.data(), sums.data(), size, 0));
  }
  const auto start = [&](std::int64_t part) { return share_start(size, part, parts); };
  std::vector<std::uint64_t> totals(parts);
  parallel_for(parts, parts, [&](std::int64_t part, int) {
    totals[part] = total_of(counts.data() + start(part), start(part + 1) - start(part));
  });
  const std::uint64_t total = scan_part(totals.data(), totals.data(), parts, 0);
  parallel_for(parts, parts, [&](std::int64_t part, int) {
    scan_part(counts.data() + start(part), sums.data() + start(part), start(part + 1) - start(part),
              totals[part]);
  });
  return static_cast<std::int64_t>(total);
}

}  // namespace

std::int64_t exclusive_sum(std::span<const std::int32_t> counts, std::span<std::int32_t> sums) {
  return scan(counts, sums);
}

std::int64_t exclusive_sum(std::span<const std::int32_t> counts, std::span<std::int64_t> sums) {
  return scan(counts, sums);
}

std::int64_t exclusive_sum(std::span<const std::int64_t> counts, std::span<std::int64_t> sums) {
  return scan(counts, sums);
}

}  // namespace fibril::scan
