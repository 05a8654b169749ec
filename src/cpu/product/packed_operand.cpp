#include "cpu/product/packed_operand.hpp"

#include "base/key.hpp"
#include "base/thread_pool.hpp"

namespace fibril::cpu {
namespace {

using std::int64_t;

constexpr int64_t kWordsPerThread = 1 << 15;

}  // namespace

PackedOperand::PackedOperand(const brgemm::Method& method, Columns columns, Taps taps,
                             std::vector<int64_t> items, int64_t blocks)
    : method_(method),
      columns_(std::move(columns)),
      taps_(std::move(taps)),
      items_(std::move(items)) {
  columns_.packer.emplace(method, method.b, columns_.tiling.lanes, taps_.piece.strides[1]);
  Axes all = taps_.taps;
  all.insert(all.end(), taps_.pieces.begin(), taps_.pieces.end());
  pieces_ = field_of(all, 1);

  const int64_t panels = columns_.panels();
  const auto make_block = [&](Arena& arena) {
    return PanelBlock(columns_, ceil_divide(panels, blocks), 0, 0, arena);
  };
  Arena measure;
  make_block(measure);
  arena_ = Arena(measure.used() * blocks);
  const int64_t steps = volume_of(taps_.taps) * (taps_.chunk / method.group);
  for (int64_t number = 0; number < blocks; ++number) {
    Block& block = blocks_.emplace_back(Sweep{}, share_start(panels, number, blocks), chunk_words_);
    PanelBlock& own = panels_.emplace_back(make_block(arena_));
    own.select(block.first_panel, share_start(panels, number + 1, blocks), steps, block.sweep);
    chunk_words_ += block.words = own.words();
  }
}

std::string PackedOperand::signature() const {
  Key key;
  key << method_.group << method_.sum << columns_.tiling.lanes << columns_.tiling.width
      << run_length(columns_.tiling) << taps_.chunk << taps_.run() << taps_.piece.extent
      << taps_.piece.strides[1] << items_ << pieces_;
  for (const Axis& axis : columns_.axes) {
    key << axis.extent << axis.strides[kOperandField];
  }
  return std::string(key.bytes());
}

int64_t PackedOperand::place_of(int64_t item, int64_t chunk, int64_t block) const {
  return ((item * taps_.chunks() + chunk) * chunk_words_ + blocks_[block].first_word) *
         static_cast<int64_t>(size_of(method_.word()));
}

Tensor PackedOperand::pack(const std::byte* b) const {
  const int64_t chunks = taps_.chunks();
  const int64_t count = std::ssize(blocks_);
  const int64_t tasks = std::ssize(items_) * chunks * count;
  Tensor words = Tensor::uninitialized(method_.word(), {tasks / count * chunk_words_});
  const auto item_bytes = static_cast<int64_t>(size_of(method_.b));
  const int64_t piece_steps = std::min(taps_.piece.extent, taps_.chunk) / method_.group;
  parallel_for(tasks, words.nnz() < 2 * kWordsPerThread ? 1 : num_threads(),
               [&](int64_t task, int) {
                 const int64_t item = task / count / chunks;
                 const int64_t chunk = task / count % chunks;
                 const int64_t start = items_[item] + chunk * taps_.chunk * taps_.piece.strides[1];
                 for (int64_t piece = 0; piece < std::ssize(pieces_); ++piece) {
                   panels_[task % count].pack_into(
                       words.values().data() + place_of(item, chunk, task % count),
                       b + (start + pieces_[piece]) * item_bytes,
                       std::min(taps_.piece.extent, taps_.depth_of(chunk)), piece * piece_steps);
                 }
               });
  return words;
}

}  // namespace fibril::cpu
