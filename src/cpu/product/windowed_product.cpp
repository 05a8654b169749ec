// Runs a product whose second operand is packed whole, and whose first is read where it lies: a
// convolution, or a product by a constant.
//
// A task owns some strips and some blocks of `b`. For each chunk of the run it takes the blocks in
// turn, each of which stays in the second-level cache while the strips go by.

#include <algorithm>

#include "base/thread_pool.hpp"
#include "cpu/product/packed_operand.hpp"
#include "cpu/product/product_runner.hpp"
#include "cpu/product/staging.hpp"
#include "cpu/product/windows.hpp"

namespace fibril::cpu {
namespace {

using std::int64_t;

/// The share of the second-level cache that a block of `b` takes, beside the one being fetched.
constexpr double kBlockShare = 0.35;
/// The share that one panel may take before the run is cut in chunks.
constexpr double kPanelShare = 0.15;
/// The share that the rows of a task read of one chunk, if they read it once for each block.
constexpr double kRowsShare = 0.4;
/// Fewer strips than this do not repay fetching a block.
constexpr int64_t kLeastStrips = 24;
constexpr int64_t kLeastChunk = 64;
/// Runs up to this long get code of their own.
constexpr int64_t kShortRun = 32;
constexpr int64_t kLeastTasksPerThread = 4;
/// A number of rows that every height of tile divides. Panels are chosen for it, so that a constant
/// is packed once whatever the rows.
constexpr int64_t kAnyRows = 840;

/// `method` for operands that staging and packing have widened to its words' items.
brgemm::Method widened(brgemm::Method method) {
  if (method.group == 1) {
    method.a = method.b = method.sum;
  } else if (method.multiply == ir::Opcode::DotInt16) {
    method.a = DType::Int16;
  }
  return method;
}

/// The modes of `a` that a window may hang over.
std::vector<int> padded_modes(const plan::Product& product, const Staging& staging) {
  std::vector<int> modes;
  for (int mode = 0; !staging.has_margins() && mode < std::ssize(product.a->fits); ++mode) {
    if (product.a->fits[mode] == lang::Fit::Padded) {
      modes.push_back(mode);
    }
  }
  return modes;
}

/// The run is the indices that follow each other along `a`, and meet no edge.
Taps choose_taps(Axes depth, const lang::Node& a, const std::vector<int>& padded) {
  const Axis unit{1, {0, 0}};
  Axes run;
  for (int64_t length = 1;; length *= run[0].extent) {
    const auto next = std::ranges::find_if(depth, [&](const Axis& axis) {
      return axis.extent > 1 && axis.strides[0] == length &&
             std::ranges::none_of(
                 padded, [&](int mode) { return a.operands[mode]->free.contains(axis.index); });
    });
    // A long run gains little from more, and must be one piece to be cut.
    if (next == depth.end() ||
        (length > kShortRun && next->strides[1] != run[0].strides[1] * run[0].extent)) {
      break;
    }
    run.insert(run.begin(), *next);
    depth.erase(next);
  }
  run.insert(run.begin(), unit);
  depth.insert(depth.begin(), unit);
  Taps taps{std::move(depth), merged(std::move(run))};
  taps.piece = std::exchange(taps.pieces.back(), unit);
  taps.chunk = taps.run();
  return taps;
}

/// A dense product of the staged copy.
class StagedLayout : public ProductLayout {
 public:
  StagedLayout(const ProductRunner& runner, const Call& call, Staging staging)
      : staging_(std::move(staging)), dense_(lay_out_dense(runner, call, staging_.stand_in())) {
    form = dense_->form;
  }

  void run(const Call& call, const Tensor& a, std::byte* result) const override {
    dense_->run(call, staging_.stage(a), result);
  }

 private:
  Staging staging_;
  std::shared_ptr<ProductLayout> dense_;
};

class WindowedLayout : public ProductLayout {
 public:
  WindowedLayout(const ProductRunner& runner, const Call& call, const brgemm::Method& method,
                 Staging staging, bool skips);

  void run(const Call& call, const Tensor& a, std::byte* result) const override;

 private:
  /// What the tasks of one call share.
  struct Operands {
    const BoundSweep& kernel;
    const std::byte* a;
    const Tensor& b;
    std::byte* result;
  };

  void list_strips(const ProductRunner& runner, const Call& call, bool skips);
  /// Returns the number of blocks.
  int64_t choose_parts(const plan::Target& target, int64_t panels);
  void run_task(const Operands& operands, int64_t task, std::byte* partials) const;

  const plan::Product& product_;
  Staging staging_;
  ProductAxes axes_;
  Taps taps_;
  Windows windows_;
  std::vector<int64_t> rows_;  // their table
  std::vector<int64_t> batch_;
  std::vector<int64_t> a_list_;
  Buffer zeros_;
  std::optional<PackedOperand> packer_;
  std::optional<Tensor> constant_;
  std::shared_ptr<const CompiledKernel> kernel_;
  int64_t result_bytes_;
  int64_t word_bytes_;
  int workers_ = 1;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
  int64_t partial_bytes_ = 0;
};

WindowedLayout::WindowedLayout(const ProductRunner& runner, const Call& call,
                               const brgemm::Method& method, Staging staging, bool skips)
    : product_(runner.product),
      staging_(std::move(staging)),
      axes_(runner.plan, runner.nest, call, &staging_.stand_in()),
      taps_(choose_taps(axes_.depth, *product_.a, padded_modes(product_, staging_))),
      batch_(table_of(axes_.batch)),
      result_bytes_(static_cast<int64_t>(size_of(runner.nest.body->dtype))),
      word_bytes_(static_cast<int64_t>(size_of(method.word()))) {
  form.method = widened(method);
  Columns columns{choose_columns(form, axes_.columns, kAnyRows, kAnyRows,
                                 static_cast<double>(volume_of(axes_.depth))),
                  form.tiling, form.scatters};
  const auto cache = static_cast<double>(runner.plan.target.cache_bytes);
  const int64_t step_bytes = volume_of(taps_.taps) * form.tiling.width * word_bytes_;
  const int64_t longest =
      std::max(static_cast<int64_t>(kPanelShare * cache) / step_bytes * method.group, kLeastChunk);
  if (volume_of(taps_.pieces) == 1 && taps_.run() > longest) {
    taps_.chunk = round_up(ceil_divide(taps_.run(), ceil_divide(taps_.run(), longest)), 16);
  }
  form.split_sum(product_.sum->dtype, volume_of(taps_.taps) * taps_.chunk, taps_.chunks());
  list_strips(runner, call, skips);
  const int64_t blocks = choose_parts(runner.plan.target, columns.panels());
  packer_.emplace(method, std::move(columns), taps_,
                  field_of(axes_.batch, static_cast<int>(axes_.batch[0].strides.size()) - 1),
                  blocks);
  constant_ = runner.packed_constant(packer_->signature(), [&] {
    return packer_->pack(call.tensors[product_.b->id]->values().data() + axes_.b_origin);
  });
  form.a = Source::Contiguous;
  form.has_windows = true;
  form.has_masks = windows_.needs_masks;
  form.prefetches_blocks = blocks * taps_.chunks() > 1;
  form.prefetches = true;
  form.depth = taps_.run() <= kShortRun ? taps_.run() : 0;
  zeros_ = Buffer::zeroed(taps_.chunk, size_of(form.method.a));
  kernel_ = runner.kernel(form);
}

void WindowedLayout::list_strips(const ProductRunner& runner, const Call& call, bool skips) {
  const std::vector<int> padded = padded_modes(product_, staging_);
  const auto axis_of = [&](int index, int64_t extent) {
    Axis axis{extent};
    for (const int mode : padded) {
      axis.strides.push_back(
          index < 0 ? 0 : coefficient_of(product_.a->operands[mode], index).value_or(0));
    }
    return axis;
  };
  Edges edges{{axis_of(-1, 1)}};
  for (const int index : product_.rows) {
    edges.rows.push_back(axis_of(index, extent_of(runner.plan, call, index)));
  }
  for (const Axis& tap : taps_.taps) {
    edges.taps.push_back(axis_of(tap.index, tap.extent));
  }
  for (const int mode : padded) {
    edges.origins.push_back(constant_term(product_.a->operands[mode]).value_or(0));
    edges.sizes.push_back(staging_.stand_in().shape()[mode]);
  }
  const int64_t rows = volume_of(axes_.rows);
  brgemm::Strips& strips = form.tiling.strips;
  strips = {rows, strips.height};
  windows_ = list_windows(edges, strips.height, skips);
  strips.count = std::ssize(windows_.strips);
  strips.tall = std::ranges::count(windows_.strips, strips.height, &Window::height);

  const std::vector<int64_t> in_order = table_of(axes_.rows);
  for (auto field = in_order.begin(); field != in_order.end(); field += rows) {
    for (const int64_t row : windows_.rows) {
      rows_.push_back(field[row]);
    }
  }
  const std::vector<int64_t> offsets = field_of(taps_.taps, 0);
  for (const int64_t tap : windows_.taps) {
    a_list_.push_back(offsets[tap]);
  }
}

int64_t WindowedLayout::choose_parts(const plan::Target& target, int64_t panels) {
  const brgemm::Tiling& tiling = form.tiling;
  const auto cache = static_cast<double>(target.cache_bytes);
  const int64_t steps = volume_of(taps_.taps) * taps_.chunk / form.method.group;
  const int64_t panel_bytes = steps * tiling.width * word_bytes_;
  int64_t blocks = ceil_divide(
      panels, std::max<int64_t>(static_cast<int64_t>(kBlockShare * cache) / panel_bytes, 1));
  const int64_t strips = tiling.strips.count;
  const int64_t strip_bytes = tiling.strips.height * taps_.chunk / form.method.group * word_bytes_;
  if (blocks * taps_.chunks() > 1) {
    row_parts_ = ceil_divide(
        strips, std::max(static_cast<int64_t>(kRowsShare * cache) / strip_bytes, kLeastStrips));
  }

  const int64_t items = volume_of(axes_.batch);
  const double cycles = static_cast<double>(items * panels * steps * taps_.chunks()) *
                        static_cast<double>(strips * tiling.strips.height);
  workers_ =
      static_cast<int>(std::clamp<double>(2 * cycles / target.task_cycles, 1, num_threads()));
  while (workers_ > 1 &&
         (items * row_parts_ * column_parts_ < kLeastTasksPerThread * workers_ ||
          (items * row_parts_ * column_parts_ % workers_ != 0 &&
           items * row_parts_ * column_parts_ < 4 * kLeastTasksPerThread * workers_))) {
    // Cutting the rows repeats the reading of `b`, and cutting the columns that of `a`.
    const bool prefers_rows =
        blocks == 1 || strips * tiling.strips.height / row_parts_ >
                           volume_of(taps_.taps) * panels * tiling.width / column_parts_;
    if (row_parts_ < strips && (prefers_rows || column_parts_ == panels)) {
      ++row_parts_;
    } else if (column_parts_ < panels) {
      ++column_parts_;
    } else {
      break;
    }
  }
  blocks = std::min(round_up(blocks, column_parts_), panels);
  partial_bytes_ = ceil_divide(strips, row_parts_) * tiling.strips.height *
                   static_cast<int64_t>(size_of(form.partial)) *
                   ceil_divide(blocks, column_parts_) * ceil_divide(panels, blocks) * tiling.width;
  return blocks;
}

void WindowedLayout::run_task(const Operands& operands, int64_t task, std::byte* partials) const {
  const int64_t items = volume_of(axes_.batch);
  const int64_t item = task / (row_parts_ * column_parts_);
  const int64_t row_part = task / column_parts_ % row_parts_;
  const int64_t first_strip = share_start(form.tiling.strips.count, row_part, row_parts_);
  const int64_t strips =
      share_start(form.tiling.strips.count, row_part + 1, row_parts_) - first_strip;
  const std::vector<PackedOperand::Block>& blocks = packer_->blocks();
  const int64_t begin = share_start(std::ssize(blocks), task % column_parts_, column_parts_);
  const int64_t end = share_start(std::ssize(blocks), task % column_parts_ + 1, column_parts_);
  const std::byte* b = operands.b.values().data();
  for (int64_t chunk = 0; chunk < taps_.chunks(); ++chunk) {
    for (int64_t number = begin; number < end; ++number) {
      Sweep sweep = blocks[number].sweep;
      sweep.a = operands.a +
                (batch_[item] + chunk * taps_.chunk) * static_cast<int64_t>(size_of(form.method.a));
      sweep.b = b + packer_->place_of(item, chunk, number);
      sweep.result = operands.result + batch_[kResultField * items + item] * result_bytes_;
      sweep.a_list = a_list_.data();
      sweep.b_list = windows_.taps.data();
      sweep.b_pitch = taps_.chunk / form.method.group;
      sweep.depth = taps_.depth_of(chunk);
      sweep.rows = rows_.data();
      sweep.row_count = std::ssize(windows_.rows);
      sweep.batch = &batch_[item];
      sweep.batch_count = items;
      sweep.windows = &windows_.strips[first_strip];
      sweep.window_count = strips;
      sweep.masks = windows_.masks.data();
      sweep.zeros = zeros_.data();
      const bool is_last = number + 1 == end;
      sweep.finishes = chunk + 1 == taps_.chunks() ? 1 : 0;
      sweep.resumes = chunk > 0 ? 1 : 0;
      // After its last block, a thread's next task most likely has the block that follows.
      sweep.next_b = b + (is_last && sweep.finishes == 0
                              ? packer_->place_of(item, chunk + 1, begin)
                              : packer_->place_of(item, is_last ? 0 : chunk,
                                                  (number + 1) % std::ssize(blocks)));
      sweep.block_bytes = blocks[number].words * word_bytes_;
      if (partials != nullptr) {
        sweep.partials = partials + (blocks[number].first_panel - blocks[begin].first_panel) *
                                        form.tiling.width * strips * form.tiling.strips.height *
                                        size_of(form.partial);
      }
      operands.kernel(sweep);
    }
  }
}

void WindowedLayout::run(const Call& call, const Tensor& a, std::byte* result) const {
  const Tensor staged = staging_.stage(a);
  const Tensor b =
      constant_ ? *constant_
                : packer_->pack(call.tensors[product_.b->id]->values().data() + axes_.b_origin);
  const BoundSweep kernel(*kernel_, call);
  const Operands operands{kernel, staged.values().data() + axes_.a_origin, b, result};
  std::vector<Buffer> partials(workers_);
  parallel_for(volume_of(axes_.batch) * row_parts_ * column_parts_, workers_,
               [&](int64_t task, int worker) {
                 if (form.has_partials && partials[worker].data() == nullptr) {
                   partials[worker] = Buffer::allocate(partial_bytes_, 1);
                 }
                 run_task(operands, task, partials[worker].data());
               });
}

}  // namespace

std::shared_ptr<ProductLayout> lay_out_windowed(const ProductRunner& runner, const Call& call,
                                                bool skips) {
  const plan::Product& product = runner.product;
  Staging plain(runner.plan, product, call, product.a->dtype);
  const auto taps_of = [&](const Staging& staging) {
    return choose_taps(ProductAxes(runner.plan, runner.nest, call, &staging.stand_in()).depth,
                       *product.a, padded_modes(product, staging));
  };
  if (padded_modes(product, plain).empty() &&
      (taps_of(plain).run() == 1 || plain.has_many_taps())) {
    return std::make_shared<StagedLayout>(runner, call, std::move(plain));
  }
  // A word must not straddle two pieces, and a wider copy may have other pieces.
  brgemm::Method method = runner.method();
  const Staging paired(runner.plan, product, call, widened(method).a);
  method = runner.method(taps_of(paired).piece.extent);
  Staging wide(runner.plan, product, call, widened(method).a);
  return std::make_shared<WindowedLayout>(runner, call, method, std::move(wide), skips);
}

}  // namespace fibril::cpu
