#include "cuda/look_back.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "cuda/model.hpp"
#include "support/dice.hpp"

namespace fibril::cuda {
namespace {

using testing::Dice;

/// Sums of these depend on their order, even in float64.
std::vector<double> random_totals(int count) {
  Dice dice(count);
  std::vector<double> totals(count);
  for (double& total : totals) {
    total = std::ldexp(1.0 / dice.between(1, 1000), dice.between(-8, 8));
  }
  return totals;
}

std::vector<double> carries_of(const std::vector<double>& totals, const model::Schedule& schedule,
                               std::int64_t& pauses) {
  const std::int64_t tiles = std::ssize(totals);
  std::vector<std::uint64_t> words(Board::words_for(tiles));
  const Board board{words.data(), tiles};
  std::vector<double> carries(tiles);
  pauses = model::launch({tiles, kLanes, 0}, schedule, [&](model::Thread& thread, void*) {
    const auto tile = static_cast<std::int64_t>(
        thread.shuffle(thread.index() == 0 ? thread.take_ticket(board.tickets()) : 0, 0));
    carries[tile] = look_back(thread, board, tile, totals[tile]);
  });
  return carries;
}

TEST(LookBack, WaitsAndGivesTheSameBitsInAnyOrder) {
  const std::vector<double> totals = random_totals(170);
  std::int64_t pauses = 0;
  const std::vector<double> expected = carries_of(totals, {0, 1}, pauses);
  double sum = 0;
  for (std::size_t tile = 0; tile < totals.size(); ++tile) {
    ASSERT_NEAR(expected[tile], sum, 1e-14 * sum) << tile;
    sum += totals[tile];
  }
  for (const int resident : {3, 40, 170}) {
    EXPECT_EQ(carries_of(totals, {static_cast<std::uint64_t>(resident), resident}, pauses),
              expected);
    EXPECT_GT(pauses, 0);
  }
}

/// Warp 0 looks back over 40 groups. Much later, warp 1 posts the one word that it lacks.
double sum_after_late_post(std::vector<std::uint64_t> words, int group, std::uint64_t word) {
  double sum = 0;
  const std::int64_t pauses =
      model::launch({1, 2 * kLanes, 0}, {}, [&](model::Thread& thread, void*) {
        if (thread.index() < kLanes) {
          sum = sum_of_groups<double>(thread, words.data(), std::ssize(words));
          return;
        }
        for (int delay = 0; delay < 100; ++delay) {
          thread.ballot(true);
        }
        thread.post(&words[group], word);
      });
  EXPECT_GT(pauses, 0);
  return sum;
}

TEST(LookBack, WaitsForAPrefixInItsWindowAndForAllTotalsSince) {
  std::vector<std::uint64_t> words(40, word_of(1.0, Posted::Total));
  EXPECT_EQ(sum_after_late_post(words, 8, word_of(9.0, Posted::Prefix)), 40);
  words[20] = word_of(21.0, Posted::Prefix);
  words[15] = words[30] = 0;
  EXPECT_EQ(sum_after_late_post(words, 30, word_of(1.0, Posted::Total)), 40);
}

TEST(LookBack, AWordKeepsInfinityAndNan) {
  EXPECT_EQ(value_of<double>(word_of(-HUGE_VAL, Posted::Prefix)), -HUGE_VAL);
  EXPECT_TRUE(std::isnan(value_of<double>(word_of(std::nan(""), Posted::Total))));
}

}  // namespace
}  // namespace fibril::cuda
