#include "scan/offsets.hpp"

#include <array>
#include <utility>

#include "base/fail.hpp"
#include "scan/direct.hpp"

namespace fibril::scan {
namespace {

/// Fewer counts are done before a kernel could be found.
constexpr std::size_t kCountsForKernel = 512;

template <class Count, class Sum>
std::int64_t scan(std::span<const Count> counts, std::span<Sum> sums) {
  ensure(counts.size() == sums.size(), "a scan into an array of another length");
  if (counts.size() >= kCountsForKernel) {
    const Count last = counts.back();
    const std::array shape{std::ssize(counts)};
    const std::array<std::int64_t, 1> strides{1};
    const Array terms{reinterpret_cast<std::byte*>(const_cast<Count*>(counts.data())),
                      dtype_of<Count>(), strides};
    run({.algebra = {.dtype = dtype_of<Sum>()},
         .shape = shape,
         .terms = terms,
         .out = {std::as_writable_bytes(sums).data(), dtype_of<Sum>(), strides},
         .exclusive = true});
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(sums.back()) +
                                     static_cast<std::uint64_t>(last));
  }
  std::uint64_t total = 0;
  for (std::size_t at = 0; at < counts.size(); ++at) {
    sums[at] =
        static_cast<Sum>(std::exchange(total, total + static_cast<std::uint64_t>(counts[at])));
  }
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
