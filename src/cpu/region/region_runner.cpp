#include "cpu/region/region_runner.hpp"

#include <algorithm>

#include "base/interrupt.hpp"
#include "base/thread_pool.hpp"
#include "cpu/region/columns.hpp"
#include "cpu/region/tile_call.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/runtime/tasks.hpp"
#include "lang/specials.hpp"

namespace fibril::cpu {
namespace {

using Role = plan::Region::Role;

enum PhaseNumber : std::uint8_t { kFirst, kEach, kOpen, kLast };

/// Tiles start at multiples of this, where they are long enough, so that only the last one has a
/// ragged vector or panel.
constexpr std::int64_t kTileMultiple = 16;
/// Tiles that are far smaller than planned are joined, up to this many.
constexpr std::int64_t kMostJoined = 32;

/// The length of `parts` equal tiles.
std::int64_t even_length(std::int64_t extent, std::int64_t parts) {
  const std::int64_t length = ceil_divide(extent, parts);
  return length >= 2 * kTileMultiple ? round_up(length, kTileMultiple) : length;
}

std::vector<int> all_results(const std::vector<plan::Step>& steps) {
  std::vector<int> tensors;
  for (const plan::Step& step : steps) {
    std::ranges::copy(results_of(step), std::back_inserter(tensors));
  }
  return tensors;
}

}  // namespace

/// One thread's tasks.
class RegionRunner::Worker {
 public:
  Worker(const RegionRunner& runner, const Call& whole, const Grid& grid,
         std::span<const Tensor> results)
      : runner_(runner),
        region_(runner.region_),
        whole_(whole),
        grid_(grid),
        tile_(grid.extents.size()),
        next_(tile_),
        call_(runner.spare_.exchange(nullptr)) {
    call_ =
        call_ ? std::move(call_) : std::make_unique<TileCall>(runner.plan_, region_, whole.program);
    call_->start(whole, grid.lengths, results);
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    call_->finish();
    call_.reset(runner_.spare_.exchange(call_.release()));
  }

  void run(std::int64_t task) {
    place(task, tile_);
    place(std::min(task + 1, grid_.tasks - 1), next_);  // most likely this thread's
    call_->look_ahead(tile_, next_);
    const auto ordered = static_cast<std::size_t>(
        std::ranges::find_if(region_.axes,
                             [](const auto& axis) { return axis.role != Role::Shared; }) -
        region_.axes.begin());
    run_phase(kFirst);
    if (ordered == tile_.size()) {
      run_phase(kEach);
    } else if (!grid_.skips) {
      const Stretch all{0, grid_.extents[ordered]};
      run_in_order(ordered, {all, {all}});
    } else {
      for (const OpenColumns& open : open_columns()) {
        run_in_order(ordered, open);
      }
    }
    run_phase(kLast);
  }

 private:
  /// Sets `tile` to the first of a task.
  void place(std::int64_t task, std::vector<Stretch>& tile) const {
    for (std::size_t axis = tile.size(); axis-- > 0;) {
      const std::int64_t length = grid_.lengths[axis];
      const std::int64_t count =
          region_.axes[axis].role == Role::Shared ? ceil_divide(grid_.extents[axis], length) : 1;
      const std::int64_t begin = task % count * length;
      tile[axis] = {begin, std::min(begin + length, grid_.extents[axis])};
      task /= count;
    }
  }

  void run_phase(PhaseNumber number) {
    const Phase& phase = runner_.phases_[number];
    if (region_.phases()[number]->empty()) {
      return;
    }
    call_->move_to(tile_);
    for (const plan::Region::Part* part : phase.reads) {
      if (!whole_.tensors[part->whole]->is_dense()) {
        call_->copy_in(*part);
      }
    }
    phase.steps.run(
        call_->call(), [&](int tensor) { return call_->out_for(tensor); }, made_[number]);
    for (const std::size_t result : phase.results) {
      call_->copy_out(result);
    }
  }

  void run_in_order(std::size_t axis, const OpenColumns& open) {
    const auto [begin, end] = open.columns;
    const std::int64_t most = grid_.lengths[axis];
    const std::int64_t length =
        std::min(even_length(end - begin, ceil_divide(end - begin, most)), most);
    auto mixed = open.mixed.begin();
    for (std::int64_t first = begin; first < end; first += length) {
      check_interrupt();
      tile_[axis] = {first, std::min(first + length, end)};
      mixed = std::find_if(mixed, open.mixed.end(),
                           [&](const Stretch& own) { return own.end > first; });
      run_phase(mixed == open.mixed.end() || mixed->begin >= tile_[axis].end ? kOpen : kEach);
      call_->advance_states();
    }
  }

  /// Tiles that differ only along axes that the mask lacks, such as heads, share one search.
  const std::vector<OpenColumns>& open_columns() {
    const plan::Region::Mask& mask = region_.mask.value();
    std::int64_t place = 0;
    bool is_shared = false;
    for (std::size_t axis = 0; axis + 1 < tile_.size(); ++axis) {
      const bool matters = mask.condition->free.contains(mask.indices[axis]);
      place = matters ? place * grid_.extents[axis] + tile_[axis].begin : place;
      is_shared = is_shared || (!matters && grid_.extents[axis] > grid_.lengths[axis]);
    }
    if (!is_shared) {
      open_.clear();
    }
    const auto [found, is_new] = open_.try_emplace(place);
    if (is_new) {
      tile_.back() = {0, grid_.extents.back()};
      found->second = find_open_columns(runner_.plan_, mask, whole_, tile_,
                                        ceil_divide(runner_.plan_.target.least_tile, 2));
    }
    return found->second;
  }

  const RegionRunner& runner_;
  const plan::Region& region_;
  const Call& whole_;
  const Grid& grid_;
  std::vector<Stretch> tile_;  // by axis
  std::vector<Stretch> next_;
  std::unique_ptr<TileCall> call_;
  std::array<Sequence::Made, 4> made_;
  std::map<std::int64_t, std::vector<OpenColumns>> open_;
};

RegionRunner::Phase::Phase(const Setting& setting, const plan::Region& region,
                           const std::vector<plan::Step>& own, Call& call)
    : steps(setting, own, all_results(own), call) {
  for (const plan::Region::Part& part : region.operands) {
    if (std::ranges::any_of(own, [&](const plan::Step& step) {
          return std::ranges::count(operands_of(step), part.tile) > 0;
        })) {
      reads.push_back(&part);
    }
  }
  const std::vector<int> made = all_results(own);
  for (std::size_t at = 0; at < region.results.size(); ++at) {
    if (std::ranges::count(made, region.results[at].tile) > 0) {
      results.push_back(at);
    }
  }
}

RegionRunner::RegionRunner(const Setting& setting, const plan::Region& region, Call& call)
    : plan_(setting.plan), region_(region) {
  for (const std::vector<plan::Step>* steps : region.phases()) {
    phases_.emplace_back(setting, region, *steps, call);
  }
  for (const plan::Step& step : region.steps) {
    tile_cycles_ +=
        std::holds_alternative<plan::Nest>(step) ? std::get<plan::Nest>(step).cycles : 0;
  }
}

RegionRunner::~RegionRunner() {
  delete spare_.load();
}

/// With windows, the tiles do not depend on the threads, since the order of a sum depends on them.
/// Otherwise the last shared axis is cut so that each thread gets the same number.
RegionRunner::Grid RegionRunner::make_grid(const Call& call) const {
  Grid grid;
  double tiles = 1;  // as planned
  double fullness = 1;
  std::size_t last = 0;
  std::optional<std::size_t> single;
  for (const plan::Region::Axis& axis : region_.axes) {
    last = axis.role == Role::Shared ? grid.extents.size() : last;
    single = axis.role == Role::Shared && axis.length == 1 && !plan_.indices[axis.index].exact
                 ? grid.extents.size()
                 : single;
    const std::int64_t extent =
        grid.extents.emplace_back(call.extents[plan_.indices[axis.whole].origin]);
    const double share = static_cast<double>(extent) / static_cast<double>(axis.length);
    grid.lengths.push_back(std::min(axis.length, extent));
    tiles *= share;
    fullness *= std::min(share, 1.0);
  }
  grid.workers = count_workers(plan_.target, tiles * tile_cycles_);
  const bool has_windows = region_.axes.back().role == Role::Reduced;
  if (has_windows && single) {
    grid.lengths[*single] = std::clamp<std::int64_t>(static_cast<std::int64_t>(0.5 / fullness), 1,
                                                     std::min(grid.extents[*single], kMostJoined));
  }
  const auto count_tasks = [&] {
    std::int64_t tasks = 1;
    for (std::size_t axis = 0; axis < grid.extents.size(); ++axis) {
      const bool is_shared = region_.axes[axis].role == Role::Shared;
      tasks *= is_shared ? ceil_divide(grid.extents[axis], grid.lengths[axis]) : 1;
    }
    return tasks;
  };
  if (!has_windows && region_.axes[last].role == Role::Shared) {
    const std::int64_t count = ceil_divide(grid.extents[last], grid.lengths[last]);
    grid.lengths[last] =
        even_length(grid.extents[last],
                    count_tasks() % grid.workers == 0 ? count : round_up(count, grid.workers));
  }
  grid.tasks = count_tasks();
  return grid;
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
  std::vector<std::optional<Worker>> workers(grid.workers);
  parallel_for(grid.tasks, grid.workers, [&](std::int64_t task, int number) {
    const OneThread alone;
    std::optional<Worker>& worker = workers[number];
    (worker ? *worker : worker.emplace(*this, call, grid, wholes)).run(task);
  });
}

std::string RegionRunner::explain(Call& call, Stage stage) const {
  const OneThread alone;
  const Grid grid = make_grid(call);
  TileCall tile(plan_, region_, call.program);
  tile.start(call, grid.lengths, {});
  std::vector<Stretch> first;
  first.reserve(grid.lengths.size());
  for (const std::int64_t length : grid.lengths) {
    first.push_back({0, length});
  }
  tile.move_to(first);
  for (const plan::Region::Part& part : region_.operands) {
    if (!call.tensors[part.whole]->is_dense()) {
      tile.copy_in(part);
    }
  }
  std::list<Tensor> stand_ins;
  std::string text;
  for (const PhaseNumber number : {kFirst, kEach, kLast}) {
    text += phases_[number].steps.explain(tile.call(), stage, stand_ins);
  }
  return text;
}

}  // namespace fibril::cpu
