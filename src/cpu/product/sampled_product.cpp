// Runs a product that is wanted only in the blocks of a sparse matrix. Each block is some panels.

#include <algorithm>

#include "base/thread_pool.hpp"
#include "cpu/nest/partition.hpp"
#include "cpu/product/panels.hpp"
#include "cpu/product/product_runner.hpp"
#include "cpu/runtime/tasks.hpp"
#include "tensor/arrays.hpp"

namespace fibril::cpu {
namespace {

using std::int64_t;

/// Columns that one task packs.
constexpr int64_t kColumnsPerTask = 256;

class SampledLayout : public ProductLayout {
 public:
  SampledLayout(const ProductRunner& runner, const Call& call)
      : product_(runner.product),
        axes_(runner.plan, runner.nest, call),
        sides_(runner.plan.tensors[product_.mask->id].blocks->sides),
        tasks_(count_tasks(runner.plan.target, runner.nest.cycles, kTasksPerThread)) {
    const Axis& depth = axes_.depth[0];
    form.method = runner.method(depth.extent);
    form.split_sum(*product_.sum, depth.extent, 1);
    form.tiling = choose_tiling(form.method, sides_[0], sides_[1]);
    form.a = depth.strides[0] == 1 ? Source::Contiguous : Source::Strided;
    form.ramp = product_.columns[0];
    steps_ = depth.extent / form.method.group;
    columns_ = {axes_.columns, form.tiling};
    columns_.packer.emplace(form.method, form.method.b, form.tiling.lanes, depth.strides[1]);
    rows_ = {axes_.rows[0], axes_.rows[0]};
    rows_[0].extent /= sides_[0];
    rows_[1].extent = sides_[0];
    for (int64_t& stride : rows_[0].strides) {
      stride *= sides_[0];
    }
    rows_[0].strides[kResultField] = 0;
    rows_[1].strides[kResultField] = sides_[1];
    kernel_ = runner.kernel(form);
  }

  void run(const Call& call, const Tensor& a, std::byte* result) const override {
    const int64_t count = volume_of(axes_.columns);
    const Buffer table =
        Buffer::allocate(count * std::ssize(axes_.columns[0].strides), sizeof(int64_t));
    tabulate(axes_.columns, 0, count, table.as<int64_t>().data());
    const Buffer packed = pack_b(call.tensors[product_.b->id]->values().data() + axes_.b_origin,
                                 table.as<int64_t>().first(count));
    static constexpr std::array<int64_t, 2> kOnePair{0, 1};
    const Sweep start{
        .a = a.values().data() + axes_.a_origin,
        .b = packed.data(),
        .result = result,
        .fibers = 1,
        .bounds = kOnePair.data(),
        .a_list = kOnePair.data(),
        .b_list = kOnePair.data(),
        .depth = axes_.depth[0].extent,
        .a_stride = axes_.depth[0].strides[0],
        .tall_row_panels = form.tiling.row_panels.tall,
        .short_row_panels = form.tiling.row_panels.count - form.tiling.row_panels.tall,
        .row_count = sides_[0],
        .columns = table.as<int64_t>().data(),
        .column_count = count};
    const Level& blocks = call.tensors[product_.mask->id]->pattern()->levels[1];
    const BoundSweep kernel(*kernel_, call);
    parallel_for(tasks_, num_threads(), [&](int64_t task, int) {
      run_blocks(kernel, start, blocks, share_start(blocks.positions, task, tasks_),
                 share_start(blocks.positions, task + 1, tasks_));
    });
  }

 private:
  /// Of the panels of one column of blocks.
  [[nodiscard]] int64_t block_words() const {
    return steps_ * round_up(sides_[1], form.tiling.lanes);
  }

  [[nodiscard]] Buffer pack_b(const std::byte* b, std::span<const int64_t> lines) const {
    const brgemm::Tiling& tiling = form.tiling;
    const int64_t blocks = std::ssize(lines) / sides_[1];
    const Buffer packed =
        Buffer::allocate(saturating_multiply(blocks, block_words()), size_of(form.method.word()));
    const int64_t parts = ceil_divide(blocks, ceil_divide(kColumnsPerTask, sides_[1]));
    parallel_for(parts, tasks_ > 1 ? num_threads() : 1, [&](int64_t part, int) {
      std::vector<brgemm::LineGroup> line_groups;
      for (int64_t block = share_start(blocks, part, parts);
           block < share_start(blocks, part + 1, parts); ++block) {
        for (int64_t first = 0; first < sides_[1]; first += tiling.lanes) {
          const int64_t panel = first - first % tiling.width;
          const brgemm::Tile tile{
              0, static_cast<int>(std::min<int64_t>(tiling.width, sides_[1] - panel)),
              tiling.lanes};
          line_groups.push_back(columns_.packer->line_group(
              lines.subspan(block * sides_[1] + first),
              tile.columns_in(static_cast<int>(first - panel) / tiling.lanes),
              block * block_words() + panel * steps_ + first - panel, tile.width()));
        }
      }
      columns_.packer->pack(line_groups, b, axes_.depth[0].extent, packed.data(), 0);
    });
    return packed;
  }

  void run_blocks(const BoundSweep& kernel, Sweep sweep, const Level& blocks, int64_t begin,
                  int64_t end) const {
    const brgemm::Tiling& tiling = form.tiling;
    std::vector<int64_t> rows(sides_[0] * rows_[0].strides.size());
    std::vector<Panel> panels;
    int64_t fiber = visit_indices(blocks.bounds, [&](auto bounds) -> int64_t {
      return std::ranges::upper_bound(bounds, begin) - bounds.begin() - 1;
    });
    for (; begin < end; ++fiber) {
      const int64_t last = std::min(end, blocks.bounds[fiber + 1]);
      const auto add_panels = [&](int64_t first_column, int64_t end_column) {
        for (int64_t block = begin; block < last; ++block) {
          for (int64_t column = first_column; column < end_column; column += tiling.width) {
            const int64_t coordinate = blocks.coordinates[block];
            panels.push_back({coordinate * block_words() + column * steps_,
                              block * sides_[0] * sides_[1] + column,
                              coordinate * sides_[1] + column});
          }
        }
        return std::ssize(panels);
      };
      panels.clear();
      sweep.whole_panels = add_panels(0, sides_[1] - tiling.ragged);
      sweep.all_panels = add_panels(sides_[1] - tiling.ragged, sides_[1]);
      sweep.panels = panels.data();
      sweep.rows = rows.data();
      tabulate(rows_, fiber * sides_[0], sides_[0], rows.data());
      kernel(sweep);
      begin = last;
    }
  }

  const plan::Product& product_;
  ProductAxes axes_;
  BlockSides sides_;
  int64_t tasks_;
  int64_t steps_;
  Axes rows_;  // fibers, and the rows of each
  Columns columns_;
  std::shared_ptr<const CompiledKernel> kernel_;
};

}  // namespace

std::shared_ptr<ProductLayout> lay_out_sampled(const ProductRunner& runner, const Call& call) {
  return std::make_shared<SampledLayout>(runner, call);
}

}  // namespace fibril::cpu
