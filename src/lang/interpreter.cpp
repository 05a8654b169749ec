#include "lang/interpreter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "base/interrupt.hpp"
#include "base/long_sums.hpp"
#include "tensor/arrays.hpp"

namespace fibril::lang {
namespace {

constexpr std::int64_t kVisitsPerCheck = 256;  // for an interrupt
/// A stencil pipeline adds up to this many terms one by one, and gives the interpreter's bits.
constexpr std::int64_t kTermsInOrder = 2 * kTermsPerBlock;

struct Value {
  Scalar number;
  /// An input's unstored zero, or something that one has cancelled.
  bool unstored_zero = false;
  /// The node that had no value. It is reported only if this value reaches a result.
  const Node* failure = nullptr;
};

/// A tensor with all its entries at hand, in row-major order.
struct Table {
  Tensor values;
  std::optional<Tensor> stored;  ///< for a sparse input, whether each entry is
};

Table tabulate(const Tensor& tensor) {
  if (tensor.is_dense()) {
    return {tensor.to_dense(), std::nullopt};
  }
  const Tensor marks(tensor.pattern(), filled_buffer(tensor.nnz(), true), false);
  return {tensor.to_dense(), marks.to_dense()};
}

/// Combines terms in order. A long sum in float32 carries what it has so far in float64.
class Total {
 public:
  explicit Total(const Node& node) : op_(node.op), dtype_(node.dtype) {
    restart(identity_of(op_, dtype_));
  }

  void restart(const Scalar& value) {
    total_ = value;
    terms_ = 0;
  }

  void add(const Scalar& term) {
    if (++terms_ > kTermsInOrder && drifts(op_, dtype_)) {
      total_ = total_.cast(carried_type(dtype_));
    }
    total_ = combine(op_, total_, term.cast(total_.dtype()));
  }

  [[nodiscard]] Scalar value() const { return total_.cast(dtype_); }

 private:
  Op op_;
  DType dtype_;
  Scalar total_;
  std::int64_t terms_ = 0;
};

class Interpreter {
 public:
  Interpreter(const Program& program, const Checked& checked)
      : program_(program),
        checked_(checked),
        tables_(program.tensors.size()),
        at_(program.indices.size()) {}

  std::vector<Tensor> run(std::span<const Tensor* const> operands) {
    for (std::size_t input = 0; input < operands.size(); ++input) {
      tables_[program_.inputs[input]] = std::make_unique<Table>(tabulate(*operands[input]));
    }
    std::vector<Tensor> results;
    for (const Statement& statement : checked_.statements) {
      results.push_back(run_statement(statement));
      tables_[statement.tensor] = std::make_unique<Table>(tabulate(results.back()));
    }
    return results;
  }

 private:
  /// Calls `body` at every value of `indices`, the last one fastest.
  void for_each(std::span<const int> indices, FunctionRef<void()> body) {
    if (indices.empty()) {
      if (++visits_ % kVisitsPerCheck == 0) {
        check_interrupt();
      }
      body();
      return;
    }
    const int index = indices.front();
    const std::int64_t outer = at_[index];
    for (at_[index] = 0; at_[index] < checked_.extents[index]; ++at_[index]) {
      for_each(indices.subspan(1), body);
    }
    at_[index] = outer;
  }

  Tensor run_statement(const Statement& statement) {
    tabulate_scans(statement.body);
    Tensor result = Tensor::uninitialized(statement.body->dtype, checked_.shapes[statement.tensor]);
    std::byte* next = result.values().data();
    for_each(statement.indices, [&] {
      require(evaluate(*statement.body)).store(next);
      next += size_of(result.dtype());
    });
    return result;
  }

  /// Where the value of a scan at the current indices is kept.
  [[nodiscard]] std::int64_t place_in(const Node& scan) const {
    std::int64_t place = 0;
    for (const int index : scan.free.items()) {
      place = place * checked_.extents[index] + at_[index];
    }
    return place;
  }

  /// A scan is computed whole, and so reports its failures whether or not its values are used.
  void tabulate_scans(const Expr& expr) {
    for (const Expr& operand : expr->scans ? expr->operands : std::vector<Expr>()) {
      tabulate_scans(operand);
    }
    if (expr->kind == Kind::Select) {
      tabulate_selection(*expr);
    }
    if (!is_scan(*expr)) {
      return;
    }
    std::vector<int> others = expr->free.items();
    std::erase(others, expr->id);
    std::map<std::int64_t, Scalar>& values = scans_[expr.get()];
    for_each(others, [&] {
      Total total(*expr);
      if (const Expr initial = initial_of(*expr)) {
        total.restart(require(evaluate(*initial)));
      }
      for_each({&expr->id, 1}, [&] {
        if (expr->kind == Kind::Recurrence) {
          total.restart(
              combine(Op::Multiply, require(evaluate(*expr->operands[0])), total.value()));
        }
        total.add(require(evaluate(*expr->operands.back())));
        values[place_in(*expr)] = total.value();
      });
    });
  }

  /// The coordinates of `values` from the best to the worst. NaN beats all, and ties keep their
  /// order.
  static std::vector<std::int64_t> rank(Op op, const std::vector<Scalar>& values) {
    std::vector<std::int64_t> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
      const Op beats = op == Op::Min ? Op::Less : Op::Greater;
      return std::isnan(values[a].as_real())
                 ? !std::isnan(values[b].as_real())
                 : !apply(beats, DType::Bool, std::array{values[a], values[b]})
                        .value_or(false)
                        .is_zero();
    });
    return order;
  }

  void tabulate_selection(const Node& node) {
    const int along = ranked_index(node);
    const Selection selection = selection_of(node);
    const std::vector<int> own =
        selection == Selection::Best ? std::vector<int>() : std::vector{node.operands[1]->id};
    std::map<std::int64_t, Scalar>& results = scans_[&node];
    for_each((node.free - IndexSet(own)).items(), [&] {
      std::vector<Scalar> values;
      for_each({&along, 1}, [&] { values.push_back(require(evaluate(*node.operands[0]))); });
      std::vector<std::int64_t> order = rank(node.op, values);
      if (selection == Selection::Top) {
        for (const std::int64_t loser :
             std::span(order).subspan(checked_.extents[node.operands[2]->id])) {
          values[loser] = Scalar(0).cast(node.dtype);
        }
      }
      for_each(own, [&] {
        const std::int64_t at = own.empty() ? 0 : at_[own[0]];
        results[place_in(node)] = selection == Selection::Top ? values[at] : Scalar(order[at]);
      });
    });
  }

  [[nodiscard]] Scalar require(const Value& value) const {
    if (value.failure != nullptr) {
      throw describe_failure(program_, *value.failure);
    }
    return value.number;
  }

  Value evaluate(const Node& node) {
    switch (node.kind) {
      case Kind::Literal: return {node.value};
      case Kind::Index: return {at_[node.id]};
      case Kind::Extent: return {checked_.extents[node.id]};
      case Kind::Access: return read(node);
      case Kind::Call: return call(node);
      case Kind::Reduce: return reduce(node);
      default: return {scans_.at(&node).at(place_in(node))};
    }
  }

  Value read(const Node& node) {
    const TensorType& type = checked_.tensors[node.id];
    const Table& table = *tables_[node.id];
    const Value unstored{type.fill, table.stored && type.fill.is_zero()};
    std::int64_t position = 0;
    bool inside = true;
    for (std::size_t axis = 0; axis < node.operands.size(); ++axis) {
      const Value subscript = evaluate(*node.operands[axis]);
      const std::int64_t coordinate = subscript.number.as_integer();
      const std::int64_t size = table.values.shape()[axis];
      const bool outside = coordinate < 0 || coordinate >= size;
      if (subscript.failure != nullptr || (outside && node.fits[axis] == Fit::Lookup)) {
        return {type.fill, false, subscript.failure != nullptr ? subscript.failure : &node};
      }
      inside = inside && !outside;
      position = inside ? position * size + coordinate : 0;
    }
    if (!inside || (table.stored && !table.stored->values().as<bool>()[position])) {
      return unstored;
    }
    return {
        Scalar::load(type.dtype, table.values.values().data() + position * size_of(type.dtype))};
  }

  Value call(const Node& node) {
    const Scalar zero = Scalar(0).cast(node.dtype);
    const Value first = evaluate(*node.operands[0]);
    if (node.op == Op::Where) {
      const Value chosen = evaluate(*node.operands[first.number.is_zero() ? 2 : 1]);
      return {chosen.number, false, first.failure != nullptr ? first.failure : chosen.failure};
    }
    const Value last = node.operands.size() == 1 ? first : evaluate(*node.operands[1]);
    const bool cancels = (node.op == Op::Multiply && (first.unstored_zero || last.unstored_zero)) ||
                         ((is_division(node.op) || node.op == Op::Cast) && first.unstored_zero);
    if (cancels) {
      return {zero, true};
    }
    if (first.failure != nullptr || last.failure != nullptr) {
      return {zero, false, first.failure != nullptr ? first.failure : last.failure};
    }
    const std::optional<Scalar> number =
        apply(node.op, node.dtype, std::array{first.number, last.number});
    return {number.value_or(zero), false, number ? nullptr : &node};
  }

  Value reduce(const Node& node) {
    Total total(node);
    const Node* failure = nullptr;
    for_each(node.indices, [&] {
      const Value term = evaluate(*node.operands[0]);
      total.add(term.number);
      failure = failure != nullptr ? failure : term.failure;
    });
    return {total.value(), false, failure};
  }

  const Program& program_;
  const Checked& checked_;
  std::vector<std::unique_ptr<Table>> tables_;
  std::map<const Node*, std::map<std::int64_t, Scalar>> scans_;
  std::vector<std::int64_t> at_;  // each index's value
  std::int64_t visits_ = 0;
};

}  // namespace

std::vector<Tensor> interpret(const Program& program, const Checked& checked,
                              std::span<const Tensor* const> operands) {
  return Interpreter(program, checked).run(operands);
}

}  // namespace fibril::lang
