#include "cpu/nest/narrow_scatter.hpp"

#include <algorithm>
#include <utility>

#include "base/fork_guard.hpp"
#include "plan/cursors.hpp"
#include "tensor/arrays.hpp"

namespace fibril::cpu {
namespace {

/// Whether no coordinate occurs in `level` more than `most` times.
bool repeats_at_most(const Level& level, std::int64_t most) {
  const Buffer buffer = Buffer::zeroed(level.extent, sizeof(std::uint16_t));
  const std::span<std::uint16_t> counts = buffer.as<std::uint16_t>();
  return visit_indices(level.coordinates, [&](auto coordinates) {
    return std::ranges::all_of(coordinates,
                               [&](auto coordinate) { return ++counts[coordinate] <= most; });
  });
}

}  // namespace

std::unique_ptr<NarrowScatter> NarrowScatter::make(const plan::Plan& plan, const plan::Nest& wide,
                                                   std::atomic<double>& compile_seconds) {
  const auto is_vector = [&](int index) { return wide.loops.at(index).vectorized; };
  if (!wide.scatters_wide || wide.assembly != plan::Assembly::Dense ||
      std::ranges::none_of(wide.outer, is_vector)) {
    return nullptr;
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
      plan::Nest narrow = wide;
      narrow.scatters_wide = false;
      return std::make_unique<NarrowScatter>(plan, std::move(narrow), access.id, compile_seconds);
    }
  }
  return nullptr;
}

NarrowScatter::NarrowScatter(const plan::Plan& plan, plan::Nest nest, int tensor,
                             std::atomic<double>& compile_seconds)
    : nest_(std::move(nest)),
      runner_(plan, nest_, make_schedule(plan, nest_), compile_seconds),
      tensor_(tensor) {}

bool NarrowScatter::suits(const Call& call) const {
  const std::shared_ptr<const Pattern>& pattern = call.tensors[tensor_]->pattern();
  const auto count = [&] {
    return repeats_at_most(pattern->levels.back(), nest_.most_narrow_terms());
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
