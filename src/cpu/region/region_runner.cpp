#include "cpu/region/region_runner.hpp"

#include <algorithm>
#include <list>

#include "base/arithmetic.hpp"
#include "base/thread_pool.hpp"
#include "cpu/runtime/memory.hpp"
#include "tensor/dense.hpp"
#include "tensor/views.hpp"

namespace fibril::cpu {
namespace {

/// Tiles start at multiples of this, where they are long enough, so that only the last one has a
/// ragged vector or panel.
constexpr std::int64_t kTileMultiple = 16;

std::vector<int> tiles_of(const std::vector<plan::Region::Part>& parts) {
  std::vector<int> tiles(parts.size());
  std::ranges::transform(parts, tiles.begin(), &plan::Region::Part::tile);
  return tiles;
}

}  // namespace

/// The call that the steps see: the extents of one tile, and the operands' parts in it.
class RegionRunner::TileCall {
 public:
  TileCall(const RegionRunner& runner, const Call& whole, std::span<const std::int64_t> counts,
           std::int64_t number)
      : region_(runner.region_),
        extents_(whole.extents),
        begins_(counts.size()),
        call_{whole.program, extents_, whole.tensors} {
    extents_.resize(runner.plan_.indices.size());
    for (std::size_t at = counts.size(); at-- > 0; number /= counts[at]) {
      const plan::Region::Axis& axis = region_.axes[at];
      const std::int64_t extent = runner.extent_of(whole, axis);
      const std::int64_t unit = extent >= 2 * kTileMultiple * counts[at] ? kTileMultiple : 1;
      const auto start = [&](std::int64_t part) {
        return std::min(share_start(ceil_divide(extent, unit), part, counts[at]) * unit, extent);
      };
      begins_[at] = start(number % counts[at]);
      extents_[axis.index] = start(number % counts[at] + 1) - begins_[at];
      call_.tensors[axis.origin] = &held_.emplace_back(Tensor::full({}, begins_[at]));
    }
    for (const plan::Region::Part& part : region_.operands) {
      call_.tensors[part.tile] = &held_.emplace_back(cut(*whole.tensors[part.whole], part));
    }
  }

  [[nodiscard]] Call& call() { return call_; }

  [[nodiscard]] Tensor cut(Tensor tensor, const plan::Region::Part& part) const {
    for (std::size_t at = 0; at < begins_.size(); ++at) {
      if (part.modes[at] >= 0) {
        tensor = slice(tensor, part.modes[at], begins_[at],
                       begins_[at] + extents_[region_.axes[at].index]);
      }
    }
    return tensor;
  }

 private:
  const plan::Region& region_;
  std::vector<std::int64_t> extents_;
  std::vector<std::int64_t> begins_;  // by axis
  std::list<Tensor> held_;
  Call call_;
};

RegionRunner::RegionRunner(const Setting& setting, const plan::Region& region, Call& call)
    : plan_(setting.plan),
      region_(region),
      steps_(setting, region.steps, tiles_of(region.results), call) {}

std::int64_t RegionRunner::extent_of(const Call& call, const plan::Region::Axis& axis) const {
  return call.extents[plan_.indices[axis.whole].origin];
}

/// By axis. The last is cut finer where that gives each thread the same number of tiles.
std::vector<std::int64_t> RegionRunner::count_tiles(const Call& call) const {
  std::vector<std::int64_t> counts;
  counts.reserve(region_.axes.size());
  for (const plan::Region::Axis& axis : region_.axes) {
    counts.push_back(ceil_divide(extent_of(call, axis), axis.length));
  }
  if (saturating_product(counts) % num_threads() != 0) {
    counts.back() =
        std::min(round_up(counts.back(), num_threads()), extent_of(call, region_.axes.back()));
  }
  return counts;
}

void RegionRunner::run(Call& call, Outs outs, Results results) const {
  std::vector<Tensor> wholes;
  for (std::size_t at = 0; at < results.size(); ++at) {
    wholes.push_back(
        results[at].emplace(dense_result(plan_, region_.results[at].whole, call, outs[at])));
  }
  const std::vector<std::int64_t> counts = count_tiles(call);
  parallel_for(saturating_product(counts), num_threads(), [&](std::int64_t number, int) {
    const OneThread alone;
    TileCall tile(*this, call, counts, number);
    std::vector<Tensor> parts;
    std::vector<const Tensor*> targets;
    parts.reserve(wholes.size());
    for (std::size_t at = 0; at < wholes.size(); ++at) {
      targets.push_back(&parts.emplace_back(tile.cut(wholes[at], region_.results[at])));
    }
    const std::vector<Tensor> made = steps_.run(tile.call(), targets);
    for (std::size_t at = 0; at < made.size(); ++at) {
      if (made[at].values().data() != parts[at].values().data()) {
        copy_dense(made[at], parts[at]);
      }
    }
  });
}

std::string RegionRunner::explain(Call& call, Stage stage) const {
  const OneThread alone;
  return steps_.explain(TileCall(*this, call, count_tiles(call), 0).call(), stage);
}

}  // namespace fibril::cpu
