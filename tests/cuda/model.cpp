#include "cuda/model.hpp"

#include <algorithm>
#include <deque>
#include <numeric>

#include "base/fail.hpp"
#include "support/dice.hpp"

namespace fibril::cuda::model {
namespace {

using Kernel = FunctionRef<void(Thread&, void*)>;
using testing::Dice;

/// Far more polls than any wait needs, even behind the slowest warp.
constexpr std::int64_t kDeadlockPauses = 100'000;

struct Warp {
  Requests requests{};
  std::deque<Fiber> lanes;
  int slowness = 1;  ///< it takes one turn in this many
  bool is_held = false;

  [[nodiscard]] bool is_at(Instruction instruction) const {
    return is_held && requests[0].instruction == instruction;
  }
};

/// Room for one block at a time.
class Seat {
 public:
  Seat(const Grid& grid, Traffic& traffic, Kernel kernel)
      : shared_(grid.shared_bytes), warps_(grid.threads / kLanes) {
    for (int place = 0; place < grid.threads; ++place) {
      Warp& warp = warps_[place / kLanes];
      warp.lanes.emplace_back([this, &warp, &traffic, place, kernel] {
        const int lane = place % kLanes;
        Thread thread{place, &block_, &warp.requests[lane], &traffic, &warp.lanes[lane]};
        kernel(thread, shared_.data());
        thread.request->instruction = Instruction::Exit;
      });
    }
  }

  [[nodiscard]] bool is_free() const { return block_ < 0; }

  void start(std::int64_t block, Dice& dice) {
    block_ = block;
    // NaN in every floating-point type, so that a read before the write shows.
    std::ranges::fill(shared_, std::byte{0xff});
    for (Warp& warp : warps_) {
      warp.slowness = dice.among({1, 1, 1, 2, 3, 12});
      warp.is_held = false;
    }
  }

  void take_turn(Dice& dice) {
    for (Warp& warp : warps_) {
      if (!warp.is_held && dice.one_in(warp.slowness)) {
        step(warp);
      }
    }
    if (std::ranges::all_of(warps_, &Warp::is_held)) {
      const bool exits = warps_[0].is_at(Instruction::Exit);
      for (Warp& warp : warps_) {
        ensure(warp.is_at(Instruction::Exit) == exits,
               "a warp left while others wait at a barrier");
        warp.is_held = false;
      }
      block_ = exits ? -1 : block_;
    }
  }

 private:
  static void step(Warp& warp) {
    for (Fiber& lane : warp.lanes) {
      lane.resume();
    }
    execute(warp.requests);
    const Instruction done = warp.requests[0].instruction;
    warp.is_held = done == Instruction::Exit || done == Instruction::Barrier;
  }

  std::int64_t block_ = -1;
  std::vector<std::byte> shared_;
  std::vector<Warp> warps_;
};

/// Relaxed stores keep their order only if they are to one address.
void reveal_a_post(std::vector<Traffic::Post>& posts, Dice& dice) {
  const std::uint64_t* address = posts[dice.below(posts.size())].address;
  const auto oldest = std::ranges::find(posts, address, &Traffic::Post::address);
  *oldest->address = oldest->word;
  posts.erase(oldest);
}

}  // namespace

std::int64_t launch(const Grid& grid, const Schedule& schedule, Kernel kernel) {
  Dice dice(schedule.seed);
  std::vector<std::int64_t> waiting(grid.blocks);
  std::iota(waiting.begin(), waiting.end(), 0);
  waiting = dice.shuffled(waiting);

  Traffic traffic;
  std::deque<Seat> seats;
  while (std::ssize(seats) < std::min<std::int64_t>(schedule.resident_blocks, grid.blocks)) {
    seats.emplace_back(grid, traffic, kernel);
  }
  std::int64_t pauses_at_last_start = 0;
  while (!waiting.empty() || !std::ranges::all_of(seats, &Seat::is_free)) {
    Seat& seat = seats[dice.below(seats.size())];
    if (!seat.is_free()) {
      seat.take_turn(dice);
    } else if (!waiting.empty()) {
      seat.start(waiting.back(), dice);
      waiting.pop_back();
      pauses_at_last_start = traffic.pauses;
    }
    if (!traffic.posts.empty() && dice.one_in(4)) {
      reveal_a_post(traffic.posts, dice);
    }
    ensure(traffic.pauses - pauses_at_last_start < kDeadlockPauses, "the blocks are deadlocked");
  }
  ensure(!traffic.has_misaligned_vector, "a vector's address is misaligned");
  return traffic.pauses;
}

}  // namespace fibril::cuda::model
