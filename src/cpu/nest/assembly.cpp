#include "cpu/nest/assembly.hpp"

#include "base/pages.hpp"
#include "base/system.hpp"
#include "base/thread_pool.hpp"
#include "cpu/runtime/memory.hpp"
#include "plan/cursors.hpp"
#include "scan/offsets.hpp"
#include "tensor/arrays.hpp"

namespace fibril::cpu {
namespace {

/// Tasks need no count if they fill arrays sized by a quick bound, whose unused pages are never
/// touched. They may reserve this share of memory that way.
constexpr double kShareForBound = 0.25;
/// Closing gaps copies the entries. A larger copy needs fresh pages, which cost more than counting.
constexpr double kMostBytesWithGaps = 512 << 20;

class Assembler {
 public:
  Assembler(const NestRunner& runner, const Call& call, Launch& launch)
      : runner_(runner),
        call_(call),
        launch_(launch),
        storage_(runner.plan.tensors[runner.nest.tensor]),
        type_(runner.plan.types[runner.nest.tensor]),
        item_bytes_(size_of(runner.nest.stored_type())),
        pattern_{result_shape(runner.plan, runner.nest.tensor, call), storage_.format},
        depth_(storage_.format.depth()) {
    for (const LevelFormat& level : storage_.format.levels) {
      pattern_.levels.push_back({pattern_.shape[level.mode]});
    }
  }

  Tensor run() {
    const auto limit = static_cast<double>(memory_limit());
    launch_.most_entries =
        memory_limit() / static_cast<std::int64_t>(item_bytes_ + sizeof(std::int32_t));
    if (bytes() > limit) {
      refuse(true);  // the dense levels alone are too large
    }
    const bool has_blocks = storage_.unit_mode >= 0;
    // The gaps between the tasks' entries can be closed if no lower level points past them.
    const bool may_leave_gaps =
        launch_.tasks() == 1 || depth_ == 1 || !plan::is_compressed(storage_, depth_ - 2);
    if (!may_leave_gaps || has_blocks || !measure(Pass::Bound) ||
        bytes() >
            std::min(kShareForBound * limit, launch_.tasks() > 1 ? kMostBytesWithGaps : limit)) {
      const bool is_exact = measure(Pass::Count);
      if (!is_exact || bytes() > limit) {
        refuse(is_exact);
      }
    }
    Buffer values = allocate();
    const std::vector<std::int64_t> starts = launch_.entries;
    run_tasks(runner_.kernel(Pass::Fill), call_, launch_);
    for (int level = 0; level < depth_; ++level) {
      sizes_[level] = launch_.entries[(launch_.tasks() - 1) * depth_ + level];
    }
    if (!has_blocks) {
      close_gaps(starts, values);
    }
    finish_levels();
    const std::int64_t count = positions(depth_ - 1);
    const Buffer used = cast_items(truncate(values, count * item_bytes_), count,
                                   runner_.nest.stored_type(), type_.dtype);
    return {std::make_shared<Pattern>(std::move(pattern_)), used, type_.fill};
  }

 private:
  [[noreturn]] void refuse(bool is_exact) const {
    refuse_sparse(runner_.plan, runner_.nest.tensor, pattern_.shape,
                  static_cast<double>(positions(depth_ - 1)), bytes(), is_exact);
  }

  /// Runs a sizing pass, and turns each task's entries into the entries before it.
  bool measure(Pass pass) {
    const int tasks = launch_.tasks();
    launch_.entries.assign(static_cast<std::size_t>(tasks) * depth_, 0);
    launch_.values = {nullptr};
    const bool is_complete = run_tasks(runner_.kernel(pass), call_, launch_);
    std::vector<std::int64_t> counts(tasks);
    for (int level = 0; level < depth_; ++level) {
      for (int task = 0; task < tasks; ++task) {
        counts[task] = launch_.entries[task * depth_ + level];
      }
      const std::int64_t total = scan::exclusive_sum(counts, counts);
      sizes_[level] = total < 0 ? kMaxInt64 : total;
      for (int task = 0; task < tasks; ++task) {
        launch_.entries[task * depth_ + level] = counts[task];
      }
    }
    sizes_[plan::sparse_depth(storage_.format) - 1] += is_complete ? 0 : launch_.most_entries;
    return is_complete;
  }

  [[nodiscard]] std::int64_t positions(int level) const {
    if (level < 0) {
      return 1;
    }
    return plan::is_compressed(storage_, level)
               ? sizes_[level]
               : saturating_multiply(positions(level - 1), pattern_.levels[level].extent);
  }

  [[nodiscard]] double bytes() const {
    double total = static_cast<double>(positions(depth_ - 1)) * static_cast<double>(item_bytes_);
    for (int level = 0; level < depth_; ++level) {
      const double items =
          static_cast<double>(positions(level - 1)) + static_cast<double>(positions(level));
      total += plan::is_compressed(storage_, level)
                   ? items * static_cast<double>(size_of(storage_.coordinates[level]))
                   : 0;
    }
    return total;
  }

  Buffer allocate() {
    for (int level = 0; level < depth_; ++level) {
      if (plan::is_compressed(storage_, level)) {
        pattern_.levels[level].bounds =
            zeroed_indices(positions(level - 1) + 1, storage_.coordinates[level]);
        pattern_.levels[level].coordinates =
            allocate_indices(positions(level), storage_.coordinates[level]);
      }
    }
    Buffer values = Buffer::allocate(positions(depth_ - 1), item_bytes_);
    runner_.prefill(values.data(), positions(depth_ - 1));
    launch_.levels = pattern_.levels;
    launch_.values = {values.data()};
    return values;
  }

  /// Copies each task's entries of the last level to follow those of the task before.
  void close_gaps(std::span<const std::int64_t> starts, Buffer& values) {
    const auto slot = [&](std::int64_t task) { return task * depth_ + depth_ - 1; };
    std::vector<std::int64_t> places(launch_.tasks() + 1);
    for (int task = 0; task < launch_.tasks(); ++task) {
      places[task + 1] = places[task] + launch_.entries[slot(task)] - starts[slot(task)];
    }
    if (std::exchange(sizes_.back(), places.back()) == places.back()) {
      return;
    }
    IndexArray& coordinates = pattern_.levels.back().coordinates;
    for (const auto& [buffer, bytes] :
         {std::pair(&values, item_bytes_), {&coordinates.buffer, size_of(coordinates.dtype)}}) {
      const Buffer spread = std::exchange(*buffer, Buffer::allocate(places.back(), bytes));
      parallel_for(launch_.tasks(), num_threads(), [&](std::int64_t task, int) {
        std::copy_n(spread.data() + starts[slot(task)] * bytes,
                    (places[task + 1] - places[task]) * bytes,
                    buffer->data() + places[task] * bytes);
      });
    }
  }

  /// The kernel left each fiber's length in the bounds.
  static IndexArray scan_lengths(const IndexArray& lengths, std::int64_t total) {
    if (lengths.dtype == DType::Int64) {
      scan::exclusive_sum(lengths.buffer.as<const std::int64_t>(),
                          lengths.buffer.as<std::int64_t>());
      return lengths;
    }
    IndexArray bounds =
        total <= kMaxInt32 ? lengths : allocate_indices(lengths.size(), DType::Int64);
    visit_indices(bounds, [&](auto sums) {
      scan::exclusive_sum(lengths.buffer.as<const std::int32_t>(), sums);
    });
    return bounds;
  }

  void finish_levels() {
    for (int depth = 0; depth < depth_; ++depth) {
      Level& level = pattern_.levels[depth];
      level.positions = positions(depth);
      if (!plan::is_compressed(storage_, depth)) {
        continue;
      }
      const DType dtype = level.coordinates.dtype;
      if (depth == 0) {
        Scalar(level.positions).cast(dtype).store(level.bounds.buffer.data());
      }
      level.coordinates.buffer =
          truncate(level.coordinates.buffer, level.positions * size_of(dtype));
      level.bounds.buffer =
          truncate(level.bounds.buffer, (positions(depth - 1) + 1) * size_of(dtype));
      level.bounds = scan_lengths(level.bounds, level.positions);
    }
  }

  const NestRunner& runner_;
  const Call& call_;
  Launch& launch_;
  const plan::Storage& storage_;
  const lang::TensorType& type_;
  std::size_t item_bytes_;  // of a value that the kernel writes
  Pattern pattern_;
  int depth_;
  std::vector<std::int64_t> sizes_ = std::vector<std::int64_t>(depth_);  // of the compressed levels
};

}  // namespace

Tensor assemble(const NestRunner& runner, const Call& call, Launch& launch) {
  return Assembler(runner, call, launch).run();
}

}  // namespace fibril::cpu
