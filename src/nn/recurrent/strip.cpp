#include "nn/recurrent/strip.hpp"

#include "base/key.hpp"
#include "base/lru_cache.hpp"
#include "brgemm/tile.hpp"
#include "ir/record.hpp"

namespace fibril::nn::recurrent {
namespace {

using ir::kInt64;
using ir::kPointer;
using ir::Value;

/// With two vectors each, enough sums for one row to hide the latency of its multiplications.
constexpr int kMostPanelsPerTile = 4;

class StripEmitter {
 public:
  StripEmitter(DType dtype, int rows, bool fetches_ahead)
      : method_(method_for(dtype)),
        width_(panel_width(method_)),
        rows_(rows),
        fetches_ahead_(fetches_ahead) {}

  ir::Function emit() {
    const Value panels = builder_.parameter(2);
    const int together = panels_per_tile(method_.sum, rows_);
    const Value whole = together == 1 ? panels : panels - panels % together;
    const Value is_backwards = differ(builder_.parameter(5), 0);
    builder_.for_range(
        0, whole, together,
        [&](const Value& done) {
          emit_tile(select(is_backwards, whole - together - done, done), together);
        },
        "panels");
    if (together > 1) {
      builder_.for_range(
          whole, panels, 1, [&](const Value& panel) { emit_tile(panel, 1); }, "the last panels");
    }
    return builder_.finish();
  }

 private:
  void emit_tile(const Value& panel, int panels) {
    const brgemm::Tile tile{rows_, panels * width_, method_.lanes()};
    const brgemm::Sums sums(builder_, method_, tile, method_.sum == DType::Float32);
    const auto for_each_sum = [&](int parameter, const auto& visit) {
      const ir::Record<Rows> rows(builder_.parameter(parameter));
      const Value corner = offset(rows[&Rows::first], panel * width_, size_of(method_.sum));
      for (int row = 0; row < tile.rows; ++row) {
        const Value line = offset(corner, rows[&Rows::pitch] * row, 1);
        for (int vector = 0; vector < tile.vectors(); ++vector) {
          visit(sums.at(row, vector), offset(line, vector * tile.lanes, size_of(method_.sum)));
        }
      }
    };
    builder_.for_range(0, builder_.parameter(1), 1, [&](const Value& number) {
      const ir::Record<Segment> segment(builder_.parameter(0), number);
      sums.add_batch(0, 1, segment[&Segment::depth],
                     [&](const Value&) { return pair_of(segment, panel, panels); });
    });
    sums.finish();
    // Added last, so that the multiplications need not wait for it.
    for_each_sum(3, [&](const ir::Variable& sum, const Value& address) {
      sum.add(load(address, {method_.sum, tile.lanes}));
    });
    for_each_sum(4,
                 [](const ir::Variable& sum, const Value& address) { store(address, sum.get()); });
  }

  [[nodiscard]] brgemm::Pair pair_of(const ir::Record<Segment>& segment, const Value& panel,
                                     int panels) const {
    const Value depth = segment[&Segment::depth];
    brgemm::Pair pair{{method_.a}};
    for (int row = 0; row < rows_; ++row) {
      pair.a.lines.push_back(offset(segment[&Segment::a], segment[&Segment::a_pitch] * row, 1));
    }
    std::vector<Value> firsts;
    firsts.reserve(panels);
    for (int next = 0; next < panels; ++next) {
      firsts.push_back(
          offset(segment[&Segment::panels], (panel + next) * depth, width_ * size_of(method_.b)));
    }
    pair.b = brgemm::Block::panels(method_, std::move(firsts), width_);
    if (fetches_ahead_) {
      pair.ahead = offset(segment[&Segment::ahead], panel * depth, brgemm::kBytesAheadPerStep);
    }
    return pair;
  }

  brgemm::Method method_;
  int width_;
  int rows_;
  bool fetches_ahead_;
  ir::Builder builder_{{kPointer, kInt64, kInt64, kPointer, kPointer, kInt64}};
};

}  // namespace

int most_strip_rows(DType dtype) {
  constexpr std::int64_t kManyRows = 840;  // a multiple of every tile's height
  const brgemm::Method method = method_for(dtype);
  return choose_tiling(method, kManyRows, panel_width(method)).strips.height;
}

int panels_per_tile(DType dtype, int rows) {
  return std::clamp(most_strip_rows(dtype) / rows, 1, kMostPanelsPerTile);
}

StripKernel::StripKernel(DType dtype, int rows, bool fetches_ahead) {
  constexpr std::size_t kCachedKernels = 64;
  static auto* cache = new LruCache<const jit::Code>(kCachedKernels);  // may be used during exit
  Key key;
  key << dtype << rows << fetches_ahead;
  code_ = cache->get(key.bytes(),
                     [&] { return jit::compile(StripEmitter(dtype, rows, fetches_ahead).emit()); });
}

}  // namespace fibril::nn::recurrent
