#include "scan/offsets.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "fibril/threads.hpp"

namespace fibril::scan {
namespace {

TEST(ExclusiveSum, MatchesTheStandardLibraryInPlaceAndOnThreads) {
  std::mt19937 engine(1);
  for (const int threads : {1, 3}) {
    set_num_threads(threads);
    for (const std::size_t size : {0, 1, 2, 7, 400001}) {
      std::vector<std::int32_t> counts(size);
      std::ranges::generate(counts, [&] { return engine() % 9; });
      std::vector<std::int32_t> expected(size);
      std::exclusive_scan(counts.begin(), counts.end(), expected.begin(), 0);
      const std::int64_t total = std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
      EXPECT_EQ(exclusive_sum(counts, counts), total);
      EXPECT_EQ(counts, expected);
    }
  }
}

TEST(ExclusiveSum, WidensPastThirtyTwoBits) {
  const std::vector<std::int32_t> counts(3, 2'000'000'000);
  std::vector<std::int64_t> sums(3);
  EXPECT_EQ(exclusive_sum(counts, sums), 6'000'000'000);
  EXPECT_EQ(sums, (std::vector<std::int64_t>{0, 2'000'000'000, 4'000'000'000}));
}

}  // namespace
}  // namespace fibril::scan
