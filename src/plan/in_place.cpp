#include "plan/in_place.hpp"

#include <algorithm>

#include "base/long_sums.hpp"
#include "plan/algebra.hpp"
#include "plan/cost.hpp"
#include "plan/cursors.hpp"
#include "plan/one_value.hpp"
#include "plan/operands.hpp"

namespace fibril::plan {

std::optional<Nest> as_product_in_place(const Draft& draft, const Goal& goal) {
  const Plan& plan = draft.plan;
  const std::vector<Expr> sums = reductions_in(goal.expr);
  if (sums.size() != 1 || !suits_tiles(sums[0]) || !is_float(sums[0]->dtype) ||
      sums[0]->indices.size() != 1 || goal.expr->can_fail || goal.expr->scans ||
      !pinned_indices(goal.expr).empty() || goal.indices.empty() ||
      !find_cursors(plan, goal.expr).empty() || draft.request.fuse == true ||
      !draft.request.order.empty()) {
    return std::nullopt;
  }
  const Expr& sum = sums[0];
  Factors factors(sum);
  if (factors.inside.size() != 2) {
    return std::nullopt;
  }
  const int column =
      goal.format ? goal.indices[goal.format->levels.back().mode] : goal.indices.back();
  const int own = factors.inside[0]->free.contains(column) ? 0 : 1;
  Product product{
      .kind = Product::Kind::InPlace,
      .sum = make_reduce(Op::Add, sum->indices, make_product(Op::Multiply, factors.inside)),
      .a = operand_of(factors.inside[1 - own]),
      .b = operand_of(factors.inside[own]),
      .columns = {column}};
  const auto is_plain = [&](const Expr& access) {
    return access && !plan.tensors[access->id].constant &&
           std::ranges::count(access->fits, lang::Fit::Exact) == std::ssize(access->fits);
  };
  if (!is_plain(product.a) || !is_plain(product.b) || product.a->free.contains(column) ||
      !reads_neighbours(plan, *product.b, column) || product.sum->free != IndexSet(goal.indices) ||
      most_values(plan, sum->indices) > kTermsPerProduct) {
    return std::nullopt;
  }
  // Tiles span the longest index that `b` lacks, and plain loops take the others.
  const std::vector<int> rows = (product.a->free - product.b->free).items();
  if (!rows.empty()) {
    product.rows = {std::ranges::max(rows, {}, [&](int index) { return draft.extent(index); })};
  }
  const double bytes =
      draft.volume(sum->indices) * draft.extent(column) * static_cast<double>(size_of(sum->dtype));
  if (draft.volume(product.rows) >= static_cast<double>(plan.target.least_tile) / 4 &&
      bytes > static_cast<double>(plan.target.cache_bytes) / 2) {
    return std::nullopt;
  }
  std::ranges::copy_if(goal.indices, std::back_inserter(product.batch), [&](int index) {
    return index != column && std::ranges::count(product.rows, index) == 0;
  });
  factors.outside.push_back(product.sum);
  Nest nest{.indices = goal.indices,
            .body = replace(goal.expr, sum, make_product(Op::Multiply, factors.outside))};
  nest.product = std::move(product);
  nest.useful_entries = draft.volume(goal.indices);
  nest.cycles = nest.useful_entries * draft.volume(sum->indices) /
                vector_lanes(plan.target, sum->operands[0], column);
  return nest;
}

}  // namespace fibril::plan
