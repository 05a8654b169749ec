#include "sam/formula.hpp"

#include "plan/cursors.hpp"
#include "sam/builder.hpp"

namespace fibril::sam {
namespace {

using lang::Expr;
using lang::IndexSet;

/// The formula with each read numbered, since one node may stand in several places.
struct Term {
  Expr expr;
  std::vector<Term> parts;
  int operand = -1;
  std::optional<DType> widened;  ///< the type to which its reader widens it
};

/// The fibers in which a term has entries along one index.
struct Support {
  std::optional<Port> coordinates;
  std::vector<int> operands;   ///< whose references go with them
  bool is_everywhere = false;  ///< whether it may be nonzero elsewhere too
};

/// The streams of a term: its values, and the coordinates of the loops that it had left.
struct Streams {
  Port values;
  std::vector<Port> levels;
};

bool is_literal(const Term& term) {
  return term.expr->kind == lang::Kind::Literal;
}

/// An array does its own, and a sum that wraps must stay apart from one around it.
bool is_free_cast(const Expr& expr) {
  return is_call(expr, Op::Cast) && expr->operands[0]->kind == lang::Kind::Call && !expr->reduces &&
         widens_freely(expr->operands[0]->dtype, expr->dtype);
}

void collect_operands(const Term& term, std::vector<int>& operands) {
  if (term.operand >= 0) {
    operands.push_back(term.operand);
  }
  for (const Term& part : term.parts) {
    collect_operands(part, operands);
  }
}

void flatten(const Term& term, Op op, std::vector<const Term*>& leaves) {
  for (const Term& part : term.parts) {
    const bool joins_alike = op == Op::Multiply
                                 ? is_call(part.expr, op)
                                 : is_call(part.expr, Op::Add) || is_call(part.expr, Op::Subtract);
    joins_alike ? flatten(part, op, leaves) : leaves.push_back(&part);
  }
}

class FormulaLowerer {
 public:
  explicit FormulaLowerer(const Formula& formula)
      : formula_(formula), builder_(formula.plan.tensors[formula.statement.tensor].name) {}

  Graph run() {
    const std::vector<int>& indices = formula_.statement.indices;
    const Streams streams = lower(number(formula_.statement.body, true), IndexSet(indices), {}, {});
    std::vector<int> modes;
    for (const int index : in_order(IndexSet(indices))) {
      modes.push_back(static_cast<int>(std::ranges::find(indices, index) - indices.begin()));
    }
    return builder_.finish(streams.values, streams.levels, modes);
  }

 private:
  struct Read {
    const lang::Node* access;  // null for a constant
    Port references;
    int depth = 0;
  };

  /// An array converts as it reads. A literal is a stream only where no ALU can hold it.
  Term number(const Expr& expr, bool needs_stream) {
    const bool casts_access =
        is_call(expr, Op::Cast) && expr->operands[0]->kind == lang::Kind::Access;
    const Expr& read = casts_access ? expr->operands[0] : expr;
    if (read->kind == lang::Kind::Access) {
      reads_.push_back({read.get()});
      return {read, {}, builder_.add_operand(formula_.plan.tensors[read->id].name, expr->dtype)};
    }
    if (expr->kind == lang::Kind::Literal && needs_stream) {
      reads_.push_back({nullptr});
      return {expr, {}, builder_.add_operand("constant", expr->dtype, expr->value)};
    }
    Term term{expr};
    bool needs_one = std::ranges::all_of(
        expr->operands, [](const Expr& operand) { return operand->kind == lang::Kind::Literal; });
    for (const Expr& operand : expr->operands) {
      const bool is_left_out = is_free_cast(operand);
      term.parts.push_back(
          number(is_left_out ? operand->operands[0] : operand, std::exchange(needs_one, false)));
      term.parts.back().widened = is_left_out ? std::optional(operand->dtype) : std::nullopt;
    }
    return term;
  }

  [[nodiscard]] std::vector<int> in_order(const IndexSet& indices) const {
    std::vector<int> sorted;
    std::ranges::copy_if(formula_.order, std::back_inserter(sorted),
                         [&](int index) { return indices.contains(index); });
    return sorted;
  }

  /// Loops over the `kept` and the `summed` indices in order. `above` has one item for each place
  /// in the loops around them.
  Streams lower(const Term& term, IndexSet kept, IndexSet summed, const Port& above) {
    if (term.expr->kind == lang::Kind::Reduce) {
      return lower(term.parts[0], kept, summed | IndexSet(term.expr->indices), above);
    }
    const std::vector<int> loops = in_order(kept | summed);
    if (loops.empty()) {
      return {compute(term, above), {}};
    }
    const int index = loops[0];
    const bool is_summed = summed.contains(index);
    (is_summed ? summed : kept).erase(index);
    const Port coordinates = open_loop(term, index, above);
    Streams streams = lower(term, kept, summed, coordinates);
    if (is_summed) {
      streams.values = builder_.reduce(streams.values, streams.levels, term.widened);
    } else {
      streams.levels.insert(streams.levels.begin(), coordinates);
    }
    return streams;
  }

  Port compute(const Term& term, const Port& above) {
    if (term.operand >= 0) {
      return builder_.array(reads_[term.operand].references, term.operand);
    }
    std::vector<AluOperand> arguments;
    std::vector<Port> values;
    for (const Term& part : term.parts) {
      if (is_literal(part) && part.operand < 0) {
        arguments.push_back({part.expr->dtype, part.expr->value});
      } else {
        values.push_back(lower(part, {}, {}, above).values);
        arguments.push_back({builder_.graph().stream(values.back()).dtype});
      }
    }
    return builder_.alu(term.expr->op, term.expr->dtype, std::move(arguments), values);
  }

  /// Reads with the index descend a level, and the others are repeated.
  Port open_loop(const Term& term, int index, const Port& above) {
    index_ = index;
    above_ = above;
    const Support support = everywhere_made_real(support_of(term));
    std::vector<int> operands;
    collect_operands(term, operands);
    std::optional<Port> signal;
    for (const int operand : operands) {
      if (std::ranges::count(support.operands, operand) == 0) {
        signal = signal ? signal : builder_.signal(*support.coordinates);
        reads_[operand].references = builder_.repeat(reads_[operand].references, operand, *signal);
      }
    }
    return *support.coordinates;
  }

  /// Levels stay dense or sparse, and take the modes in the order of the loops.
  LevelFormat next_level(const Term& term) const {
    const Read& read = reads_[term.operand];
    const auto mode = std::ranges::find(read.access->operands, index_, &lang::Node::id) -
                      read.access->operands.begin();
    const bool is_sparse = plan::is_compressed(formula_.plan.tensors[read.access->id], read.depth);
    return {is_sparse ? LevelKind::Compressed : LevelKind::Dense, static_cast<int>(mode)};
  }

  Support support_of(const Term& term) {
    if (term.operand >= 0 && term.expr->free.contains(index_)) {
      const Fibers fibers = builder_.scan(reads_[term.operand].references, term.operand,
                                          formula_.names.at(index_), next_level(term));
      ++reads_[term.operand].depth;
      return adopt(fibers, {term.operand});
    }
    if (term.parts.empty()) {
      return {.is_everywhere = !is_literal(term) || !term.expr->value.is_zero()};
    }
    if (term.expr->kind == lang::Kind::Reduce) {
      return support_of(term.parts[0]);
    }
    return is_call(term.expr, Op::Multiply) ? intersect(term) : unite(term);
  }

  Support intersect(const Term& term) {
    std::vector<const Term*> factors;
    flatten(term, Op::Multiply, factors);
    const auto can_locate = [&](const Term* factor) {
      return formula_.locates && factor->operand >= 0 && factor->expr->free.contains(index_) &&
             next_level(*factor).kind == LevelKind::Dense;
    };
    std::ranges::stable_sort(factors, {}, can_locate);
    std::vector<Support> sides;
    for (const Term* factor : factors) {
      if (can_locate(factor) && !sides.empty()) {
        sides = {locate(joined(Kind::Intersect, sides), *factor)};
      } else if (const Support own = support_of(*factor); own.coordinates) {
        sides.push_back(everywhere_made_real(own));
      }
    }
    return sides.empty() ? Support{.is_everywhere = true} : joined(Kind::Intersect, sides);
  }

  Support locate(Support driver, const Term& factor) {
    const Port fiber = builder_.repeat(reads_[factor.operand].references, factor.operand,
                                       builder_.signal(*driver.coordinates));
    const Fibers found =
        builder_.locate(fibers_of(driver), fiber, factor.operand, next_level(factor));
    ++reads_[factor.operand].depth;
    driver.operands.push_back(factor.operand);
    return adopt(found, driver.operands);
  }

  /// Any other operation is zero where its operands are, or else nowhere.
  Support unite(const Term& term) {
    const Op op = term.expr->op;
    std::vector<const Term*> parts;
    std::vector<Scalar> at_zero;
    for (const Term& part : term.parts) {
      parts.push_back(&part);
      at_zero.push_back(is_literal(part) ? part.expr->value : Scalar(0).cast(type_of(part)));
    }
    const bool is_sum = op == Op::Add || op == Op::Subtract;
    if (is_sum) {
      parts.clear();
      flatten(term, Op::Add, parts);
    }
    bool is_everywhere =
        !is_sum && !is_division(op) && !apply(op, term.expr->dtype, at_zero).value_or(1).is_zero();
    std::vector<Support> sides;
    for (const Term* part : parts) {
      const Support own = support_of(*part);
      const bool decides = is_division(op) ? part == parts[0] : is_sum || !is_literal(*part);
      // A literal zero is not an empty value, and does not cancel a division.
      is_everywhere = is_everywhere ||
                      (decides && (own.is_everywhere || (is_division(op) && is_literal(*part))));
      if (own.coordinates) {
        sides.push_back(own);
      }
    }
    Support support = sides.empty() ? Support() : joined(Kind::Union, sides);
    support.is_everywhere = is_everywhere;
    return support;
  }

  [[nodiscard]] DType type_of(const Term& term) const {
    return term.operand >= 0 ? builder_.graph().operands[term.operand].dtype : term.expr->dtype;
  }

  /// Unites a support that is everywhere with a scanner that counts through the index.
  Support everywhere_made_real(const Support& support) {
    if (support.coordinates && !support.is_everywhere) {
      return support;
    }
    const Support all{
        builder_.count(above_, formula_.names.at(index_), formula_.plan.extents[index_]), {}};
    return support.coordinates ? joined(Kind::Union, {support, all}) : all;
  }

  [[nodiscard]] Fibers fibers_of(const Support& support) const {
    Fibers fibers{*support.coordinates, {}};
    for (const int operand : support.operands) {
      fibers.references.push_back(reads_[operand].references);
    }
    return fibers;
  }

  Support adopt(const Fibers& fibers, std::vector<int> operands) {
    for (std::size_t at = 0; at < operands.size(); ++at) {
      reads_[operands[at]].references = fibers.references[at];
    }
    return {fibers.coordinates, std::move(operands)};
  }

  Support joined(Kind kind, const std::vector<Support>& supports) {
    if (supports.size() == 1) {
      return supports[0];
    }
    std::vector<Fibers> sides;
    std::vector<int> operands;
    for (const Support& support : supports) {
      sides.push_back(fibers_of(support));
      operands.insert(operands.end(), support.operands.begin(), support.operands.end());
    }
    return adopt(builder_.join(kind, sides), std::move(operands));
  }

  const Formula& formula_;
  Builder builder_;
  std::vector<Read> reads_;  // by operand
  // Of the loop being opened.
  int index_ = -1;
  Port above_;
};

}  // namespace

Graph lower_formula(const Formula& formula) {
  return FormulaLowerer(formula).run();
}

}  // namespace fibril::sam
