#include "scan/driver.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include "base/arithmetic.hpp"
#include "base/interrupt.hpp"
#include "base/spin.hpp"
#include "base/thread_pool.hpp"
#include "fibril/buffer.hpp"
#include "ir/polls.hpp"

namespace fibril::scan {
namespace {

using std::int64_t;
using Locate = FunctionRef<void(int64_t, int64_t*)>;

constexpr std::size_t kMostStateBytes = 1 << 14;
/// Steps that a tile takes in one turn where rows are short. Long ones are best read in order.
constexpr int64_t kBlockSteps = 4;
/// A chunk's links are flushed between turns.
constexpr int64_t kStepsPerFlush = 32;
/// A thread's share of a step's channels must be this long, or threads share time instead.
constexpr int64_t kLeastChannelBytes = 1024;
constexpr int kTasksPerThread = 4;
/// The items of this many of the smallest tasks no longer fit in the caches.
constexpr int64_t kTasksFromMemory = 64;
constexpr int64_t kItemsPerCheck = 1 << 16;  // for an interrupt
constexpr int kSpinsBeforeYielding = 256;

struct Job {
  const Form& form;
  const Extents& extents;
  const Limits& limits;
  FunctionRef<Entry(Pass)> entry_of;
  Locate locate;
  int64_t item = static_cast<int64_t>(size_of(form.algebra.dtype));

  [[nodiscard]] int64_t block_steps() const {
    return extents.channels * item >= kLeastChannelBytes ? 1 : kBlockSteps;
  }
  [[nodiscard]] bool has_one_tile() const {
    return extents.channels <= std::max(form.tile, form.ragged) || form.is_along_time();
  }
};

int64_t call(const Entry& entry, const Work& work) {
  const int64_t status = entry.function(entry.arguments, &work);
  if (status == ir::kInterrupted) {
    check_interrupt();
  }
  return status;
}

/// Gives each task whole lines, or some channels of them.
void share_lines(const Job& job, int threads) {
  const Extents& extents = job.extents;
  const int64_t tile =
      std::max(job.form.tile, job.form.ragged) + (job.form.is_along_time() ? 1 : 0);
  const int64_t state_bytes = kMostStateBytes / (job.form.algebra.drifts() ? 2 : 1);
  const int64_t room = std::max(
      std::min<int64_t>(job.limits.chunk_bytes / 4, state_bytes) / job.item / tile, int64_t{1});
  const int64_t tiles = ceil_divide(extents.channels, tile);
  const int64_t lines = extents.outer * extents.lines;
  const int64_t wanted = lines % threads == 0 || lines > kTasksPerThread * threads ? 1 : threads;
  const int64_t channel_parts = std::min(round_up(ceil_divide(tiles, room), wanted), tiles);
  const int64_t pitch = round_up(ceil_divide(tiles, channel_parts) * tile, job.form.lanes);
  // Lines take turns only where that follows memory.
  const int64_t turn = job.form.algebra.drifts() ? kTermsPerBlock : extents.time;
  const bool shares_calls = extents.lines_are_inner || (job.has_one_tile() && extents.time <= turn);
  const int64_t most_lines = shares_calls ? std::max<int64_t>(room * tile / pitch, 1) : 1;
  const Entry direct = job.entry_of(Pass::Direct);

  const auto run_part = [&](int64_t part, int64_t begin, int64_t end) {
    alignas(Buffer::kAlignment) std::array<std::byte, kMostStateBytes> state;
    std::array<int64_t, 64> outer;
    Work work{
        .outer = outer.data(),
        .time_end = extents.time,
        .channel_begin = share_start(tiles, part, channel_parts) * tile,
        .channel_end =
            std::min(share_start(tiles, part + 1, channel_parts) * tile, extents.channels),
        .block_steps = job.has_one_tile() && !extents.lines_are_inner ? turn : job.block_steps(),
        .pitch = pitch,
        .rest_offset = state_bytes,
        .state = state.data()};
    int64_t unchecked = 0;
    for (int64_t line = begin; line < end; line += work.line_end - work.line_begin) {
      if (unchecked >= kItemsPerCheck) {
        check_interrupt();
        unchecked = 0;
      }
      job.locate(line / extents.lines, outer.data());
      work.line_begin = line % extents.lines;
      work.line_end = std::min(
          work.line_begin + std::min(job.form.is_along_time() ? end : most_lines, end - line),
          extents.lines);
      call(direct, work);
      unchecked += (work.line_end - work.line_begin) * extents.time * pitch;
    }
    finish_streams();
  };
  const int64_t line_parts =
      threads == 1
          ? 1
          : std::min<int64_t>(lines, threads * (extents.lines_are_inner ? 1 : kTasksPerThread));
  parallel_for(line_parts * channel_parts, threads, [&](int64_t task, int) {
    const int64_t part = task / channel_parts;
    run_part(task % channel_parts, share_start(lines, part, line_parts),
             share_start(lines, part + 1, line_parts));
  });
}

/// Threads take the chunks of all lines in order, and hand the state on. A thread waits only for
/// chunks that are already being worked on, so any number of them makes progress.
class Relay {
 public:
  Relay(const Job& job, int threads)
      : job_(job),
        pitch_(round_up(job.extents.channels, job.form.lanes)),
        steps_(round_up(
            std::max<int64_t>(
                job.limits.chunk_bytes / job.item / (job.form.is_along_time() ? 1 : pitch_), 1),
            job.form.lanes)),
        chunks_(ceil_divide(job.extents.time, steps_)),
        chunk_items_(job.form.is_along_time() ? steps_ : steps_ * pitch_),
        shared_(Buffer::zeroed(2 * pitch_, job.item)) {
    for (const Pass pass : {Pass::Direct, Pass::Local, Pass::Advance, Pass::Finish}) {
      entries_[static_cast<std::size_t>(pass)] = job.entry_of(pass);
    }
    for (int thread = 0; thread < threads; ++thread) {
      scratch_.push_back(Buffer::allocate(2 * chunk_items_ + 5 * pitch_, job.item));
    }
  }

  void work(int thread) {
    const Extents& extents = job_.extents;
    std::array<int64_t, 64> outer;
    const auto place = [&](int64_t items) { return scratch_[thread].data() + items * job_.item; };
    Work work{.outer = outer.data(),
              .channel_end = extents.channels,
              .block_steps = job_.has_one_tile() ? kStepsPerFlush : job_.block_steps(),
              .pitch = pitch_,
              .rest_offset = pitch_ * job_.item,
              .state = place(2 * chunk_items_),
              .next_state = shared_.data(),
              .total_links = place(2 * chunk_items_ + 2 * pitch_),
              .total_terms = place(2 * chunk_items_ + 3 * pitch_),
              .chunk_links = place(chunk_items_),
              .chunk_terms = place(0)};
    for (int64_t number = next_++; number < extents.outer * extents.lines * chunks_;) {
      check_interrupt();
      const int64_t line = number / chunks_;
      job_.locate(line / extents.lines, outer.data());
      work.line_begin = line % extents.lines;
      work.line_end = work.line_begin + 1;
      work.time_begin = number % chunks_ * steps_;
      work.time_end = std::min(work.time_begin + steps_, extents.time);
      work.resumes = work.time_begin > 0 ? 1 : 0;
      number = run_chunk(number, work);
    }
    finish_streams();
  }

 private:
  int64_t run(Pass pass, const Work& work) const {
    return call(entries_[static_cast<std::size_t>(pass)], work);
  }

  /// Returns the chunk to take next.
  int64_t run_chunk(int64_t number, Work& work) {
    if (work.resumes != 0) {
      run(Pass::Local, work);
    }
    for (int spins = 0; handed_on_.load(std::memory_order_acquire) != number; ++spins) {
      if (spins < kSpinsBeforeYielding) {
        relax();
      } else {
        check_interrupt();  // the chunk before may never come
        std::this_thread::yield();
      }
    }
    std::memcpy(work.state, shared_.data(), shared_.bytes());
    const bool is_grouped = work.resumes != 0 && run(Pass::Advance, work) == 0;
    if (!is_grouped) {
      run(Pass::Direct, work);
      std::memcpy(shared_.data(), work.state, shared_.bytes());
    }
    handed_on_.store(number + 1, std::memory_order_release);
    const int64_t next = next_++;
    work.steps_ahead = (next - number) * steps_;
    if (is_grouped) {
      run(Pass::Finish, work);
    }
    return next;
  }

  const Job& job_;
  int64_t pitch_;
  int64_t steps_;   // of a chunk
  int64_t chunks_;  // of a line
  int64_t chunk_items_;
  Buffer shared_;
  std::vector<Buffer> scratch_;
  std::array<Entry, 4> entries_;
  alignas(64) std::atomic<int64_t> next_{0};
  alignas(64) std::atomic<int64_t> handed_on_{0};
};

}  // namespace

void drive(const Form& form, const Extents& extents, const Limits& limits,
           FunctionRef<Entry(Pass)> entry_of, Locate locate) {
  const Job job{form, extents, limits, entry_of, locate};
  const int64_t lines = extents.outer * extents.lines;
  const int64_t items = extents.items();
  if (items == 0) {
    return;
  }
  const int threads =
      static_cast<int>(std::clamp<int64_t>(items / limits.task_items, 1, num_threads()));
  // A long product of floats leaves their range, and its chunks could never be trusted.
  const bool can_group = form.algebra.rule == Rule::Linear || !form.algebra.is_fragile();
  const int64_t shares =
      lines * std::max<int64_t>(extents.channels * job.item / kLeastChannelBytes, 1);
  const bool is_narrow = shares < threads && extents.channels * job.item < limits.chunk_bytes;
  // A relay goes over each chunk twice, which two threads repay only where they would wait on
  // memory or on multiplications.
  const bool pays = threads > 2 || items >= kTasksFromMemory * limits.task_items ||
                    (form.is_along_time() && form.algebra.rule == Rule::Linear);
  if (threads == 1 || !can_group || !is_narrow || !pays) {
    share_lines(job, static_cast<int>(std::min<int64_t>(threads, shares)));
    return;
  }
  Relay relay(job, threads);
  parallel_for(threads, threads, [&](int64_t task, int) { relay.work(static_cast<int>(task)); });
}

}  // namespace fibril::scan
