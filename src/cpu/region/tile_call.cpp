#include "cpu/region/tile_call.hpp"

#include <algorithm>
#include <ranges>

#include "cpu/runtime/memory.hpp"
#include "tensor/dense.hpp"

namespace fibril::cpu {

TileCall::View::View(const Pattern& model, std::byte* data, const Scalar& fill)
    : pattern_(std::make_shared<Pattern>(model)), tensor_(pattern_, {data, 0}, fill) {}

void TileCall::View::point_at(std::byte* data) {
  tensor_ = {pattern_, {data, 0}, tensor_.fill()};
}

void TileCall::View::pack() {
  std::int64_t stride = 1;
  for (const LevelFormat& level : std::views::reverse(pattern_->format.levels)) {
    pattern_->strides[level.mode] = std::exchange(stride, stride * pattern_->shape[level.mode]);
  }
}

TileCall::TileCall(const plan::Plan& plan, const plan::Region& region, const Call& whole,
                   std::span<const std::int64_t> lengths, std::span<const Tensor> results)
    : plan_(plan),
      region_(region),
      whole_(whole),
      wholes_(results),
      extents_(whole.extents),
      call_{whole.program, extents_, whole.tensors},
      origins_(lengths.size()),
      ahead_(region.operands.size() + region.results.size() + 1) {
  call_.ahead = ahead_.data();
  extents_.resize(plan.indices.size());
  origin_tensors_.reserve(lengths.size());
  for (std::size_t at = 0; at < lengths.size(); ++at) {
    extents_[region.axes[at].index] = lengths[at];
    call_.tensors[region.axes[at].origin] = &origin_tensors_.emplace_back(
        Tensor::view(DType::Int64, {}, {&origins_[at], sizeof(std::int64_t)}));
  }
  std::vector<int> scratch;
  operands_.resize(region.operands.size());
  for (std::size_t at = 0; at < operands_.size(); ++at) {
    const plan::Region::Part& part = region.operands[at];
    if (const Tensor& operand = *whole.tensors[part.whole]; operand.is_dense()) {
      call_.tensors[part.tile] =
          &operands_[at].emplace(*operand.pattern(), nullptr, operand.fill()).tensor();
    } else {
      scratch.push_back(part.tile);
    }
  }
  for (const Tensor& result : results) {
    results_.emplace_back(*result.pattern(), nullptr, result.fill());
  }
  for (const std::vector<plan::Step>* phase :
       {&region.first, &region.steps, &region.open_steps, &region.last}) {
    for (const plan::Step& step : *phase) {
      if (const auto* nest = std::get_if<plan::Nest>(&step)) {
        std::ranges::copy(results_of(*nest), std::back_inserter(scratch));
      }
    }
  }
  std::ranges::sort(scratch);
  add_scratch({scratch.begin(), std::ranges::unique(scratch).begin()});
}

void TileCall::add_scratch(std::span<const int> tensors) {
  const auto take = [&](int tensor) {
    const auto bytes = static_cast<std::int64_t>(size_of(plan_.types[tensor].dtype));
    return arena_.take<std::byte>(saturating_product(result_shape(plan_, tensor, call_)) * bytes);
  };
  std::ranges::for_each(tensors, take);
  arena_ = Arena(arena_.used());
  for (const int tensor : tensors) {
    Shape shape = result_shape(plan_, tensor, call_);
    const Pattern model{.shape = shape, .format = plan_.tensors[tensor].format, .strides = shape};
    scratch_.try_emplace(tensor, model, take(tensor), plan_.types[tensor].fill);
  }
}

void TileCall::cut(View& view, const Tensor& whole, const plan::Region::Part& part) const {
  std::int64_t skipped = 0;
  for (std::size_t axis = 0; axis < tile_.size(); ++axis) {
    if (const int mode = part.modes[axis]; mode >= 0) {
      view.shape()[mode] = tile_[axis].end - tile_[axis].begin;
      skipped += tile_[axis].begin * whole.pattern()->strides[mode];
    }
  }
  view.point_at(whole.values().data() +
                skipped * static_cast<std::int64_t>(size_of(whole.dtype())));
}

void TileCall::move_to(std::span<const Stretch> tile) {
  tile_ = tile;
  for (std::size_t axis = 0; axis < tile.size(); ++axis) {
    extents_[region_.axes[axis].index] = tile[axis].end - tile[axis].begin;
    origins_[axis] = tile[axis].begin;
  }
  for (std::size_t at = 0; at < operands_.size(); ++at) {
    if (std::optional<View>& view = operands_[at]) {
      cut(*view, *whole_.tensors[region_.operands[at].whole], region_.operands[at]);
    }
  }
}

void TileCall::look_ahead(std::span<const Stretch> tile, std::span<const Stretch> next) {
  Ahead* last = ahead_.data();
  const auto add = [&](View& view, const Tensor& whole, const plan::Region::Part& part) {
    cut(view, whole, part);
    const Tensor& own = view.tensor();
    if (own.nnz() > 0 && is_contiguous(*own.pattern())) {
      *last = {own.values().data(), own.nnz() * static_cast<std::int64_t>(size_of(own.dtype())),
               last + 1};
      ++last;
    }
  };
  tile_ = tile;
  for (std::size_t at = 0; at < results_.size(); ++at) {
    add(results_[at], wholes_[at], region_.results[at]);
  }
  tile_ = next;
  for (std::size_t at = 0; at < operands_.size(); ++at) {
    const plan::Region::Part& part = region_.operands[at];
    bool moves = false;
    for (std::size_t axis = 0; axis < tile.size(); ++axis) {
      moves = moves || (part.modes[axis] >= 0 && next[axis].begin != tile[axis].begin);
    }
    if (std::optional<View>& view = operands_[at]; view && moves) {
      add(*view, *whole_.tensors[part.whole], part);
    }
  }
  *last = {};
}

void TileCall::copy_in(const plan::Region::Part& part) {
  const auto along = [&](int mode) {
    return tile_[std::ranges::find(part.modes, mode) - part.modes.begin()];
  };
  call_.tensors[part.tile] = out_for(part.tile);
  copy_sparse_part(*whole_.tensors[part.whole], along(0), along(1), *call_.tensors[part.tile]);
}

const Tensor* TileCall::out_for(int tensor) {
  for (std::size_t at = 0; at < results_.size(); ++at) {
    if (region_.results[at].tile == tensor) {
      cut(results_[at], wholes_[at], region_.results[at]);
      if (has_layout(*results_[at].tensor().pattern(), plan_.tensors[tensor].format)) {
        return &results_[at].tensor();
      }
    }
  }
  const auto found = scratch_.find(tensor);
  if (found == scratch_.end()) {
    return nullptr;
  }
  View& view = found->second;
  std::ranges::transform(plan_.tensors[tensor].indices, view.shape().begin(),
                         [&](int index) { return extents_[plan_.indices[index].origin]; });
  view.pack();
  return &view.tensor();
}

void TileCall::copy_out(std::size_t number) {
  const Tensor& made = *call_.tensors[region_.results[number].tile];
  if (const Tensor& part = results_[number].tensor();
      made.values().data() != part.values().data()) {
    copy_dense(made, part);
  }
}

void TileCall::advance_states() {
  for (const plan::Region::State& state : region_.states) {
    View& view = scratch_.at(state.tensor);
    std::swap(view, scratch_.at(state.next));
    call_.tensors[state.tensor] = &view.tensor();
  }
}

}  // namespace fibril::cpu
