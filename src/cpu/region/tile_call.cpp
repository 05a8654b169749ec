#include "cpu/region/tile_call.hpp"

#include <algorithm>
#include <ranges>

#include "tensor/dense.hpp"

namespace fibril::cpu {

TileCall::View::View(const Format& format, const Scalar& fill)
    : pattern_(std::make_shared<Pattern>(*dense_pattern(Shape(format.depth()), format))),
      tensor_(pattern_, {}, fill) {}

void TileCall::View::point_at(std::byte* data) {
  tensor_ = {pattern_, {data, 0}, tensor_.fill()};
}

void TileCall::View::pack() {
  std::int64_t stride = 1;
  for (const LevelFormat& level : std::views::reverse(pattern_->format.levels)) {
    pattern_->strides[level.mode] = std::exchange(stride, stride * pattern_->shape[level.mode]);
  }
}

TileCall::TileCall(const plan::Plan& plan, const plan::Region& region, const lang::Program& program)
    : plan_(plan),
      region_(region),
      call_{program, extents_},
      origins_(region.axes.size()),
      ahead_(region.operands.size() + region.results.size() + 1) {
  call_.ahead = ahead_.data();
  for (std::int64_t& origin : origins_) {
    origin_tensors_.push_back(Tensor::view(DType::Int64, {}, {&origin, sizeof(origin)}));
  }
  for (const plan::Region::Part& part : region.operands) {
    operands_.emplace_back(Format(), plan.types[part.whole].fill);
  }
  for (const plan::Region::Part& part : region.results) {
    results_.emplace_back(Format(), plan.types[part.whole].fill);
  }
  for (const std::vector<plan::Step>* phase : region.phases()) {
    for (const plan::Step& step : *phase) {
      for (const int tensor :
           std::holds_alternative<plan::Nest>(step) ? results_of(step) : std::vector<int>()) {
        scratch_.try_emplace(tensor, plan.tensors[tensor].format, plan.types[tensor].fill);
      }
    }
  }
}

void TileCall::start(const Call& whole, std::span<const std::int64_t> lengths,
                     std::span<const Tensor> results) {
  whole_ = &whole;
  wholes_ = results;
  extents_ = whole.extents;
  extents_.resize(plan_.indices.size());
  call_.tensors = whole.tensors;
  for (std::size_t at = 0; at < lengths.size(); ++at) {
    extents_[region_.axes[at].index] = lengths[at];
    call_.tensors[region_.axes[at].origin] = &origin_tensors_[at];
  }
  for (std::size_t at = 0; at < operands_.size(); ++at) {
    const plan::Region::Part& part = region_.operands[at];
    if (const Tensor& operand = *whole.tensors[part.whole]; operand.is_dense()) {
      operands_[at].follow(operand);
      call_.tensors[part.tile] = &operands_[at].tensor();
    } else {
      scratch_.try_emplace(part.tile, plan_.tensors[part.tile].format, operand.fill());
    }
  }
  for (std::size_t at = 0; at < results.size(); ++at) {
    results_[at].follow(results[at]);
  }
  const auto carve = [&] {
    for (auto& [tensor, view] : scratch_) {
      fit(view, tensor);
      const auto bytes = static_cast<std::int64_t>(size_of(view.tensor().dtype()));
      view.point_at(arena_.take<std::byte>(saturating_product(view.shape()) * bytes));
    }
  };
  carve();  // which only adds up the sizes
  arena_ = Arena(arena_.used());
  carve();
}

void TileCall::fit(View& view, int tensor) const {
  std::ranges::transform(plan_.tensors[tensor].indices, view.shape().begin(),
                         [&](int index) { return extents_[plan_.indices[index].origin]; });
  view.pack();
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
    if (const Tensor& whole = *whole_->tensors[region_.operands[at].whole]; whole.is_dense()) {
      cut(operands_[at], whole, region_.operands[at]);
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
    if (const Tensor& whole = *whole_->tensors[part.whole]; whole.is_dense() && moves) {
      add(operands_[at], whole, part);
    }
  }
  *last = {};
}

void TileCall::copy_in(const plan::Region::Part& part) {
  const auto along = [&](int mode) {
    return tile_[std::ranges::find(part.modes, mode) - part.modes.begin()];
  };
  call_.tensors[part.tile] = out_for(part.tile);
  copy_sparse_part(*whole_->tensors[part.whole], along(0), along(1), *call_.tensors[part.tile]);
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
  fit(found->second, tensor);
  return &found->second.tensor();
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
