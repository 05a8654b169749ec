// Runs a product whose `a` is a sparse matrix of dense blocks. Each fiber of blocks is one batch.

#include <algorithm>
#include <numeric>

#include "base/thread_pool.hpp"
#include "cpu/product/dense_blocking.hpp"
#include "cpu/product/panels.hpp"
#include "cpu/product/product_runner.hpp"
#include "cpu/runtime/tasks.hpp"
#include "tensor/arrays.hpp"

namespace fibril::cpu {
namespace {

using std::int64_t;

/// A task reads at least this many bytes of each row of `b`, since shorter pieces waste the
/// memory's bandwidth.
constexpr int64_t kRowBytes = 1024;
/// Packing `b` pays once this many rows of the result use each of its rows.
constexpr double kUsesToPack = 24;
constexpr int64_t kRowsPerSweep = 1024;
constexpr int kBlockedTasksPerThread = 4;

/// A matrix's blocks in the order of the result's rows.
struct Fibers {
  IndexArray bounds;
  IndexArray coordinates;
  IndexArray positions;  ///< of the blocks, unless they are in order
};

Fibers transpose(const Level& level, int64_t fibers) {
  const Fibers turned{zeroed_indices(level.extent + 2, DType::Int64),
                      allocate_indices(level.positions, DType::Int64),
                      allocate_indices(level.positions, DType::Int64)};
  const std::span<int64_t> next = turned.bounds.buffer.as<int64_t>().subspan(1);
  for (int64_t at = 0; at < level.positions; ++at) {
    ++next[level.coordinates[at] + 1];
  }
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (int64_t fiber = 0; fiber < fibers; ++fiber) {
    for (int64_t at = level.bounds[fiber]; at < level.bounds[fiber + 1]; ++at) {
      const int64_t place = next[level.coordinates[at]]++;
      turned.coordinates.buffer.as<int64_t>()[place] = fiber;
      turned.positions.buffer.as<int64_t>()[place] = at;
    }
  }
  return turned;
}

class BlockedLayout : public ProductLayout {
 public:
  /// Without `a`, its blocks are taken to be as the plan says.
  BlockedLayout(const ProductRunner& runner, const Call& call, const Tensor* a)
      : product_(runner.product), axes_(runner.plan, runner.nest, call) {
    const plan::Storage& storage = runner.plan.tensors[product_.a->id];
    const Format format = a != nullptr ? a->format() : storage.stored_format();
    const BlockSides sides = format.is_blocked() ? sides_of(format) : BlockSides{1, 1};
    const int mode = product_.a->operands[0]->id == product_.rows[0] ? 0 : 1;
    is_transposed_ = format.levels[0].mode != mode;
    height_ = sides[mode];
    row_count_ = axes_.rows[0].extent;
    form.depth = sides[1 - mode];
    form.method = runner.method(form.depth);
    form.split_sum(*product_.sum, depth(), 1);
    form.a = mode == 0 ? Source::Contiguous : Source::Strided;
    form.has_a_list = is_transposed_;
    if (a != nullptr && !is_transposed_) {
      form.bounds = a->pattern()->levels[1].bounds.dtype;
      form.b_list = a->pattern()->levels[1].coordinates.dtype;
    }
    rows_ = {axes_.rows[0], axes_.rows[0]};
    rows_[0].extent = ceil_divide(row_count_, height_);
    rows_[1].extent = height_;
    rows_[1].strides[kOperandField] = mode == 0 ? sides[1] : 1;
    for (int64_t& stride : rows_[0].strides) {
      stride *= height_;
    }
    lay_out_columns(runner.plan.target, storage.entries());
    kernel_ = runner.kernel(form);
    if (row_count_ % height_ != 0) {
      last_form_ = form;
      last_form_.tiling.row_panels = {row_count_ % height_, form.tiling.row_panels.height};
      last_kernel_ = runner.kernel(last_form_);
    }
  }

  void run(const Call& call, const Tensor& a, std::byte* result) const override {
    const Level& level = a.pattern()->levels[1];
    const Fibers fibers = is_transposed_ ? transpose(level, a.pattern()->levels[0].extent)
                                         : Fibers{level.bounds, level.coordinates};
    const std::byte* b = call.tensors[product_.b->id]->values().data() + axes_.b_origin;
    const Sweep start{
        .a = a.values().data(),
        .b = b,
        .result = result,
        .a_list = fibers.positions.buffer.as<int64_t>().data(),
        .b_list = fibers.coordinates.buffer.data(),
        .a_pitch = height_ * form.depth,
        .b_pitch = columns_.packer ? form.depth / form.method.group : form.depth * b_stride(),
        .a_stride = height_,
        .b_stride = b_stride()};
    const int threads = num_threads();
    std::vector<Arena> arenas(threads);
    parallel_for(column_parts_ * row_parts_, threads, [&](int64_t task, int worker) {
      if (arenas[worker].used() == 0) {
        Arena sizes;
        make_scratch(sizes);
        arenas[worker] = Arena(sizes.used());
      }
      arenas[worker].rewind();
      run_task(call, fibers, start, task, arenas[worker]);
    });
  }

 private:
  [[nodiscard]] int64_t depth() const { return axes_.depth[0].extent; }
  [[nodiscard]] int64_t b_stride() const { return axes_.depth[0].strides[1]; }
  [[nodiscard]] int64_t steps() const { return round_up(depth(), form.depth) / form.method.group; }
  [[nodiscard]] int64_t fibers_per_sweep() const {
    return std::min(ceil_divide(kRowsPerSweep, height_), rows_[0].extent);
  }

  void lay_out_columns(const plan::Target& target, double entries) {
    const auto rows = static_cast<double>(row_count_);
    columns_.axes =
        choose_columns(form, axes_.columns, std::min(height_, row_count_), rows, entries / rows);
    form.tiling.row_panels = {height_, form.tiling.row_panels.height};
    columns_.tiling = form.tiling;
    columns_.scatters = form.scatters;
    const Axis& inner = columns_.axes.back();
    const auto word = static_cast<int64_t>(size_of(form.method.word()));
    const bool has_vectors = inner.extent == run_length(form.tiling) &&
                             (inner.strides[kOperandField] == 1 || inner.extent == 1);
    const bool is_near = std::abs(b_stride()) * word <= kShortStride ||
                         entries < kUsesToPack * static_cast<double>(depth());
    // A block that reaches past the matrix needs rows of zeros to multiply.
    form.b = has_vectors && is_near && form.method.b == form.method.sum && depth() % form.depth == 0
                 ? Source::Strided
                 : Source::Packed;
    if (form.b == Source::Packed) {
      columns_.packer.emplace(form.method, form.method.b, form.tiling.lanes, b_stride());
    }
    form.prefetches_blocks = !is_transposed_ && entries * static_cast<double>(word) >
                                                    static_cast<double>(target.cache_bytes);
    form.prefetches = rows * static_cast<double>(volume_of(columns_.axes) * word) >
                      static_cast<double>(target.cache_bytes);

    const double room = kCacheShare * static_cast<double>(target.cache_bytes) / word;
    sweep_panels_ =
        std::max<int64_t>(static_cast<int64_t>(room) / (steps() * form.tiling.width), 1);
    column_parts_ =
        ceil_divide(columns_.panels(),
                    round_up(ceil_divide(kRowBytes / word, form.tiling.width), sweep_panels_));
    const int64_t runs = volume_of(columns_.axes) / run_length(form.tiling);
    const double cycles = form.tiling.step_cycles * entries / static_cast<double>(height_) *
                          static_cast<double>(runs);
    const int tasks = count_tasks(target, cycles, columns_.packer ? 1 : kBlockedTasksPerThread);
    column_parts_ = columns_.packer ? std::min(round_up(column_parts_, tasks), columns_.panels())
                                    : column_parts_;
    row_parts_ = ceil_divide(tasks, column_parts_);
  }

  struct Scratch {
    int64_t* rows;
    PanelBlock panels;
  };

  Scratch make_scratch(Arena& arena) const {
    return {arena.take<int64_t>(fibers_per_sweep() * height_ * std::ssize(rows_[0].strides)),
            {columns_, ceil_divide(columns_.panels(), column_parts_), steps(),
             size_of(form.method.word()), arena}};
  }

  /// Parts have about the same number of blocks.
  [[nodiscard]] int64_t first_fiber(const Fibers& fibers, int64_t part) const {
    const int64_t count = rows_[0].extent;
    const int64_t block = share_start(fibers.bounds[count], part, row_parts_);
    return part == row_parts_ ? count : visit_indices(fibers.bounds, [&](auto bounds) -> int64_t {
      return std::ranges::lower_bound(bounds.first(count), block) - bounds.begin();
    });
  }

  void pack_b(const PanelBlock& panels, Sweep& sweep) const {
    const std::size_t word = size_of(form.method.word());
    for (const Panel& panel :
         std::span(sweep.panels, depth() % form.depth == 0 ? 0 : sweep.all_panels)) {
      const bool is_whole = &panel - sweep.panels < sweep.whole_panels;
      const int64_t width =
          is_whole ? form.tiling.width : round_up(form.tiling.ragged, form.tiling.lanes);
      const int64_t first = depth() / form.method.group;
      std::fill_n(panels.packed() + (panel.operand + first * width) * word,
                  (steps() - first) * width * word, std::byte{0});
    }
    panels.pack(sweep.b, depth(), 0);
    sweep.b = panels.packed();
  }

  void run_task(const Call& call, const Fibers& fibers, Sweep sweep, int64_t task,
                Arena& arena) const {
    Scratch scratch = make_scratch(arena);
    const int64_t part = task / row_parts_;
    scratch.panels.select(share_start(columns_.panels(), part, column_parts_),
                          share_start(columns_.panels(), part + 1, column_parts_), steps(), sweep);
    if (columns_.packer) {
      pack_b(scratch.panels, sweep);
    }
    const auto sweep_fibers = [&](const CompiledKernel& kernel, const brgemm::RowPanels& row_panels,
                                  int64_t begin, int64_t end) {
      const BoundSweep bound(kernel, call);
      sweep.tall_row_panels = row_panels.tall;
      sweep.short_row_panels = row_panels.count - row_panels.tall;
      sweep.rows = scratch.rows;
      for (int64_t fiber = begin; fiber < end; fiber += sweep.fibers) {
        sweep.fibers = std::min(fibers_per_sweep(), end - fiber);
        sweep.bounds = fibers.bounds.buffer.data() + fiber * size_of(fibers.bounds.dtype);
        sweep.row_count = sweep.fibers * height_;
        tabulate(rows_, fiber * height_, sweep.row_count, scratch.rows);
        for (int64_t first = 0; first < sweep.all_panels; first += sweep_panels_) {
          Sweep some = sweep;
          some.panels += first;
          some.all_panels = std::min(sweep_panels_, sweep.all_panels - first);
          some.whole_panels = std::clamp<int64_t>(sweep.whole_panels - first, 0, some.all_panels);
          bound(some);
        }
      }
    };
    const int64_t begin = first_fiber(fibers, task % row_parts_);
    const int64_t end = first_fiber(fibers, task % row_parts_ + 1);
    const int64_t whole = row_count_ / height_;
    sweep_fibers(*kernel_, form.tiling.row_panels, begin, std::min(end, whole));
    if (begin <= whole && whole < end) {
      sweep_fibers(*last_kernel_, last_form_.tiling.row_panels, whole, end);
    }
  }

  const plan::Product& product_;
  ProductAxes axes_;
  bool is_transposed_;
  int64_t height_;  // of a block, along the result's rows
  int64_t row_count_;
  Axes rows_;  // fibers, and the rows of each
  Columns columns_;
  int64_t sweep_panels_ = 1;
  int64_t column_parts_ = 1;
  int64_t row_parts_ = 1;
  std::shared_ptr<const CompiledKernel> kernel_;
  // For a last fiber that reaches past the matrix.
  SweepForm last_form_;
  std::shared_ptr<const CompiledKernel> last_kernel_;
};

}  // namespace

std::shared_ptr<ProductLayout> lay_out_blocked(const ProductRunner& runner, const Call& call,
                                               const Tensor* a) {
  return std::make_shared<BlockedLayout>(runner, call, a);
}

}  // namespace fibril::cpu
