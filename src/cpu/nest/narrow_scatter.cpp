#include "cpu/nest/narrow_scatter.hpp"

#include <algorithm>
#include <utility>

#include "base/fork_guard.hpp"
#include "plan/cursors.hpp"
#include "tensor/arrays.hpp"

namespace fibril::cpu {
namespace {

using lang::Expr;

/// Whether no coordinate below `extent` occurs more than `most` times.
bool repeats_at_most(const IndexArray& list, std::int64_t extent, std::int64_t most) {
  const Buffer buffer = Buffer::zeroed(extent, sizeof(std::uint16_t));
  const std::span<std::uint16_t> counts = buffer.as<std::uint16_t>();
  return visit_indices(list, [&](auto coordinates) {
    return std::ranges::all_of(coordinates, [&](auto coordinate) {
      return coordinate < 0 || coordinate >= extent || ++counts[coordinate] <= most;
    });
  });
}

/// The dense array of integers that gives `index` its values, if each term has an item of its own.
const lang::Node* subscripts_of(const plan::Plan& plan, const plan::Nest& nest, int index) {
  const lang::Limits* point = nest.loops.at(index).point();
  const lang::Node* read = point != nullptr ? point->low.get() : nullptr;
  while (read != nullptr && read->kind == lang::Kind::Call &&
         (read->op == Op::Inside || read->op == Op::Cast) && read->dtype == DType::Int64) {
    read = read->operands[0].get();
  }
  const bool suits =
      read != nullptr && read->kind == lang::Kind::Access && !plan.types[read->id].sparse &&
      (read->dtype == DType::Int32 || read->dtype == DType::Int64) &&
      std::ranges::all_of(
          read->operands,
          [](const Expr& own) { return own->free.empty() || own->kind == lang::Kind::Index; }) &&
      !is_padded(Expr(Expr(), read)) &&
      (plan::IndexSet(nest.outer) - plan::IndexSet(nest.indices)).is_subset_of(read->free);
  return suits ? read : nullptr;
}

}  // namespace

std::unique_ptr<NarrowScatter> NarrowScatter::make(const plan::Plan& plan, const plan::Nest& wide,
                                                   std::atomic<double>& compile_seconds) {
  const auto is_vector = [&](int index) { return wide.loops.at(index).vectorized; };
  if (!wide.scatters_wide || wide.assembly != plan::Assembly::Dense ||
      std::ranges::none_of(wide.outer, is_vector)) {
    return nullptr;
  }
  plan::Nest narrow = wide;
  narrow.scatters_wide = false;
  for (const int index : wide.indices) {
    if (const lang::Node* read = subscripts_of(plan, wide, index)) {
      return std::make_unique<NarrowScatter>(plan, std::move(narrow), read->id, index,
                                             compile_seconds);
    }
  }
  const plan::IndexSet kept(wide.indices);
  lang::SparsityAnalysis sparsity(plan.types, plan.extents, plan.exact_extents);
  const plan::Condition condition =
      plan::condition_of(plan, wide.cursors, sparsity.of(wide.body).support);
  for (int cursor = 0; cursor < std::ssize(wide.cursors); ++cursor) {
    const lang::Node& access = *wide.cursors[cursor].access;
    const int last = plan.tensors[access.id].format.depth() - 1;
    if (requires_cursor(condition, cursor) &&
        plan::type_at(plan.tensors[access.id], last).is_list &&
        std::ranges::count(access.fits, lang::Fit::Exact) == last + 1 &&
        kept.contains(plan::subscript_at(plan, access, last)->id) &&
        (plan::IndexSet(wide.outer) - kept).is_subset_of(access.free)) {
      return std::make_unique<NarrowScatter>(plan, std::move(narrow), access.id, -1,
                                             compile_seconds);
    }
  }
  return nullptr;
}

NarrowScatter::NarrowScatter(const plan::Plan& plan, plan::Nest nest, int tensor, int index,
                             std::atomic<double>& compile_seconds)
    : nest_(std::move(nest)),
      runner_(plan, nest_, make_schedule(plan, nest_), compile_seconds),
      tensor_(tensor),
      index_(index) {}

bool NarrowScatter::suits(const Call& call) const {
  if (index_ >= 0) {
    const Tensor list = call.tensors[tensor_]->to_dense();
    const Buffer items(list.values().data(), list.nnz() * size_of(list.dtype()));
    return repeats_at_most({items, list.dtype()}, call.extents[runner_.plan.indices[index_].origin],
                           nest_.most_narrow_terms());
  }
  const std::shared_ptr<const Pattern>& pattern = call.tensors[tensor_]->pattern();
  const auto count = [&] {
    return repeats_at_most(pattern->levels.back().coordinates, pattern->levels.back().extent,
                           nest_.most_narrow_terms());
  };
  if (pattern->borrowed) {  // its owner may change it between calls
    return count();
  }
  const ForkGuard guard;
  const std::lock_guard lock(mutex_);
  if (counted_.lock() != pattern) {
    suits_ = count();
    counted_ = pattern;
  }
  return suits_;
}

}  // namespace fibril::cpu
