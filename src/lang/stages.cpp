#include "lang/stages.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "lang/draft.hpp"

namespace fibril::lang {
namespace {

/// By index that is cut: its axis of a `Grid`.
using Cuts = std::map<int, Shape>;

/// Whether, computed at every coordinate, `expr` might fail or be larger than any operand.
bool needs_its_guard(const Expr& expr) {
  bool is_small = false;
  visit(expr, [&](const Expr& node) {
    is_small |= node->kind == Kind::Access && expr->free.is_subset_of(node->free);
  });
  return expr->can_fail || !is_small;
}

/// Whether one operand of `expr` may keep another from being computed.
bool may_guard(const Expr& expr) {
  const Op op = expr->op;
  return expr->kind == Kind::Call &&
         (op == Op::Where || op == Op::Multiply || op == Op::And || is_division(op) ||
          op == Op::ShiftLeft || op == Op::ShiftRight);
}

/// Whether `factor` is a small sum that `product` would repeat for other blocks.
bool is_better_stored(const Expr& factor, const Expr& product) {
  return factor->kind == Kind::Reduce && (factor->free.empty() || factor->free != product->free) &&
         !needs_its_guard(factor);
}

/// Adds the indices over whose blocks all of `expr` can be run, and the results combined by `op`.
/// A sum may stand in a product, which is linear in it.
void collect_outer(const Expr& expr, Op op, IndexSet& outer) {
  const bool is_linear =
      op == Op::Add && (is_call(expr, Op::Multiply) || is_call(expr, Op::Negate));
  if (is_reduce(expr, op)) {
    outer |= IndexSet(expr->indices);
    collect_outer(expr->operands[0], op, outer);
  }
  for (const Expr& factor : expr->operands) {
    if (is_linear && !is_better_stored(factor, expr)) {
      collect_outer(factor, op, outer);
    }
  }
}

class StageSplitter {
 public:
  StageSplitter(const Program& program, const Checked& checked, std::map<std::string, Grid> grids)
      : glossary_(program, checked), grids_(std::move(grids)) {
    for (const Symbol& symbol : program.tensors) {
      names_.push_back(symbol.name);
    }
    for (const Statement& statement : checked.statements) {
      Draft draft(glossary_, statement.tensor);
      draft.define(statement.indices, statement.body);
      statement_ = names_[statement.tensor];
      add(draft.equation());
      stages.back().is_sparse = checked.tensors[statement.tensor].sparse;
      stages.back().fill = checked.tensors[statement.tensor].fill;
    }
  }

  std::vector<BlockStage> stages;

 private:
  /// An index is cut wherever an axis that it subscripts is: exactly if it can be, or in
  /// proportion.
  [[nodiscard]] Cuts cuts_of(const Equation& equation) const {
    std::map<int, std::set<std::int64_t>> exact;
    std::map<int, std::set<std::int64_t>> scaled;
    visit(equation.body, [&](const Expr& read) {
      const auto grid = read->kind == Kind::Access ? grids_.find(names_[read->id]) : grids_.end();
      for (std::size_t axis = 0; grid != grids_.end() && axis < read->fits.size(); ++axis) {
        const Shape& places = grid->second.at(axis);
        const std::vector<int> free = read->operands[axis]->free.items();
        if (read->fits[axis] == Fit::Lookup || free.empty() || places.size() == 2) {
          continue;
        }
        const int index =
            std::ranges::max(free, {}, [&](int own) { return equation.extents[own]; });
        if (read->fits[axis] == Fit::Exact) {
          exact[index].insert(places.begin(), places.end());
        } else if (!scaled.contains(index)) {
          for (const __int128 place : places) {
            scaled[index].insert(place * equation.extents[index] / places.back());
          }
        }
      }
    });
    exact.merge(scaled);
    Cuts cuts;
    for (const auto& [index, places] : exact) {
      if (places.size() > 2) {
        cuts[index].assign(places.begin(), places.end());
      }
    }
    return cuts;
  }

  /// Gives `part` of `whole` a stage of its own, and returns a read of that.
  Expr store(const Equation& whole, const Expr& part) {
    Equation own = whole;
    own.left = part->free.items();
    own.body = part;
    own.tensor = glossary_.add(statement_ + "_part", own.shape_of(own.left));
    names_.push_back(glossary_.names.back());
    add(own);
    return make_access(own.tensor, part->dtype, own.left);
  }

  /// The body, less the parts that must come first. A reduction that stays in it, and is not over
  /// `outer` indices, runs over whole axes.
  Expr hoist(const Equation& equation, const Cuts& cuts, const IndexSet& outer) {
    const auto is_cut = [&](int index) { return cuts.contains(index) && !outer.contains(index); };
    const auto descend = [&](const auto& self, const Expr& expr, bool is_guarded) -> Expr {
      const bool must_leave =
          expr->kind == Kind::Recurrence || expr->kind == Kind::Select ||
          (expr->kind == Kind::Scan && cuts.contains(expr->id)) ||
          (std::ranges::any_of(expr->indices, is_cut) && !(is_guarded && needs_its_guard(expr)));
      if (must_leave && expr != equation.body) {
        return store(equation, expr);
      }
      return map_operands(expr, [&](const Expr& operand) {
        return self(self, operand, is_guarded || may_guard(expr));
      });
    };
    return descend(descend, equation.body, false);
  }

  void add(Equation equation) {
    const Expr body = equation.body;
    const Op op = body->kind == Kind::Reduce ? body->op : Op::Add;
    IndexSet outer;
    collect_outer(body, op, outer);
    Cuts cuts = cuts_of(equation);
    if (body->kind == Kind::Select) {  // which needs all of a row
      cuts.erase(ranked_index(*body));
    }
    equation.body = hoist(equation, cuts, outer);
    if (equation.body != body) {
      return add(equation);
    }
    BlockStage stage{
        .name = names_[equation.tensor], .statement = statement_, .dtype = body->dtype};
    stage.operation = info_of(body->kind == Kind::Scan ? body->op : op).spelling;
    BlockStage::Formula formula{equation, {}, equation.left};
    Cuts followed;
    for (const int index : equation.left) {
      cuts.try_emplace(index, Shape{0, equation.extents[index]});
      stage.grid.push_back(followed[index] = cuts[index]);
    }
    for (const int index : outer.items()) {
      if (cuts.contains(index)) {
        formula.axes.push_back(index);
        stage.reduced.push_back(followed[index] = cuts[index]);
      }
    }
    if (is_scan(*body) && cuts[body->id].size() > 2) {
      stage.carried_axis = std::ranges::find(equation.left, body->id) - equation.left.begin();
      // The product of a block's factors might overflow where no step does.
      stage.has_totals = body->kind == Kind::Scan && body->op != Op::Multiply;
    }
    std::vector<Expr> seen;
    formula.equation.body = number_reads(body, seen, formula.reads);
    for (const Expr& read : seen) {
      stage.reads.push_back(describe(read, stage.reads.size(), followed));
    }
    stage.formula = std::make_shared<const BlockStage::Formula>(std::move(formula));
    grids_[stage.name] = stage.grid;
    stages.push_back(std::move(stage));
  }

  /// `expr`, with sizes as literals, and a tensor for each read, since two may see different
  /// windows. The reads are added to `seen` as they were, and to `reads` as they become.
  Expr number_reads(const Expr& expr, std::vector<Expr>& seen, std::vector<Expr>& reads) const {
    if (expr->kind == Kind::Extent) {
      return make_literal(expr->id < 0 ? expr->value : Scalar(glossary_.extents[expr->id]));
    }
    const auto is_same = [&](const Expr& read) { return same_expr(read, expr); };
    if (const auto found = std::ranges::find_if(seen, is_same); found != seen.end()) {
      return reads[found - seen.begin()];
    }
    Node node =
        *map_operands(expr, [&](const Expr& own) { return number_reads(own, seen, reads); });
    if (node.kind != Kind::Access) {
      return make(std::move(node));
    }
    node.id = static_cast<int>(seen.size());
    seen.push_back(expr);
    return reads.emplace_back(make(std::move(node)));
  }

  [[nodiscard]] BlockStage::Read describe(const Expr& read, std::size_t number,
                                          const Cuts& cuts) const {
    const std::string& name = names_[read->id];
    BlockStage::Read described{name, fmt::format("{}_{}", name, number), {}, is_padded(read)};
    for (std::size_t axis = 0; axis < read->fits.size(); ++axis) {
      const auto own = cuts.find(read->fits[axis] == Fit::Exact ? read->operands[axis]->id : -1);
      described.grid.push_back(own != cuts.end() ? own->second
                                                 : Shape{0, glossary_.shapes[read->id][axis]});
    }
    return described;
  }

  Glossary glossary_;
  std::vector<std::string>
      names_;  // by tensor, as the caller knows it, even if it hides a function
  std::map<std::string, Grid> grids_;
  std::string statement_;
};

}  // namespace

std::vector<BlockStage> split_in_stages(const Program& program, const Checked& checked,
                                        std::map<std::string, Grid> grids) {
  return StageSplitter(program, checked, std::move(grids)).stages;
}

}  // namespace fibril::lang
