#include "cpu/product/packed_operand.hpp"

#include "base/key.hpp"
#include "base/thread_pool.hpp"

namespace fibril::cpu {
namespace {

using std::int64_t;

constexpr int64_t kBytesPerThread = 1 << 17;

}  // namespace

PackedOperand::PackedOperand(const brgemm::Method& method, Columns columns, DepthAxes depth,
                             std::vector<int64_t> items, int64_t blocks)
    : method_(method),
      columns_(std::move(columns)),
      depth_(std::move(depth)),
      items_(std::move(items)) {
  columns_.packer.emplace(method, method.b, columns_.tiling.lanes, depth_.segment.strides[1]);
  Axes all = depth_.outer;
  all.insert(all.end(), depth_.segments.begin(), depth_.segments.end());
  segments_ = field_of(all, 1);

  const int64_t panels = columns_.panels();
  const auto make_block = [&](Arena& arena) {
    return PanelBlock(columns_, ceil_divide(panels, blocks), 0, 0, arena);
  };
  Arena measure;
  make_block(measure);
  arena_ = Arena(measure.used() * blocks);
  const int64_t steps = volume_of(depth_.outer) * (depth_.block_depth / method.group);
  for (int64_t number = 0; number < blocks; ++number) {
    Block& block =
        blocks_.emplace_back(Sweep{}, share_start(panels, number, blocks), k_block_bytes_);
    PanelBlock& own = panels_.emplace_back(make_block(arena_));
    own.select(block.first_panel, share_start(panels, number + 1, blocks), steps, block.sweep);
    k_block_bytes_ += block.bytes = own.words() * static_cast<int64_t>(size_of(method.word()));
  }
}

std::string PackedOperand::signature() const {
  Key key;
  key << method_.group << method_.sum << columns_.tiling.lanes << columns_.tiling.width
      << run_length(columns_.tiling) << depth_.block_depth << depth_.inner()
      << depth_.segment.extent << depth_.segment.strides[1] << items_ << segments_;
  for (const Axis& axis : columns_.axes) {
    key << axis.extent << axis.strides[kOperandField];
  }
  return std::string(key.bytes());
}

int64_t PackedOperand::place_of(int64_t item, int64_t k_block, int64_t block) const {
  return (item * depth_.blocks() + k_block) * k_block_bytes_ + blocks_[block].offset;
}

Tensor PackedOperand::pack(const std::byte* b) const {
  const int64_t k_blocks = depth_.blocks();
  const int64_t count = std::ssize(blocks_);
  const int64_t tasks = std::ssize(items_) * k_blocks * count;
  Tensor packed = Tensor::uninitialized(DType::UInt8, {tasks / count * k_block_bytes_});
  const auto item_bytes = static_cast<int64_t>(size_of(method_.b));
  const int64_t segment_steps = std::min(depth_.segment.extent, depth_.block_depth) / method_.group;
  parallel_for(
      tasks, packed.nnz() < 2 * kBytesPerThread ? 1 : num_threads(), [&](int64_t task, int) {
        const int64_t item = task / count / k_blocks;
        const int64_t k_block = task / count % k_blocks;
        const int64_t start =
            items_[item] + k_block * depth_.block_depth * depth_.segment.strides[1];
        for (int64_t segment = 0; segment < std::ssize(segments_); ++segment) {
          panels_[task % count].pack_into(
              packed.values().data() + place_of(item, k_block, task % count),
              b + (start + segments_[segment]) * item_bytes,
              std::min(depth_.segment.extent, depth_.depth_of(k_block)), segment * segment_steps);
        }
      });
  return packed;
}

}  // namespace fibril::cpu
