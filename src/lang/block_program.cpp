// One block of a stage: the windows that it reads, and the program that computes it from them.

#include <algorithm>

#include "base/fail.hpp"
#include "lang/extents.hpp"
#include "lang/formula.hpp"
#include "lang/sparsity.hpp"
#include "lang/stages.hpp"

namespace fibril {
namespace lang {
namespace {

using namespace formula;

/// Its indices count from its corner. Blocks share one text where subscripts are plain.
class Block {
 public:
  Block(const BlockStage& stage, const Shape& position)
      : stage_(stage), equation_(stage.formula->equation) {
    const std::size_t rank = stage.grid.size();
    for (std::size_t axis = 0; axis < stage.formula->axes.size(); ++axis) {
      const Shape& cuts = axis < rank ? stage.grid[axis] : stage.reduced[axis - rank];
      if (position.size() != stage.formula->axes.size() || position[axis] < 0 ||
          position[axis] >= std::ssize(cuts) - 1) {
        fail(ErrorKind::Value, "{} has no block at this position", stage.name);
      }
      if (cuts.size() > 2) {
        const int index = stage.formula->axes[axis];
        starts_[index] = cuts[position[axis]];
        equation_.extents[index] = cuts[position[axis] + 1] - starts_[index];
      }
    }
    for (const Expr& read : stage.formula->reads) {
      windows.push_back(window_of(*read));
    }
  }

  BlockStage::Call write(bool is_carried) {
    for (std::size_t read = 0; read < windows.size(); ++read) {
      Shape shape;
      for (const auto& [start, stop] : windows[read]) {
        shape.push_back(stop - start);
      }
      glossary_.add(stage_.reads[read].operand, shape);
    }
    equation_.tensor = glossary_.add("block", {});
    equation_.body = localize(equation_.body, is_carried ? read_carry() : nullptr);
    call_.program = glossary_.write(equation_);
    return call_;
  }

  BlockStage::Call write_total() {
    const Node& scan = *equation_.body;
    std::erase(equation_.left, scan.id);
    equation_.body = make_reduce(scan.op, {scan.id}, scan.operands[0]);
    return write(false);
  }

  std::vector<BlockStage::Window> windows;

 private:
  /// An affine subscript's place in the whole tensor. Only literals keep it from being a lookup,
  /// so the corner is in the text.
  [[nodiscard]] Expr from_corner(Expr subscript) const {
    for (const auto& [index, start] : starts_) {
      if (start > 0) {
        subscript = substitute(subscript, index, make_index(index) + whole(start));
      }
    }
    return subscript;
  }

  /// It holds every coordinate that is read inside the tensor, and at least one if it can.
  [[nodiscard]] BlockStage::Window window_of(const Node& read) const {
    BlockStage::Window window;
    for (std::size_t axis = 0; axis < read.fits.size(); ++axis) {
      const std::int64_t size = stage_.reads[read.id].grid[axis].back();
      const std::optional<Range> range =
          read.fits[axis] == Fit::Lookup || size == 0
              ? std::nullopt
              : range_of_subscript(from_corner(read.operands[axis]), equation_.extents);
      const auto inside = [&](__int128 end) { return std::clamp<std::int64_t>(end, 0, size - 1); };
      window.emplace_back(range ? inside(range->low) : 0, range ? inside(range->high) + 1 : size);
    }
    return window;
  }

  Expr read_number(const Scalar& value) {
    const int tensor = glossary_.add("number", {});
    call_.numbers[glossary_.names[tensor]] = value;
    return make_access(tensor, value.dtype(), {});
  }

  Expr read_carry() {
    std::vector<int> others = equation_.left;
    std::erase(others, equation_.body->id);
    return make_access(glossary_.add("carry", equation_.shape_of(others)), stage_.dtype, others);
  }

  /// `expr` on windows, with the casts that give it its type again when it is parsed. A scan
  /// starts from `carry` if there is one.
  Expr localize(const Expr& expr, const Expr& carry = nullptr) {
    if (expr->kind == Kind::Literal) {
      return cast(expr->dtype, is_complex(expr->dtype) ? read_number(expr->value) : expr);
    }
    if (expr->kind == Kind::Index) {
      return starts_.contains(expr->id) ? expr + read_number(starts_[expr->id]) : expr;
    }
    Node node = *expr;
    if (node.kind == Kind::Access) {
      call_.windows[node.id] = windows[node.id];
    } else if (node.kind == Kind::Recurrence && carry) {
      node.operands = {node.operands.front(), node.operands.back()};  // with no initial value
    }
    for (std::size_t at = 0; at < node.operands.size(); ++at) {
      Expr& operand = node.operands[at];
      if (node.kind == Kind::Select && at > 0) {
        continue;
      }
      if (node.kind != Kind::Access) {
        operand = localize(operand);
      } else if (node.fits[at] == Fit::Lookup) {
        operand = cast(DType::Int64, localize(operand));  // The cast keeps it a lookup.
      } else if (node.fits[at] != Fit::Exact) {
        const std::int64_t start = windows[node.id][at].first;
        operand = start > 0 ? from_corner(operand) - whole(start) : from_corner(operand);
      }
    }
    if (node.kind == Kind::Recurrence) {
      return recurrence_from(node, carry);
    }
    return node.kind == Kind::Scan ? scan_from(node, carry) : with_named_type(node);
  }

  /// A cast as the body names the type in which integers are reduced.
  static Expr with_named_type(Node node) {
    if ((node.kind == Kind::Reduce || node.kind == Kind::Scan) && is_integer(node.dtype)) {
      node.operands[0] = cast(node.dtype, node.operands[0]);
    }
    return make(std::move(node));
  }

  static Expr is_first_step(const Node& scan) {
    return call(Op::Equal, make_index(scan.id), whole(0));
  }

  /// The first step's factor times `start`. An unstored zero must not cancel an infinite one.
  static Expr times_start(const Node& scan, const Expr& start) {
    return where(is_first_step(scan), scan.operands[0], make_literal(true)) * start;
  }

  static Expr scan_from(Node scan, const Expr& carry) {
    const Op op = scan.op;
    scan.op = op == Op::Or ? Op::Max : op == Op::And ? Op::Min : op;
    if (carry && op != Op::Multiply) {
      return call(op, cast(scan.dtype, carry), with_named_type(scan));
    }
    if (carry) {
      scan.operands[0] = where(is_first_step(scan), times_start(scan, carry), scan.operands[0]);
    }
    return with_named_type(scan);
  }

  /// It starts from the carry, or from an initial value between its factor and its term.
  static Expr recurrence_from(const Node& node, const Expr& carry) {
    Expr factor = node.operands.front();
    Expr term = node.operands.back();
    if (const Expr start = node.operands.size() > 2 ? node.operands[1] : carry) {
      factor = where(is_first_step(node), cast(node.dtype, whole(0)), factor);
      term = where(is_first_step(node), times_start(node, start) + term, term);
    }
    return factor * make({.kind = Kind::Previous, .id = node.id}) + term;
  }

  const BlockStage& stage_;
  Equation equation_;
  std::map<int, std::int64_t> starts_;  // by index that is cut
  Glossary glossary_;
  BlockStage::Call call_;
};

}  // namespace
}  // namespace lang

std::vector<BlockStage::Window> BlockStage::windows(const Shape& position) const {
  return lang::Block(*this, position).windows;
}

bool BlockStage::vanishes(const std::vector<std::optional<Scalar>>& blanks) const {
  // Only the blank windows count as sparse, so any support but a dense one is empty.
  std::vector<lang::TensorType> types;
  for (const lang::Expr& read : formula->reads) {
    const std::optional<Scalar>& blank = blanks.at(read->id);
    types.push_back({read->dtype, false, blank.has_value(), blank.value_or(0).cast(read->dtype)});
  }
  lang::SparsityAnalysis analysis(types, formula->equation.extents, false);
  const lang::Sparsity& sparsity = analysis.of(formula->equation.body);
  return sparsity.support.is_sparse() && sparsity.fill.is_zero();
}

BlockStage::Call BlockStage::block(const Shape& position, bool is_carried) const {
  return lang::Block(*this, position).write(is_carried && carried_axis);
}

BlockStage::Call BlockStage::total(const Shape& position) const {
  if (!has_totals) {
    fail(ErrorKind::Value, "{} has no totals", name);
  }
  return lang::Block(*this, position).write_total();
}

}  // namespace fibril
