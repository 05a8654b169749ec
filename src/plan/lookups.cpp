// Rewrites of lookups, so that they cost what the entries that they find do.

#include <algorithm>

#include "base/half.hpp"
#include "plan/algebra.hpp"
#include "plan/cursors.hpp"
#include "plan/rewrites.hpp"

namespace fibril::plan {
namespace {

using lang::Fit;
using lang::Kind;

/// `expr` with `change` applied, from the top down, to each failing part that is needed whole.
Expr rewrite_needed(Draft& draft, const Expr& expr, FunctionRef<Expr(const Expr&)> change) {
  if (Expr changed = change(expr); changed != expr || expr->kind == Kind::Access) {
    return changed;
  }
  return map_operands(expr, [&](const Expr& operand) {
    return operand->can_fail && needs_all_of(draft, expr, operand)
               ? rewrite_needed(draft, operand, change)
               : operand;
  });
}

/// Whether `expr` needs every value of its `part`.
bool needs_all_within(Draft& draft, const Expr& expr, const Expr& part) {
  return expr == part || std::ranges::any_of(expr->operands, [&](const Expr& operand) {
           return operand->can_fail && needs_all_of(draft, expr, operand) &&
                  needs_all_within(draft, operand, part);
         });
}

/// A(p(i), q(j)) is the sum over c of A(p(i), c) * (q(j) == c).
Expr as_selections(Draft& draft, const Expr& access, StorePiece store) {
  if (access->kind != Kind::Access || !draft.plan.types[access->id].sparse) {
    return access;
  }
  const Storage storage = draft.plan.tensors[access->id];
  const Scalar fill = draft.plan.types[access->id].fill;
  const DType dtype = access->dtype;
  constexpr std::array kOps{Op::Add, Op::Min, Op::Max};
  const auto* op =
      std::ranges::find_if(kOps, [&](Op own) { return fill.same_value(identity_of(own, dtype)); });
  lang::Node read = *access;
  std::vector<int> modes;
  bool searches = false;
  for (int level = 0; level < storage.format.depth(); ++level) {
    const int mode = storage.format.levels[level].mode;
    const IndexSet& used = read.operands[mode]->free;
    const auto shares = [&](const Expr& other) { return !(other->free & used).empty(); };
    if (read.fits[mode] == Fit::Lookup) {
      searches |=
          is_compressed(storage, level) && std::ranges::count_if(read.operands, shares) == 1;
      modes.push_back(mode);
    }
  }
  if (!searches || op == kOps.end() || access->free.items().size() < 2) {
    return access;
  }
  const bool multiplies = *op == Op::Add;
  std::vector<int> summed;
  std::vector<Expr> selectors;
  for (const int mode : modes) {
    const auto level = std::ranges::find(storage.format.levels, mode, &LevelFormat::mode) -
                       storage.format.levels.begin();
    if (multiplies && !is_compressed(storage, static_cast<int>(level))) {
      continue;
    }
    const int index = summed.emplace_back(draft.index_along(access->id, mode));
    lang::Node inside = *lang::make_call(
        Op::Inside, DType::Int64, {read.operands[mode], lang::make_extent(index)}, access->place);
    inside.id = access->id;
    selectors.push_back(store(lang::make_call(Op::Equal, DType::Bool,
                                              {make(std::move(inside)), lang::make_index(index)})));
    read.operands[mode] = lang::make_index(index);
    read.fits[mode] = Fit::Exact;
  }
  const Expr selects = make_product(Op::And, selectors);
  if (!multiplies) {
    return make_reduce(*op, summed,
                       lang::make_call(Op::Where, dtype,
                                       {selects, make(std::move(read)), lang::make_literal(fill)}));
  }
  // One term at most meets each entry, so its sum is exact in any type.
  const DType wide = dtype == DType::Bool || is_half(dtype) ? DType::Float32 : dtype;
  const Expr term = lang::make_call(
      Op::Multiply, wide, {make_cast(make(std::move(read)), wide), make_cast(selects, wide)});
  return make_cast(make_reduce(Op::Add, summed, term), dtype);
}

/// sum(f, X(p(e), f) * w(f)) is T(p(e)), where T(r) = sum(f, X(r, f) * w(f)).
Expr on_whole_table(Draft& draft, const Expr& reduce, StorePiece store) {
  if (reduce->kind != Kind::Reduce) {
    return reduce;
  }
  Expr table;
  int mode = 0;
  visit(reduce, [&](const Expr& node) {
    const auto lookup = std::ranges::find(node->fits, Fit::Lookup);
    if (!table && node->kind == Kind::Access && lookup != node->fits.end()) {
      table = node;
      mode = static_cast<int>(lookup - node->fits.begin());
    }
  });
  const Expr subscript = table ? table->operands[mode] : nullptr;
  if (!table || subscript->free.empty() || !subscript->free.is_subset_of(reduce->free) ||
      draft.plan.tensors[table->id].sizes[mode] == 0 || !needs_all_within(draft, reduce, table)) {
    return reduce;
  }
  if (const std::vector<int>& along = draft.plan.tensors[table->id].indices;
      !along.empty() && along[mode] < 0) {
    return reduce;  // a region's part has no index for the modes that it does not cut
  }
  const int row = draft.index_along(table->id, mode);
  const Expr piece = transform(reduce, [&](const Expr& node) {
    if (node->kind != Kind::Access || node->id != table->id ||
        !same_expr(node->operands[mode], subscript)) {
      return node;
    }
    lang::Node read = *node;
    read.operands[mode] = lang::make_index(row);
    read.fits[mode] = Fit::Exact;
    return make(std::move(read));
  });
  if (piece->can_fail || !(piece->free & subscript->free).empty()) {
    return reduce;
  }
  lang::Node read = *store(with_new_indices(draft, piece));
  const auto own =
      std::ranges::find(read.operands, row, [](const Expr& index) { return index->id; });
  read.fits[own - read.operands.begin()] = Fit::Lookup;
  *own = subscript;
  read.place = table->place;
  return make(std::move(read));
}

}  // namespace

Expr multiply_for_lookups(Draft& draft, const Expr& expr, StorePiece store) {
  return rewrite_needed(draft, expr,
                        [&](const Expr& part) { return as_selections(draft, part, store); });
}

Expr reduce_before_lookups(Draft& draft, const Expr& expr, StorePiece store) {
  return rewrite_needed(draft, expr,
                        [&](const Expr& part) { return on_whole_table(draft, part, store); });
}

}  // namespace fibril::plan
