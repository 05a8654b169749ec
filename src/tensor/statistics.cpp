#include "tensor/statistics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <set>
#include <unordered_map>

#include "levels/indices.hpp"
#include "levels/level.hpp"
#include "tensor/entries.hpp"

namespace fibril {
namespace {

/// One fiber is sampled per this many entries, so that sampling costs far less than any kernel.
constexpr std::int64_t kEntriesPerSample = 256;
constexpr std::int64_t kFewestSamples = 16;
constexpr std::int64_t kMostSamples = 256;

double bucket_ratio(double ratio) {
  return ratio > 0 ? std::exp2(std::round(2 * std::log2(ratio)) / 2) : 0;
}

bool jumps_about(const Pattern& pattern, int depth) {
  constexpr std::int64_t kSamples = 32;
  constexpr std::int64_t kRecent = 128;  // entries
  constexpr std::int64_t kNear = 8;
  const Level& level = pattern.levels[depth];
  if (level.positions < kSamples * kEntriesPerSample ||
      !levels::type_of(pattern.format.levels[depth].kind).is_list) {
    return false;
  }
  return visit_indices(level.coordinates, [&](auto coordinates) {
    std::int64_t jumps = 0;
    for (std::int64_t sample = 1; sample <= kSamples; ++sample) {
      const std::int64_t at = level.positions / kSamples * sample - 1;
      jumps += std::ranges::none_of(coordinates.subspan(at - kRecent, kRecent), [&](auto other) {
        return std::abs(std::int64_t{other} - coordinates[at]) <= kNear;
      });
    }
    return 2 * jumps > kSamples;
  });
}

/// The coordinates, by mode, of the entry at a position of the last level.
Shape coordinates_at(const Pattern& pattern, std::int64_t position) {
  Shape coordinates(pattern.shape.size());
  for (int depth = pattern.format.depth(); depth-- > 0;) {
    const Level& level = pattern.levels[depth];
    std::int64_t& own = coordinates[pattern.format.levels[depth].mode];
    if (pattern.format.levels[depth].kind == LevelKind::Dense) {
      own = position % level.extent;
      position /= level.extent;
    } else {
      own = level.coordinates[position];
      position = visit_indices(level.bounds, [&](auto bounds) -> std::int64_t {
        return std::ranges::upper_bound(bounds, position) - bounds.begin() - 1;
      });
    }
  }
  return coordinates;
}

}  // namespace

std::vector<double> crowding_of(const Pattern& pattern) {
  constexpr int kHighestRank = 4;
  constexpr std::int64_t kFewestEntries = 1 << 14;
  constexpr double kFewestMeetings = 8;  // fewer may be chance
  const int rank = pattern.format.depth();
  if (pattern.levels.empty() || rank > kHighestRank || !is_plain(pattern.format) ||
      pattern.format.is_blocked() || pattern.levels.back().positions < kFewestEntries) {
    return {};
  }
  // Of n entries, a sample of 2 sqrt(n) has about two pairs for each other entry that one meets.
  const std::int64_t entries = pattern.levels.back().positions;
  std::vector<Shape> sample(static_cast<std::size_t>(2 * std::sqrt(entries)));
  std::mt19937_64 dice(entries);
  std::set<std::int64_t> positions;
  while (positions.size() < sample.size()) {
    positions.insert(static_cast<std::int64_t>(dice() % entries));
  }
  std::ranges::transform(positions, sample.begin(),
                         [&](std::int64_t position) { return coordinates_at(pattern, position); });
  const auto pairs = static_cast<double>(sample.size() * (sample.size() - 1)) / 2;
  std::vector<double> crowding(1U << rank, 1);
  for (unsigned modes = 1; modes + 1 < crowding.size(); ++modes) {
    std::unordered_map<std::uint64_t, int> counts(sample.size());
    double cells = 1;
    double meetings = 0;
    for (const Shape& entry : sample) {
      std::uint64_t cell = 0;
      cells = 1;
      for (int mode = 0; mode < rank; ++mode) {
        if ((modes >> mode & 1U) != 0) {
          cell = cell * pattern.shape[mode] + entry[mode];
          cells *= static_cast<double>(pattern.shape[mode]);
        }
      }
      meetings += counts[cell]++;
    }
    const double ratio = meetings < kFewestMeetings ? 1 : std::max(meetings / pairs * cells, 1.0);
    crowding[modes] = std::exp2(2 * std::floor(std::log2(ratio) / 2 + 0.25));
  }
  return std::ranges::max(crowding) > 1 ? crowding : std::vector<double>();
}

std::int64_t bucket_of(std::int64_t count) {
  if (count < 4) {
    return count;
  }
  const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(count)));
  return power + (count - power < power / 2 ? power / 4 : power / 4 * 3);
}

LevelStatistics sample_lengths(const Pattern& pattern, int depth) {
  const Level& level = pattern.levels[depth];
  const std::int64_t fibers = level.bounds.size() - 1;
  const std::int64_t samples =
      std::min({fibers, level.positions / kEntriesPerSample, kMostSamples});
  if (samples < kFewestSamples || !levels::type_of(pattern.format.levels[depth].kind).is_list) {
    return {};
  }
  constexpr double kSteadyShare = 0.75;
  std::int64_t repeats = 0;
  double sum = 0;
  double squares = 0;
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    const std::int64_t fiber = fibers / samples * sample + sample % (fibers / samples);
    const std::int64_t start = level.bounds[fiber];
    const auto length = static_cast<double>(level.bounds[fiber + 1] - start);
    repeats += fiber > 0 && 2 * start == level.bounds[fiber - 1] + level.bounds[fiber + 1] ? 1 : 0;
    sum += length;
    squares += length * length;
  }
  const double skew = sum > 0 ? squares * static_cast<double>(samples) / (sum * sum) : 1;
  return {.skew = std::exp2(std::round(std::log2(skew))),
          .is_steady = static_cast<double>(repeats) >= kSteadyShare * static_cast<double>(samples)};
}

std::vector<LevelStatistics> statistics_of(const Pattern& pattern) {
  if (pattern.format.is_blocked()) {
    const auto blocks = static_cast<double>(pattern.levels[1].positions);
    const double fanout = blocks / std::max(static_cast<double>(pattern.levels[0].extent), 1.0);
    return {{static_cast<double>(bucket_of(pattern.shape[0]))},
            {bucket_ratio(fanout * static_cast<double>(pattern.format.levels[1].scale)),
             sample_lengths(pattern, 1).skew}};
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
      LevelStatistics& own = statistics.emplace_back(sample_lengths(pattern, depth));
      own.fanout = bucket_ratio(fanout);
      own.jumps = jumps_about(pattern, depth);
    }
    fibers = pattern.levels.empty() ? 0 : static_cast<double>(pattern.levels[depth].positions);
  }
  return statistics;
}

bool is_pruned(const Pattern& pattern) {
  constexpr double kLeastDensity = 1.0 / 16;
  const Format& format = pattern.format;
  if (format.depth() != 2 || format.levels[0].kind != LevelKind::Dense ||
      format.levels[1].kind != LevelKind::Compressed) {
    return false;
  }
  const Level& level = pattern.levels[1];
  const std::int64_t fibers = pattern.shape[format.levels[0].mode];
  const std::int64_t length = pattern.shape[format.levels[1].mode];
  if (level.positions == 0 ||
      static_cast<double>(level.positions) <
          kLeastDensity * static_cast<double>(fibers) * static_cast<double>(length)) {
    return false;
  }
  for (std::int64_t fiber = 0; fiber < fibers; ++fiber) {
    if (level.bounds[fiber] == level.bounds[fiber + 1]) {
      return false;
    }
  }
  std::vector<bool> is_met(length);
  std::int64_t unmet = length;
  for (std::int64_t position = 0; position < level.positions && unmet > 0; ++position) {
    unmet -= is_met[level.coordinates[position]] ? 0 : 1;
    is_met[level.coordinates[position]] = true;
  }
  return unmet == 0;
}

bool is_diagonal(const Pattern& pattern) {
  return pattern.levels.size() == 2 && pattern.format.levels[1].kind == LevelKind::Diagonal &&
         pattern.shape[0] == pattern.shape[1] && pattern.levels[1].coordinates.size() == 1 &&
         pattern.levels[1].coordinates[0] == 0;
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
