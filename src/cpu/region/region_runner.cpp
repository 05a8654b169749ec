#include "cpu/region/region_runner.hpp"

#include <algorithm>
#include <list>

#include "base/arithmetic.hpp"
#include "base/thread_pool.hpp"
#include "cpu/region/open_columns.hpp"
#include "cpu/runtime/memory.hpp"
#include "lang/specials.hpp"
#include "tensor/dense.hpp"
#include "tensor/views.hpp"

namespace fibril::cpu {
namespace {

using Role = plan::Region::Role;

/// Tiles start at multiples of this, where they are long enough, so that only the last one has a
/// ragged vector or panel.
constexpr std::int64_t kTileMultiple = 16;

std::vector<int> outputs_of(const plan::Region& region) {
  std::vector<int> tiles(region.results.size());
  std::ranges::transform(region.results, tiles.begin(), &plan::Region::Part::tile);
  std::ranges::transform(region.states, std::back_inserter(tiles), &plan::Region::State::scan);
  return tiles;
}

Stretch share_of(std::int64_t extent, std::int64_t part, std::int64_t parts) {
  const std::int64_t unit = extent >= 2 * kTileMultiple * parts ? kTileMultiple : 1;
  const auto start = [&](std::int64_t at) {
    return std::min(share_start(ceil_divide(extent, unit), at, parts) * unit, extent);
  };
  return {start(part), start(part + 1)};
}

}  // namespace

/// The call that the steps see: the extents of one tile, and the operands' parts in it.
class RegionRunner::TileCall {
 public:
  TileCall(const RegionRunner& runner, const Call& whole, const Grid& grid, std::int64_t task,
           std::int64_t step)
      : extents_(whole.extents),
        tile_(grid.counts.size()),
        call_{whole.program, extents_, whole.tensors} {
    const plan::Plan& plan = runner.plan_;
    const plan::Region& region = runner.region_;
    for (std::size_t at = tile_.size(); at-- > 0;) {
      const bool is_carried = region.axes[at].role == Role::Carried;
      tile_[at] =
          share_of(grid.extents[at], is_carried ? step : task % grid.counts[at], grid.counts[at]);
      task /= is_carried ? 1 : grid.counts[at];
    }
    if (region.mask && grid.skips) {
      tile_.back() = open_columns(plan, *region.mask, whole, tile_,
                                  std::min(kTileMultiple, plan.target.least_tile));
    }
    extents_.resize(plan.indices.size());
    for (std::size_t at = 0; at < tile_.size(); ++at) {
      extents_[region.axes[at].index] = tile_[at].end - tile_[at].begin;
      hold(region.axes[at].origin, Tensor::full({}, tile_[at].begin));
    }
    for (const plan::Region::Part& part : region.operands) {
      hold(part.tile, cut(*whole.tensors[part.whole], part));
    }
    for (const plan::Region::State& state :
         step == 0 ? std::span(region.states) : std::span<const plan::Region::State>()) {
      Shape shape = result_shape(plan, state.scan, call_);
      shape[state.mode] = 1;
      hold(state.tensor, Tensor::full(shape, Scalar(0).cast(plan.types[state.scan].dtype))
                             .as_format(plan.tensors[state.scan].format));
    }
  }

  [[nodiscard]] Call& call() { return call_; }

  void hold(int number, Tensor tensor) {
    call_.tensors[number] = &held_.emplace_back(std::move(tensor));
  }

  [[nodiscard]] Tensor cut(Tensor tensor, const plan::Region::Part& part) const {
    for (std::size_t at = 0; at < tile_.size(); ++at) {
      if (part.modes[at] >= 0) {
        tensor = slice(tensor, part.modes[at], tile_[at].begin, tile_[at].end);
      }
    }
    return tensor;
  }

 private:
  std::vector<std::int64_t> extents_;
  std::vector<Stretch> tile_;  // by axis
  std::list<Tensor> held_;
  Call call_;
};

RegionRunner::RegionRunner(const Setting& setting, const plan::Region& region, Call& call)
    : plan_(setting.plan),
      region_(region),
      steps_(setting, region.steps, outputs_of(region), call) {}

/// The last axis that threads share is cut finer where that gives each the same number of tasks.
RegionRunner::Grid RegionRunner::make_grid(const Call& call) const {
  Grid grid;
  std::size_t last = 0;
  for (const plan::Region::Axis& axis : region_.axes) {
    const std::int64_t extent =
        grid.extents.emplace_back(call.extents[plan_.indices[axis.whole].origin]);
    last = axis.role == Role::Shared ? grid.counts.size() : last;
    const std::int64_t count = grid.counts.emplace_back(
        axis.role == Role::Narrowed ? 1 : ceil_divide(extent, axis.length));
    (axis.role == Role::Carried ? grid.tiles_per_task : grid.tasks) *= count;
  }
  if (region_.axes[last].role == Role::Shared && grid.tasks % num_threads() != 0) {
    grid.tasks /= grid.counts[last];
    grid.counts[last] = std::min(round_up(grid.counts[last], num_threads()), grid.extents[last]);
    grid.tasks *= grid.counts[last];
  }
  return grid;
}

void RegionRunner::run_task(const Call& call, const Grid& grid, std::int64_t task,
                            std::span<const Tensor> wholes) const {
  const OneThread alone;
  std::vector<Tensor> states;
  for (std::int64_t step = 0; step < grid.tiles_per_task; ++step) {
    TileCall tile(*this, call, grid, task, step);
    for (std::size_t at = 0; at < states.size(); ++at) {
      tile.hold(region_.states[at].tensor, std::move(states[at]));
    }
    std::vector<Tensor> parts;
    std::vector<const Tensor*> targets(wholes.size() + region_.states.size());
    parts.reserve(wholes.size());
    for (std::size_t at = 0; at < wholes.size(); ++at) {
      targets[at] = &parts.emplace_back(tile.cut(wholes[at], region_.results[at]));
    }
    const std::vector<Tensor> made = steps_.run(tile.call(), targets);
    for (std::size_t at = 0; at < parts.size(); ++at) {
      if (made[at].values().data() != parts[at].values().data()) {
        copy_dense(made[at], parts[at]);
      }
    }
    states.clear();
    for (const plan::Region::State& state : region_.states) {
      const Tensor& scan = made[parts.size() + states.size()];
      const std::int64_t length = scan.shape()[state.mode];
      states.push_back(dense_copy(slice(scan, state.mode, length - 1, length),
                                  plan_.tensors[state.scan].format));
    }
  }
}

void RegionRunner::run(Call& call, Outs outs, Results results) const {
  std::vector<Tensor> wholes;
  wholes.reserve(results.size());
  for (std::size_t at = 0; at < results.size(); ++at) {
    wholes.push_back(
        results[at].emplace(dense_result(plan_, region_.results[at].whole, call, outs[at])));
  }
  Grid grid = make_grid(call);
  grid.skips = region_.mask && std::ranges::all_of(region_.mask->finite, [&](int tensor) {
                 return lang::specials_of(*call.tensors[tensor]).is_finite();
               });
  parallel_for(grid.tasks, num_threads(),
               [&](std::int64_t task, int) { run_task(call, grid, task, wholes); });
}

std::string RegionRunner::explain(Call& call, Stage stage) const {
  const OneThread alone;
  return steps_.explain(TileCall(*this, call, make_grid(call), 0, 0).call(), stage);
}

}  // namespace fibril::cpu
