#include "onyx/dense/unfold.hpp"

#include <algorithm>
#include <numeric>

#include "base/fail.hpp"
#include "lang/unroller.hpp"
#include "onyx/chip/area.hpp"
#include "onyx/dense/operations.hpp"
#include "onyx/flow/words.hpp"

namespace fibril::onyx::dense {
namespace {

using lang::Bindings;
using lang::Expr;
using lang::Kind;
using Role = Loop::Role;

/// Reads that lie further apart than this get streams of their own, in place of a long buffer.
constexpr std::int64_t kWindow = 128;
/// Compounds, and operations that nothing needs, make this many nodes one PE at most.
constexpr int kNodesForPe = 8;
/// Constants leave no nodes, so the work of folding them has a limit of its own.
constexpr int kMostSteps = 1 << 18;
constexpr int kDeepestNesting = 1500;
/// A longer period takes too many lanes. The host then lays the stream out, word by word.
constexpr std::int64_t kLongestPeriod = 8;

/// Raises each loop's period to an unroll that would take the loop out of the quotients.
void note_periods(const Affine& affine, std::int64_t divisor, std::span<int> periods) {
  for (int loop = 0; loop < std::ssize(periods); ++loop) {
    const std::int64_t own = divisor / std::gcd(affine.factor(loop), divisor);
    const std::int64_t period = std::lcm<std::int64_t>(periods[loop], own);
    periods[loop] = period <= kLongestPeriod ? static_cast<int>(period) : periods[loop];
  }
  for (const lang::Quotient& quotient : affine.quotients) {
    if (quotient.divisor <= kLongestPeriod && divisor <= kLongestPeriod) {
      const std::int64_t outer = divisor / std::gcd(quotient.factor, divisor);
      note_periods(quotient.dividend, outer * quotient.divisor, periods);
    }
  }
}

class Unfolder final : lang::Unroller<Value> {
 public:
  Unfolder(const Chip& chip, Tensors& tensors, int tensor, const Nest& nest, Require require)
      : Unroller(tensors.checked.extents, kMostSteps, kDeepestNesting),
        chip_(chip),
        tensors_(tensors),
        nest_(nest),
        require_(require),
        name_(tensors.variables[tensor].name),
        pes_(measure(chip).pes),
        folds_inputs_(!tensors.variables[tensor].shape.empty()) {}

  /// Those that the subscripts so far ask for.
  std::vector<int> periods = std::vector<int>(kMostLoops, 1);
  bool counts_links = true;

  Unfolded run() {
    require_supply(std::ssize(nest_.loops), kMostLoops, "loops");
    std::optional<Range> range;
    Tracking tracking;
    bool is_followed = true;
    Bindings bindings;
    for_each_lane(0, false, bindings, [&] {
      builder_.scope = {name_, ++scopes_};
      Value value = nest_.reduction ? accumulate(bindings) : evaluate(nest_.body, bindings);
      value = builder_.as_word(value);
      range = unite(range.value_or(value.range), value.range);
      tracking.is_tracked |= value.tracking.is_tracked;
      tracking.is_checked |= value.tracking.is_checked;
      is_followed &= value.is_followed();
      add_lane(is_wide(value.dtype) && !nest_.reduction ? value.followed() : value.operand,
               bindings);
    });
    tracking.is_tracked &= is_followed;
    return {prune(builder_.graph), *range, folded_, has_floats_ || is_inexact(nest_.body->dtype),
            tracking};
  }

 private:
  /// Binds the indices of the reduction's loops, or of the others, in every way.
  void for_each_lane(int number, bool of_passes, Bindings& bindings, FunctionRef<void()> body) {
    if (number == std::ssize(nest_.loops)) {
      body();
      return;
    }
    const Loop& loop = nest_.loops[number];
    const bool is_own = (loop.role == Role::Passes) == of_passes;
    const Affine start = Affine::variable(number) * (loop.role == Role::Fixed ? 0 : loop.unroll);
    for (int lane = 0; lane < (is_own ? loop.unroll : 1); ++lane) {
      if (is_own) {
        bindings[loop.index] = start + Affine{lane};
      }
      for_each_lane(number + 1, of_passes, bindings, body);
    }
  }

  void add_lane(Operand value, const Bindings& bindings) {
    Lane& lane = builder_.graph.lanes.emplace_back();
    lane.value = value.node == kNone ? builder_.add(Basic::Or, value) : value;
    for (const Loop& loop : nest_.loops) {
      if (loop.role != Role::Passes) {
        lane.subscripts.push_back(bindings.at(loop.index));
      }
    }
  }

  Value combine(Op op, DType dtype, const std::optional<Value>& total, const Value& term) {
    return total ? apply(builder_, op, dtype, std::array{*total, term}) : term;
  }

  /// The total comes last, which keeps the loop through its MEM short.
  Value accumulate(Bindings& bindings) {
    const Op op = *nest_.reduction;
    const DType dtype = nest_.body->dtype;
    std::optional<Value> chain;
    for_each_lane(0, true, bindings,
                  [&] { chain = combine(op, dtype, chain, evaluate(nest_.body, bindings)); });
    const Value part = builder_.as_word(*chain);
    const Node total{.kind = Node::Kind::Total,
                     .source = static_cast<int>(builder_.graph.lanes.size())};
    return add_to_total(builder_, op, builder_.add(total), part, nest_.iterations(Role::Passes));
  }

  Value evaluate(const Expr& expr, Bindings& bindings) override {
    require_supply(std::ssize(builder_.graph.nodes) / kNodesForPe, pes_, "PE tiles or more");
    Value value = Unroller::evaluate(expr, bindings);
    has_floats_ |= is_inexact(value.dtype) && !value.known;
    return value;
  }

  [[noreturn]] void give_up() const override { throw DoesNotFit("it is too large to unroll"); }

  [[nodiscard]] std::optional<Scalar> constant_of(const Value& value) const override {
    return value.known;
  }

  std::optional<Value> leaf(const Expr& expr, const Bindings& bindings) override {
    if (expr->kind == Kind::Literal || expr->kind == Kind::Extent) {
      return at(*expr, [&] {
        return constant(expr->kind == Kind::Literal ? expr->value : Scalar(extents_[expr->id]));
      });
    }
    if (const auto own = evaluate_indices(expr, bindings, extents_)) {
      Value value =
          own->affine.is_constant() ? constant(own->affine.constant) : read(kNone, {own->affine});
      value.range = value.known ? value.range : own->range;
      return value;
    }
    if (expr->kind != Kind::Access && expr->kind != Kind::Call && expr->kind != Kind::Reduce) {
      refuse(*expr, "a static schedule has no scans or recurrences");
    }
    return std::nullopt;
  }

  Value call(const lang::Node& node, const std::vector<Value>& operands) override {
    Value value = at(node, [&] { return apply(builder_, node.op, node.dtype, operands); });
    value.tracking.is_tracked |= starts_tracking(node) && fits_words(value.range);
    return value;
  }

  [[nodiscard]] bool starts_tracking(const lang::Node& node) const {
    const DType from = node.operands[0]->dtype;
    const bool is_in_sum = nest_.reduction || reductions_ > 0;
    return node.op == Op::Cast && is_integer(from) && size_of(from) == sizeof(Word) &&
           (node.dtype == DType::Int64 ||
            (is_wide(node.dtype) && is_in_sum && tensors_.proof == Proof::Checks));
  }

  Value reduce(const Expr& expr, Bindings& bindings) override {
    if (const std::int64_t terms = count_terms(expr, extents_); terms > kMostTerms) {
      throw DoesNotFit(fmt::format("a reduction of {} terms needs a stage of its own", terms));
    }
    std::optional<Value> total;
    ++reductions_;
    add_terms(expr, bindings, total);
    --reductions_;
    return total.value_or(constant(identity_of(expr->op, expr->dtype)));
  }

  /// Nested reductions make one chain.
  void add_terms(const Expr& expr, Bindings& bindings, std::optional<Value>& total) {
    const Expr& body = expr->operands[0];
    for_each_term(expr->indices, bindings, [&] {
      if (is_reduce(body, expr->op)) {
        add_terms(body, bindings, total);
      } else {
        const Value term = evaluate(body, bindings);
        total = at(*expr, [&] { return combine(expr->op, expr->dtype, total, term); });
      }
    });
  }

  Value access(const lang::Node& node, Bindings& bindings) override {
    std::vector<Affine> subscripts;
    for (const Expr& operand : node.operands) {
      if (auto own = evaluate_indices(operand, bindings, extents_)) {
        subscripts.push_back(std::move(own->affine));
      }
    }
    const Variable& variable = tensors_.variables[node.id];
    const bool is_affine = subscripts.size() == node.operands.size();
    const bool is_fixed = is_affine && std::ranges::all_of(subscripts, &Affine::is_constant);
    if (is_affine && !(is_fixed && variable.is_small && (folds_inputs_ || variable.is_constant))) {
      return read(node.id, std::move(subscripts));
    }
    if (!variable.is_small) {
      refuse(node, fmt::format("this read of {} is not affine, and is no lookup that fits a ROM: "
                               "a table, and all that it comes from, may have {} entries",
                               variable.name, chip_.mem.bytes / 2));
    }
    const std::vector<Value> places = evaluate_operands(node, bindings);
    folded_.insert(node.id);
    const Tensor& table = tensors_.values(node.id);
    return at(node, [&] { return look_up(builder_, table, variable.fill, places, node.fits); });
  }

  /// Takes the whole steps of the raster's loops out of the subscripts.
  Shift take_shift(std::vector<Affine>& subscripts) const {
    Shift shift{};
    for (int loop = 0; loop < std::ssize(nest_.loops); ++loop) {
      const auto uses = [&](const Affine& subscript) { return subscript.uses(loop); };
      if (nest_.loops[loop].role != Role::Raster || std::ranges::count_if(subscripts, uses) != 1) {
        continue;
      }
      Affine& subscript = *std::ranges::find_if(subscripts, uses);
      const std::int64_t step = subscript.factor(loop);
      const bool is_linear = std::ranges::none_of(
          subscript.quotients, [&](const auto& own) { return own.dividend.uses(loop); });
      if (is_linear) {
        const std::int64_t steps = floor_divide(subscript.constant, step);
        shift[loop] = steps - kWindow * floor_divide(steps + kWindow / 2, kWindow);
        subscript.constant -= shift[loop] * step;
      }
    }
    return shift;
  }

  Value read(int tensor, std::vector<Affine> subscripts) {
    for (const Affine& subscript : subscripts) {
      note_periods(subscript, 1, periods);
    }
    const Shift shift = nest_.has_taps ? take_shift(subscripts) : Shift();
    const Read key{tensor, std::move(subscripts)};
    auto found = streams_.find(key);
    if (found == streams_.end()) {
      const bool is_loaded = tensor == kNone || tensors_.variables[tensor].is_stored ||
                             tensors_.variables[tensor].is_constant;
      found = streams_.emplace(key, is_loaded ? load(key) : compute(key)).first;
    }
    return shifted(found->second, shift);
  }

  Value load(const Read& read) {
    links_ += counts_links && !nest_.holds(read) ? 1 : 0;
    require_supply(links_, chip_.links(), "load links or more");
    if (read.tensor == kNone) {
      return {DType::Int64, builder_.add_read(read, "index")};
    }
    Variable& variable = tensors_.variables[read.tensor];
    if (!variable.is_constant) {
      require_(read.tensor);
    } else if (!variable.range) {
      variable.range = measure_range(tensors_.values(read.tensor));
    }
    const Range fill = range_of(variable.fill);
    Value value{variable.dtype, builder_.add_read(read, variable.name),
                unite(*variable.range, fill)};
    value.tracking = variable.tracking;
    value.tracking.is_tracked &= fill.is_within(kSignedWords);
    return value;
  }

  Value compute(const Read& read) {
    const Variable& variable = tensors_.variables[read.tensor];
    const Builder::Scope outer = std::exchange(builder_.scope, {variable.name, ++scopes_});
    Value value =
        evaluate_at(variable.definition->body, variable.definition->indices, read.subscripts);
    builder_.scope = outer;
    return value;
  }

  [[noreturn]] void refuse(const lang::Node& node, std::string_view cause) const {
    throw Error(ErrorKind::Value, explain(node, cause));
  }

  [[nodiscard]] std::string explain(const lang::Node& node, std::string_view cause) const {
    return lang::annotate(tensors_.program.text, {node.place},
                          fmt::format("the chip cannot run {}: {}", builder_.scope.name, cause));
  }

  /// Gives a refusal its place in the program.
  Value at(const lang::Node& node, FunctionRef<Value()> make) const {
    try {
      return make();
    } catch (const TooWide& error) {
      throw TooWide(error.kind(), explain(node, error.what()));
    } catch (const Error& error) {
      throw Error(error.kind(), explain(node, error.what()));
    }
  }

  const Chip& chip_;
  Tensors& tensors_;
  const Nest& nest_;
  Require require_;
  std::string name_;
  int pes_;
  /// Whether an entry of a small input becomes a constant. For a scalar, all of them would.
  bool folds_inputs_;

  Builder builder_;
  std::map<Read, Value> streams_;
  std::set<int> folded_;
  bool has_floats_ = false;
  int scopes_ = 0;
  int links_ = 0;
  int reductions_ = 0;  ///< around the node in hand
};

}  // namespace

Unfolded unfold(const Chip& chip, Tensors& tensors, int tensor, const Nest& nest, Require require) {
  return Unfolder(chip, tensors, tensor, nest, require).run();
}

std::vector<int> find_periods(const Chip& chip, Tensors& tensors, int tensor, Require require) {
  const Nest nest = plain_nest(tensors, tensor);
  Unfolder unfolder(chip, tensors, tensor, nest, require);
  unfolder.counts_links = false;
  const auto periods = [&] {
    unfolder.periods.resize(nest.loops.size(), 1);
    return unfolder.periods;
  };
  try {
    unfolder.run();
  } catch (const DoesNotFit&) {
    return periods();  // those so far may be what makes it fit
  } catch (const TooWide&) {
    return periods();
  }
  return periods();
}

}  // namespace fibril::onyx::dense
