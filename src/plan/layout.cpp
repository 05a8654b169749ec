#include "plan/layout.hpp"

#include <algorithm>

#include "plan/cursors.hpp"

namespace fibril::plan {
namespace {

/// The indices of a plain read, from the outermost in memory on.
std::vector<int> memory_order(const Plan& plan, const lang::Node& access) {
  std::vector<int> indices;
  indices.reserve(access.operands.size());
  for (int level = 0; level < std::ssize(access.operands); ++level) {
    indices.push_back(subscript_at(plan, access, level)->id);
  }
  return indices;
}

std::vector<int> only(std::vector<int> indices, const IndexSet& kept) {
  std::erase_if(indices, [&](int index) { return !kept.contains(index); });
  return indices;
}

/// The larger operand's order, with the other's own indices where the innermost summed one was.
std::vector<int> order_of_product(const Plan& plan, std::vector<const lang::Node*> reads,
                                  const IndexSet& kept) {
  std::ranges::stable_sort(reads, std::greater(), [&](const lang::Node* read) {
    return plan.tensors[read->id].entries();
  });
  std::vector<int> order = memory_order(plan, *reads[0]);
  const std::vector<int> others = only(memory_order(plan, *reads[1]), kept - reads[0]->free);
  const auto summed =
      std::find_if(order.rbegin(), order.rend(), [&](int index) { return !kept.contains(index); });
  order.insert(summed.base(), others.begin(), others.end());
  return only(order, kept);
}

}  // namespace

std::optional<Format> inherited_format(const Draft& draft, const Goal& goal) {
  const Plan& plan = draft.plan;
  const IndexSet kept(goal.indices);
  std::vector<const lang::Node*> reads;
  bool suits = draft.request.layout != Request::Layout::RowMajor && goal.indices.size() > 1 &&
               !goal.expr->scans && !holds_scatter(goal.expr);
  visit(goal.expr, [&](const Expr& node) {
    if (node->kind == lang::Kind::Access && !node->free.empty()) {
      suits = suits && !plan.types[node->id].sparse &&
              node->free.items().size() == node->operands.size() &&
              std::ranges::count(node->fits, lang::Fit::Exact) == std::ssize(node->fits);
      reads.push_back(node.get());
    }
  });
  std::vector<int> order;
  bool is_permuted = false;
  for (const lang::Node* read : suits ? reads : std::vector<const lang::Node*>()) {
    if (kept.is_subset_of(read->free)) {
      const std::vector<int> own = only(memory_order(plan, *read), kept);
      suits = suits && (order.empty() || own == order);
      order = own;
      is_permuted |= plan.tensors[read->id].format != Format::row_major(read->operands.size());
    }
  }
  if (suits && draft.request.layout == Request::Layout::Any && reads.size() == 2 &&
      goal.indices.size() > 2 && goal.expr->reduces) {
    order = order_of_product(plan, reads, kept);
    is_permuted = true;
  }
  if (!suits || !is_permuted || order == goal.indices || order.size() != goal.indices.size()) {
    return std::nullopt;
  }
  Format format;
  for (const int index : order) {
    const auto mode = std::ranges::find(goal.indices, index) - goal.indices.begin();
    format.levels.push_back({LevelKind::Dense, static_cast<int>(mode)});
  }
  return format;
}

}  // namespace fibril::plan
