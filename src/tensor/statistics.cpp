#include "tensor/statistics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "levels/level.hpp"

namespace fibril {
namespace {

/// One fiber is sampled per this many entries, so that sampling costs far less than any kernel.
constexpr std::int64_t kEntriesPerSample = 256;
constexpr std::int64_t kFewestSamples = 16;
constexpr std::int64_t kMostSamples = 256;

double bucket_ratio(double ratio) {
  return ratio > 0 ? std::exp2(std::round(2 * std::log2(ratio)) / 2) : 0;
}

}  // namespace

std::int64_t bucket_of(std::int64_t count) {
  if (count < 4) {
    return count;
  }
  const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(count)));
  return power + (count - power < power / 2 ? power / 4 : power / 4 * 3);
}

double skew_of(const Pattern& pattern, int depth) {
  const Level& level = pattern.levels[depth];
  const std::int64_t fibers = level.bounds.size() - 1;
  const std::int64_t samples =
      std::min({fibers, level.positions / kEntriesPerSample, kMostSamples});
  if (samples < kFewestSamples || !levels::type_of(pattern.format.levels[depth].kind).is_list) {
    return 1;
  }
  double sum = 0;
  double squares = 0;
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    const std::int64_t fiber = fibers / samples * sample + sample % (fibers / samples);
    const auto length = static_cast<double>(level.bounds[fiber + 1] - level.bounds[fiber]);
    sum += length;
    squares += length * length;
  }
  const double skew = sum > 0 ? squares * static_cast<double>(samples) / (sum * sum) : 1;
  return std::exp2(std::round(std::log2(skew)));
}

std::vector<LevelStatistics> statistics_of(const Pattern& pattern) {
  if (pattern.format.is_blocked()) {
    const auto blocks = static_cast<double>(pattern.levels[1].positions);
    const double fanout = blocks / std::max(static_cast<double>(pattern.levels[0].extent), 1.0);
    return {{static_cast<double>(bucket_of(pattern.shape[0]))},
            {bucket_ratio(fanout * static_cast<double>(pattern.format.levels[1].scale)),
             skew_of(pattern, 1)}};
  }
  std::vector<LevelStatistics> statistics;
  double fibers = 1;
  for (int depth = 0; depth < pattern.format.depth(); ++depth) {
    const LevelFormat& format = pattern.format.levels[depth];
    if (format.kind == LevelKind::Dense) {
      statistics.push_back({static_cast<double>(bucket_of(pattern.shape[format.mode]))});
    } else {
      const Level& level = pattern.levels[depth];
      const double fanout = static_cast<double>(level.positions) / std::max(fibers, 1.0);
      statistics.push_back({bucket_ratio(fanout), skew_of(pattern, depth)});
    }
    fibers = pattern.levels.empty() ? 0 : static_cast<double>(pattern.levels[depth].positions);
  }
  return statistics;
}

int unit_stride_mode(const Pattern& pattern) {
  for (int depth = pattern.levels.empty() ? pattern.format.depth() : 0; depth-- > 0;) {
    const int mode = pattern.format.levels[depth].mode;
    if (pattern.strides[mode] == 1 && pattern.shape[mode] != 1) {
      return mode;
    }
  }
  return -1;
}

}  // namespace fibril
