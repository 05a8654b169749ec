#include "cpu/stencil/unroll.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/arithmetic.hpp"

namespace fibril::cpu::stencil {
namespace {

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

class Unroller {
 public:
  Unroller(Source& source, const Offset& cell)
      : source_(source),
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
    require(++steps_ <= kMostSteps);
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
    Scope scope{{}, &checked_.extents, {kLongestCell / cell_.row, kLongestCell / cell_.column}};
    for (std::size_t mode = 0; mode < subscripts.size(); ++mode) {
      scope.indices[statement.indices[mode]] = subscripts[mode];
    }
    return evaluate(statement.body, scope);
  }

  Ref evaluate(const Expr& expr, Scope& scope) {
    require(++steps_ <= kMostSteps && ++depth_ <= kMostDepth && !is_complex(expr->dtype));
    const Ref value = evaluate_kind(expr, scope);
    require(graph_[value].height <= kMostDepth);
    --depth_;
    return value;
  }

  Ref evaluate_kind(const Expr& expr, Scope& scope) {
    switch (expr->kind) {
      case Kind::Literal: return graph_.literal(expr->value);
      case Kind::Index:
        return leaves_.coordinate(scope.indices.at(expr->id), checked_.extents[expr->id]);
      case Kind::Extent: {
        const std::int64_t extent = checked_.extents[expr->id];
        return extent <= kLargestLiteralExtent ? graph_.literal(extent) : leaves_.size(extent);
      }
      case Kind::Access: return access(*expr, scope);
      case Kind::Call: return call(expr, scope);
      case Kind::Reduce: return reduce(*expr, scope);
      default: throw Unsuitable();
    }
  }

  Ref access(const lang::Node& node, Scope& scope) {
    Subscripts subscripts;
    for (std::size_t mode = 0; mode < node.operands.size(); ++mode) {
      const Expr& operand = node.operands[mode];
      if (node.fits[mode] == Fit::Lookup) {
        const Range range = graph_[evaluate(operand, scope)].range;
        require(range.is_within({0, checked_.shapes[node.id][mode] - 1}));
        if (range.low == range.high) {
          subscripts.push_back({.first = static_cast<std::int64_t>(range.low)});
        }
      } else if (const std::optional<Subscript> subscript = scope.affine(operand)) {
        subscripts.push_back(*subscript);
      }
    }
    if (subscripts.size() == node.operands.size()) {
      return entry(node.id, std::move(subscripts));
    }
    std::vector<Ref> values;
    values.reserve(node.operands.size());
    for (const Expr& operand : node.operands) {
      values.push_back(evaluate(operand, scope));
    }
    return leaves_.lookup(node.id, values);
  }

  Ref call(const Expr& expr, Scope& scope) {
    if (expr->op == Op::Modulo || expr->op == Op::And) {
      Scope modest = scope;  // a long period is cheaper to compute than to unroll
      modest.room = {std::min(scope.room.row, kMostChannels / cell_.row),
                     std::min(scope.room.column, kMostChannels / cell_.column)};
      if (const std::optional<Subscript> phase = modest.affine(expr)) {
        return graph_.literal(phase->first);
      }
    }
    std::vector<Ref> operands{evaluate(expr->operands[0], scope)};
    if (const std::optional<Scalar> test = graph_.constant(operands[0]);
        test && expr->op == Op::Where) {
      return evaluate(expr->operands[test->is_zero() ? 2 : 1], scope);
    }
    for (const Expr& operand : std::span(expr->operands).subspan(1)) {
      operands.push_back(evaluate(operand, scope));
    }
    if (fails_itself(*expr)) {
      require(expr->op != Op::Narrow);
      const Range right = graph_[operands.back()].range;
      require(expr->op == Op::Power ? right.low >= 0 : right.low > 0 || right.high < 0);
    }
    return graph_.call(expr->op, expr->dtype, operands);
  }

  Term weighted(const Expr& expr, Scope& scope) {
    if (!is_call(expr, Op::Multiply)) {
      return {1, evaluate(expr, scope)};
    }
    const std::vector factors{evaluate(expr->operands[0], scope),
                              evaluate(expr->operands[1], scope)};
    for (const int side : {0, 1}) {
      if (const std::optional<Scalar> weight = graph_.constant(factors[side])) {
        return {*weight, factors[1 - side]};
      }
    }
    return {1, graph_.call(Op::Multiply, expr->dtype, factors)};
  }

  /// Only sums of integers are regrouped: floats are combined in the interpreter's order.
  Ref reduce(const lang::Node& node, Scope& scope) {
    std::int64_t count = 1;
    for (const int index : node.indices) {
      count = saturating_multiply(count, checked_.extents[index]);
    }
    require(count <= kMostTerms);
    const bool is_exact = !is_inexact(node.dtype);
    const bool regroups = node.op == Op::Add && is_integer(node.dtype);
    std::vector<Term> terms;
    Ref total = graph_.literal(identity_of(node.op, node.dtype));
    for (std::int64_t term = 0; term < count; ++term) {
      std::int64_t rest = term;
      for (const int index : std::views::reverse(node.indices)) {
        scope.indices[index] = {.first = rest % checked_.extents[index]};
        rest /= checked_.extents[index];
      }
      if (regroups) {
        terms.push_back(weighted(node.operands[0], scope));
        continue;
      }
      const Ref value = evaluate(node.operands[0], scope);
      total = term == 0 && is_exact ? value : graph_.call(node.op, node.dtype, {total, value});
    }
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
  int steps_ = 0;
  int depth_ = 0;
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
  return Unroller(source, cell).run(outputs);
}

}  // namespace fibril::cpu::stencil
