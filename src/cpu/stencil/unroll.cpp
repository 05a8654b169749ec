#include "cpu/stencil/unroll.hpp"

#include <algorithm>
#include <set>

#include "base/arithmetic.hpp"

namespace fibril::cpu::stencil {
namespace {

using lang::Bindings;
using lang::Fit;
using lang::Kind;
using Subscripts = std::vector<Subscript>;

/// These bound the code, the time to make it, and the depth of recursion.
constexpr std::int64_t kLongestCell = 8;
constexpr int kMostSteps = 100000;
constexpr int kMostDepth = 400;
/// An extent up to this is a literal. A larger one is passed in, so that sizes share code.
constexpr std::int64_t kLargestLiteralExtent = 256;

/// Calls `see` with `subscripts` starting at each entry of cell 0, along `modes` in row-major
/// order.
void each_entry(Subscripts& subscripts, std::span<const int> modes, const Shape& shape,
                FunctionRef<void()> see) {
  if (modes.empty()) {
    see();
    return;
  }
  Subscript& own = subscripts[modes.front()];
  for (own.first = 0; own.first < (own.step > 0 ? own.step : shape[modes.front()]); ++own.first) {
    each_entry(subscripts, modes.subspan(1), shape, see);
  }
  own.first = 0;
}

class PlaneUnroller final : lang::Unroller<Ref> {
 public:
  PlaneUnroller(Source& source, const Offset& cell)
      : Unroller(source.checked.extents, kMostSteps, kMostDepth),
        source_(source),
        checked_(source.checked),
        cell_(cell),
        graph_(pipeline_.graph),
        leaves_(source, pipeline_) {
    for (const lang::Statement& statement : checked_.statements) {
      visit(statement.body, [&](const Expr& node) {
        for (std::size_t mode = 0; mode < node->fits.size(); ++mode) {
          if (node->fits[mode] == Fit::Padded) {
            padded_.emplace(node->id, mode);
          }
        }
      });
    }
  }

  Pipeline run(const std::vector<int>& outputs) {
    Offset smallest{kMaxInt64, kMaxInt64};
    for (const int tensor : outputs) {
      const Offset own = long_sides(tensor);
      smallest = {std::min(smallest.row, own.row), std::min(smallest.column, own.column)};
    }
    for (const int tensor : outputs) {
      add_output(tensor, smallest);
    }
    for (const lang::Statement* member : source_.members) {
      if (member->body->can_fail) {
        prove_safe(member->tensor);
      }
    }
    for (const auto& [tensor, subscripts] : first_use_) {
      pipeline_.stages.push_back(tensor);
    }
    return std::move(pipeline_);
  }

 private:
  [[nodiscard]] Offset long_sides(int tensor) const {
    const Shape& shape = checked_.shapes[tensor];
    const std::vector<int> modes = long_modes(shape);
    return {modes.size() > 1 ? shape[modes.front()] : 1, shape[modes.back()]};
  }

  /// An output that is about twice as long as the smallest has twice the entries in a cell.
  void add_output(int tensor, const Offset& smallest) {
    const Shape& shape = checked_.shapes[tensor];
    const std::vector<int> modes = long_modes(shape);
    const Offset sides = long_sides(tensor);
    const Offset cell{cell_.row * ((sides.row + smallest.row / 2) / smallest.row),
                      cell_.column * ((sides.column + smallest.column / 2) / smallest.column)};
    require(cell.row <= kLongestCell && cell.column <= kLongestCell);
    pipeline_.grid = {std::max(pipeline_.grid.row, ceil_divide(sides.row, cell.row)),
                      std::max(pipeline_.grid.column, ceil_divide(sides.column, cell.column))};
    Subscripts subscripts(shape.size());
    subscripts[modes.front()] = {Axis::Row, cell.row};
    subscripts[modes.back()] = {Axis::Column, cell.column};
    std::vector<int> outer;
    std::vector<int> items;
    for (int mode = 0; mode < std::ssize(shape); ++mode) {
      (mode < modes.back() ? outer : items).push_back(mode);
    }
    each_entry(subscripts, outer, shape, [&] {
      Stream stream{
          tensor, checked_.tensors[tensor].dtype, subscripts, {items.begin() + 1, items.end()}};
      each_entry(subscripts, items, shape,
                 [&] { stream.values.push_back(entry(tensor, subscripts)); });
      stream.items = static_cast<int>(stream.values.size());
      pipeline_.outputs.push_back(std::move(stream));
    });
  }

  /// A failure counts even in an entry that nothing reads, so all are unrolled.
  void prove_safe(int tensor) {
    if (source_.constants.has(tensor)) {
      require(source_.constants.values(tensor) != nullptr);
      return;
    }
    require(first_use_.contains(tensor));
    Subscripts subscripts = first_use_.at(tensor);
    std::vector<int> modes;
    std::set<Axis> axes;
    for (const Subscript& subscript : subscripts) {
      require(subscript.axis == Axis::None || axes.insert(subscript.axis).second);
      modes.push_back(static_cast<int>(modes.size()));
    }
    each_entry(subscripts, modes, checked_.shapes[tensor], [&] { entry(tensor, subscripts); });
  }

  Ref entry(int tensor, Subscripts subscripts) {
    const Offset shift = remove_shift(subscripts);
    const auto key = std::pair(tensor, subscripts);
    if (!entries_.contains(key)) {
      const int reader = std::exchange(graph_.tensor, tensor);
      entries_[key] = padded_entry(tensor, subscripts);
      graph_.tensor = reader;
    }
    return graph_.shift(entries_[key], shift);
  }

  /// All readers share one plane, which is padded if any of them needs that.
  Ref padded_entry(int tensor, const Subscripts& subscripts) {
    const lang::TensorType& type = checked_.tensors[tensor];
    const Shape& shape = checked_.shapes[tensor];
    const Ref fill = graph_.literal(type.fill.cast(type.dtype));
    std::optional<Ref> inside;
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      const Subscript& subscript = subscripts[mode];
      if (subscript.axis == Axis::None && (subscript.first < 0 || subscript.first >= shape[mode])) {
        return fill;
      }
      if (subscript.axis != Axis::None && padded_.contains({tensor, mode})) {
        const Ref test = leaves_.inside(subscript, shape[mode]);
        inside = inside ? graph_.call(Op::And, DType::Bool, {*inside, test}) : test;
      }
    }
    const Ref value = plain_entry(tensor, subscripts);
    return inside ? graph_.call(Op::Where, type.dtype, {*inside, value, fill}) : value;
  }

  Ref plain_entry(int tensor, const Subscripts& subscripts) {
    const bool is_input = source_.operands[tensor] != nullptr;
    const bool is_uniform =
        std::ranges::count(subscripts, Axis::None, &Subscript::axis) == std::ssize(subscripts);
    if (is_uniform && (is_input || source_.constants.has(tensor))) {
      std::vector<Ref> literals;
      for (const Subscript& subscript : subscripts) {
        literals.push_back(graph_.literal(subscript.first));
      }
      return leaves_.lookup(tensor, literals);
    }
    if (is_input) {
      return leaves_.read(tensor, subscripts);
    }
    const lang::Statement& statement =
        checked_.statements[source_.program.tensors[tensor].statement];
    first_use_.emplace(tensor, subscripts);
    std::vector<lang::Affine> places(subscripts.size());
    std::ranges::transform(subscripts, places.begin(), as_affine);
    return evaluate_at(statement.body, statement.indices, places);
  }

  Ref evaluate(const Expr& expr, Bindings& bindings) override {
    require(!is_complex(expr->dtype));
    const Ref value = Unroller::evaluate(expr, bindings);
    require(graph_[value].height <= kMostDepth);
    return value;
  }

  [[noreturn]] void give_up() const override { throw Unsuitable(); }

  [[nodiscard]] std::optional<Scalar> constant_of(const Ref& plane) const override {
    return graph_.constant(plane);
  }

  /// Asks for cells up to `longest` entries long, if that makes `expr` a subscript.
  [[nodiscard]] std::optional<Subscript> subscript_of(const Expr& expr, const Bindings& bindings,
                                                      std::int64_t longest) const {
    try {
      const auto value = evaluate_indices(expr, bindings, extents_, true);
      return value ? as_subscript(value->affine, {longest / cell_.row, longest / cell_.column})
                   : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;  // its coefficients are too large
    }
  }

  std::optional<Ref> leaf(const Expr& expr, const Bindings& bindings) override {
    switch (expr->kind) {
      case Kind::Literal: return graph_.literal(expr->value);
      case Kind::Index:
        return leaves_.coordinate(*as_subscript(bindings.at(expr->id)), extents_[expr->id]);
      case Kind::Extent: {
        const std::int64_t extent = extents_[expr->id];
        return extent <= kLargestLiteralExtent ? graph_.literal(extent) : leaves_.size(extent);
      }
      case Kind::Call: break;
      case Kind::Access:
      case Kind::Reduce: return std::nullopt;
      default: throw Unsuitable();
    }
    // A remainder is a constant if the cell is a whole period. A long one is cheaper to compute.
    const std::optional<Subscript> phase = expr->op == Op::Modulo || expr->op == Op::And
                                               ? subscript_of(expr, bindings, kMostChannels)
                                               : std::nullopt;
    return phase ? std::optional(graph_.literal(phase->first)) : std::nullopt;
  }

  Ref access(const lang::Node& node, Bindings& bindings) override {
    Subscripts subscripts;
    for (std::size_t mode = 0; mode < node.operands.size(); ++mode) {
      const Expr& operand = node.operands[mode];
      if (node.fits[mode] == Fit::Lookup) {
        const Range range = graph_[evaluate(operand, bindings)].range;
        require(range.is_within({0, checked_.shapes[node.id][mode] - 1}));
        if (range.low == range.high) {
          subscripts.push_back({.first = static_cast<std::int64_t>(range.low)});
        }
      } else if (const auto subscript = subscript_of(operand, bindings, kLongestCell)) {
        subscripts.push_back(*subscript);
      }
    }
    return subscripts.size() == node.operands.size()
               ? entry(node.id, std::move(subscripts))
               : leaves_.lookup(node.id, evaluate_operands(node, bindings));
  }

  Ref call(const lang::Node& node, const std::vector<Ref>& operands) override {
    if (fails_itself(node)) {
      require(node.op != Op::Narrow && node.op != Op::Inside);
      const Range right = graph_[operands.back()].range;
      require(node.op == Op::Power ? right.low >= 0 : right.low > 0 || right.high < 0);
    }
    return graph_.call(node.op, node.dtype, operands);
  }

  Term weighted(const Expr& expr, Bindings& bindings) {
    if (!is_call(expr, Op::Multiply)) {
      return {1, evaluate(expr, bindings)};
    }
    const std::vector<Ref> factors = evaluate_operands(*expr, bindings);
    for (const int side : {0, 1}) {
      if (const std::optional<Scalar> weight = graph_.constant(factors[side])) {
        return {*weight, factors[1 - side]};
      }
    }
    return {1, graph_.call(Op::Multiply, expr->dtype, factors)};
  }

  /// Only sums of integers are regrouped: floats are combined in the interpreter's order.
  Ref reduce(const Expr& expr, Bindings& bindings) override {
    const lang::Node& node = *expr;
    require(terms_of(node, extents_) <= kMostTerms);
    const bool is_exact = !is_inexact(node.dtype);
    const bool regroups = node.op == Op::Add && is_integer(node.dtype);
    std::vector<Term> terms;
    Ref total = graph_.literal(identity_of(node.op, node.dtype));
    bool is_first = true;
    for_each_term(node.indices, bindings, [&] {
      if (regroups) {
        terms.push_back(weighted(node.operands[0], bindings));
        return;
      }
      const Ref value = evaluate(node.operands[0], bindings);
      const bool starts = std::exchange(is_first, false) && is_exact;
      total = starts ? value : graph_.call(node.op, node.dtype, {total, value});
    });
    return regroups ? graph_.sum(node.dtype, terms) : total;
  }

  Source& source_;
  const lang::Checked& checked_;
  Offset cell_;
  Pipeline pipeline_;
  Graph& graph_;
  Leaves leaves_;
  std::set<std::pair<int, std::size_t>> padded_;  // tensors and modes
  std::map<std::pair<int, Subscripts>, Ref> entries_;
  std::map<int, Subscripts> first_use_;  // by tensor
};

}  // namespace

std::vector<int> long_modes(const Shape& shape) {
  std::vector<int> modes;
  for (int mode = 0; mode < std::ssize(shape); ++mode) {
    if (shape[mode] > kMostChannels) {
      modes.push_back(mode);
    }
  }
  return modes;
}

Pipeline unroll(Source& source, const std::vector<int>& outputs, const Offset& cell) {
  return PlaneUnroller(source, cell).run(outputs);
}

}  // namespace fibril::cpu::stencil
