#include "onyx/flow/pairing.hpp"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"

namespace fibril::onyx {
namespace {

using std::int64_t;
using Form = Support::Form;

/// Hours of simulation, and gigabytes for their list.
constexpr int64_t kMostPairs = 50'000'000;

/// The tiles of a read that agree with the places chosen so far.
struct Cursor {
  std::span<const Shape> tiles;
  std::size_t depth = 0;
};

class Pairer {
 public:
  Pairer(const StagePlan& stage, std::span<const int> order, std::span<const CutTensor> reads)
      : stage_(stage), order_(order), reads_(reads), place_(stage.indices.size()) {
    pairs_.width = stage.indices.size();
    for (const TiledIndex& index : stage.indices) {
      pairs_.possible *= static_cast<double>(tiles_along(index));
    }
  }

  Pairs run() {
    std::vector<Cursor> cursors;
    for (const CutTensor& read : reads_) {
      cursors.push_back({read.tiles()});
    }
    descend(0, cursors);
    return std::move(pairs_);
  }

 private:
  [[nodiscard]] bool is_next(int read, const Cursor& cursor, int index) const {
    const std::vector<int>& own = reads_[read].indices();
    return cursor.depth < own.size() && own[cursor.depth] == index;
  }

  static std::span<const Shape> from(const Cursor& cursor, int64_t tile) {
    return {std::ranges::lower_bound(cursor.tiles, tile, {},
                                     [&](const Shape& place) { return place[cursor.depth]; }),
            cursor.tiles.end()};
  }

  /// The first tile from `tile` on at which `support` may hold, or the largest number.
  [[nodiscard]] int64_t seek(const Support& support, std::span<const Cursor> cursors, int index,
                             int64_t tile) const {
    if (support.form == Form::Read) {
      const Cursor& cursor = cursors[support.read];
      if (!is_next(support.read, cursor, index)) {
        return cursor.tiles.empty() ? kMaxInt64 : tile;
      }
      const std::span rest = from(cursor, tile);
      return rest.empty() ? kMaxInt64 : rest[0][cursor.depth];
    }
    if (support.form == Form::Any) {
      int64_t least = kMaxInt64;
      for (const Support& part : support.parts) {
        least = std::min(least, seek(part, cursors, index, tile));
      }
      return least;
    }
    for (int64_t before = -1; before != tile && tile != kMaxInt64;) {
      before = tile;
      for (const Support& part : support.parts) {
        tile = seek(part, cursors, index, tile);
      }
    }
    return tile;
  }

  void descend(std::size_t depth, std::span<const Cursor> cursors) {
    if (depth == order_.size()) {
      if (++pairs_.count > kMostPairs) {
        fail(ErrorKind::Value,
             "this needs over {} launches, of a possible {:.3g}, and the model runs no more; "
             "use smaller operands, or a chip with larger MEM tiles",
             kMostPairs, pairs_.possible);
      }
      pairs_.places.insert(pairs_.places.end(), place_.begin(), place_.end());
      return;
    }
    const int index = order_[depth];
    std::vector<Cursor> inner(cursors.begin(), cursors.end());
    for (int64_t tile = seek(stage_.support, cursors, index, 0);
         tile < tiles_along(stage_.indices[index]);
         tile = seek(stage_.support, cursors, index, tile + 1)) {
      for (int read = 0; read < std::ssize(cursors); ++read) {
        if (const Cursor& cursor = cursors[read]; is_next(read, cursor, index)) {
          inner[read] = {{from(cursor, tile).begin(), from(cursor, tile + 1).begin()},
                         cursor.depth + 1};
        }
      }
      place_[index] = tile;
      descend(depth + 1, inner);
    }
  }

  const StagePlan& stage_;
  std::span<const int> order_;
  std::span<const CutTensor> reads_;
  Shape place_;
  Pairs pairs_;
};

}  // namespace

std::vector<int> pairing_order(const StagePlan& stage) {
  std::vector<int> order;
  const auto is_placed = [&](int index) { return std::ranges::count(order, index) > 0; };
  for (std::vector<TiledTensor> left = stage.reads; !left.empty();) {
    const auto next = std::ranges::max_element(left, {}, [&](const TiledTensor& read) {
      return std::pair(!read.format.is_dense(), std::ranges::any_of(read.indices, is_placed));
    });
    for (const int index : next->indices) {
      order.insert(order.end(), is_placed(index) ? 0 : 1, index);
    }
    left.erase(next);
  }
  for (int index = 0; index < std::ssize(stage.indices); ++index) {
    order.insert(order.end(), is_placed(index) ? 0 : 1, index);
  }
  return order;
}

Pairs pair_tiles(const StagePlan& stage, std::span<const int> order,
                 std::span<const CutTensor> reads, int group_side) {
  const Pairs found = Pairer(stage, order, reads).run();
  std::vector<int64_t> sorted(found.count);
  std::iota(sorted.begin(), sorted.end(), 0);
  const auto group_of = [&](int64_t tile) { return tile / group_side; };
  std::ranges::stable_sort(sorted, [&](int64_t left, int64_t right) {
    return std::ranges::lexicographical_compare(found[left], found[right], {}, group_of, group_of);
  });
  Pairs pairs{found.width, found.count, found.possible};
  for (const int64_t pair : sorted) {
    std::ranges::copy(found[pair], std::back_inserter(pairs.places));
  }
  return pairs;
}

}  // namespace fibril::onyx
