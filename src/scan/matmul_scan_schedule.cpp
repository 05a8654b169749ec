#include "scan/matmul_scan_schedule.hpp"

#include <algorithm>
#include <ranges>

#include "base/arithmetic.hpp"

namespace fibril::scan::matmul {
namespace {

struct Segment {
  std::int64_t first = 0;
  std::int64_t length = 0;
  bool of_totals = false;
};

/// The powers of `radix` below `length`, rising: the strides of the upsweep.
std::vector<std::int64_t> strides_below(std::int64_t length, std::int64_t radix) {
  std::vector<std::int64_t> strides;
  for (std::int64_t stride = 1; stride < length; stride = saturating_multiply(stride, radix)) {
    strides.push_back(stride);
  }
  return strides;
}

Round& round_at(Schedule& schedule, std::size_t number) {
  schedule.resize(std::max(schedule.size(), number + 1));
  return schedule[number];
}

/// Adds Algorithm 1 on `segment` to the rounds from `round` on.
void add_sweeps(Schedule& schedule, std::size_t round, const Segment& segment, std::int64_t radix) {
  const auto add_step = [&](Matrix matrix, std::int64_t skipped, std::int64_t stride) {
    const std::int64_t count = ceil_divide(segment.length - skipped, stride);
    round_at(schedule, round++)
        .steps.push_back({matrix, segment.first + skipped, stride, count, segment.of_totals});
  };
  const std::vector<std::int64_t> strides = strides_below(segment.length, radix);
  for (const std::int64_t stride : strides) {
    add_step(Matrix::Lower, stride - 1, stride);
  }
  for (std::int64_t level = std::ssize(strides) - 1; level > 0; --level) {
    add_step(Matrix::Broadcast, strides[level] - 1, strides[level - 1]);
  }
}

/// Longest first. The lowest digit's single items fit one block, so they make one segment.
std::vector<Segment> segments_of(std::int64_t length, std::int64_t radix) {
  std::vector<Segment> segments;
  std::int64_t first = 0;
  const std::vector<std::int64_t> powers = strides_below(length + 1, radix);
  for (const std::int64_t power : std::views::reverse(powers)) {
    while (length - first >= power) {
      segments.push_back({first, power == 1 ? length - first : power});
      first += segments.back().length;
    }
  }
  return segments;
}

}  // namespace

Schedule padded_schedule(std::int64_t length, std::int64_t radix) {
  Schedule schedule;
  add_sweeps(schedule, 0, {0, length}, radix);
  return schedule;
}

Schedule decomposed_schedule(std::int64_t length, std::int64_t radix) {
  const std::vector<Segment> segments = segments_of(length, radix);
  Schedule schedule;
  for (const Segment& segment : segments) {
    add_sweeps(schedule, 0, segment, radix);
  }
  if (segments.size() < 2) {
    return schedule;
  }

  // An upsweep leaves a segment's total in its last item. Scanning the totals beside the
  // downsweeps, and not after them, is what lets the depth meet the bound.
  const std::size_t upsweep = strides_below(segments.front().length, radix).size();
  const std::int64_t totals = std::ssize(segments) - 1;
  add_sweeps(schedule, upsweep, {0, totals, true}, radix);

  Round& last = schedule.emplace_back();
  for (std::int64_t total = 0; total < totals; ++total) {
    const Segment& next = segments[total + 1];
    schedule[upsweep].ends.push_back(next.first - 1);
    last.steps.push_back({Matrix::Broadcast, next.first, 1, next.length, false, total});
  }
  return schedule;
}

}  // namespace fibril::scan::matmul
