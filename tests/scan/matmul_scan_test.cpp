#include "scan/matmul_scan.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "scan/matmul_scan_schedule.hpp"

namespace fibril::scan::matmul {
namespace {

TEST(MatMulScan, MatchesTheStandardLibraryAtEveryLength) {
  std::mt19937_64 engine(1);
  for (const std::int64_t radix : {2, 3, 16, 64, 65, 130}) {
    for (std::int64_t length = 0; length < 300; ++length) {
      for (const bool decompose : {false, true}) {
        std::vector<std::uint64_t> items(length);
        std::ranges::generate(items, std::ref(engine));
        std::vector<std::uint64_t> expected(length);
        std::inclusive_scan(items.begin(), items.end(), expected.begin());
        scan_in_place({DType::UInt64, reinterpret_cast<std::byte*>(items.data()), length}, radix,
                      decompose);
        ASSERT_EQ(items, expected) << radix << ' ' << length << ' ' << decompose;
      }
    }
  }
}

/// Depth means something only if a round's steps could run at once.
bool steps_are_independent(const Round& round) {
  std::set<std::pair<bool, std::int64_t>> used;
  for (const Step& step : round.steps) {
    for (std::int64_t at = 0; at < step.count; ++at) {
      if (!used.emplace(step.on_totals, step.first + at * step.stride).second) {
        return false;
      }
    }
  }
  return std::ranges::none_of(round.steps, [&](const Step& step) {
    return step.carry && used.contains({true, *step.carry});
  });
}

TEST(MatMulScan, StepsOfARoundShareNoItem) {
  for (const std::int64_t radix : {2, 3, 4, 7}) {
    for (std::int64_t length = 0; length < 400; length += 3) {
      EXPECT_TRUE(std::ranges::all_of(decomposed_schedule(length, radix), steps_are_independent))
          << radix << ' ' << length;
    }
  }
}

}  // namespace
}  // namespace fibril::scan::matmul
