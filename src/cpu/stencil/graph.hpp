#pragma once

// A pipeline's values. Each node is a plane: one number at every cell of a grid of rows and
// columns. A node reads its operands at constant offsets, so a stencil is a plain graph.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lang/range.hpp"

namespace fibril::cpu::stencil {

using lang::Range;
using lang::range_of;

struct Offset {
  std::int64_t row = 0;
  std::int64_t column = 0;

  friend Offset operator+(const Offset& a, const Offset& b) {
    return {a.row + b.row, a.column + b.column};
  }
  auto operator<=>(const Offset&) const = default;
};

/// A plane, read `at` cells further on.
struct Ref {
  int node = 0;
  Offset at;

  auto operator<=>(const Ref&) const = default;
};

enum class Form : std::uint8_t {
  Literal,
  Size,         ///< number `id` of the pipeline's sizes
  Coordinate,   ///< `step` times the cell's row or column, plus `first`
  Inside,       ///< whether the cell's row or column is from 0 to below size `id`
  Read,         ///< item `first` of the cell's `step` items in stream `id`
  Lookup,       ///< in table `id`, among the `step` entries from `first` on; the operand picks one
  Call,         ///< `op` of the operands
  Slide,        ///< the operand `first` columns on, of a window that reaches `step` columns on
  HighProduct,  ///< the upper half of the product of two 16-bit integers
};

struct Node {
  Form form = Form::Literal;
  DType dtype = DType::Int64;
  Op op = Op::Add;
  Scalar value;
  int id = 0;
  std::int64_t first = 0;
  std::int64_t step = 0;
  std::vector<Ref> operands;
  /// Holds wherever a result depends on the value. Other cells may hold anything.
  Range range;
  bool by_row = false;  ///< whether it differs from row to row
  bool by_column = false;
  int height = 1;
  int tensor = -1;  ///< whose statement first needed it
};

struct Term {
  Scalar weight;
  Ref plane;
};

/// Makes each plane once: two that differ by a shift are one node. Constants are folded, and
/// integers are computed in the narrowest lanes that give the same value.
class Graph {
 public:
  [[nodiscard]] const Node& operator[](const Ref& plane) const { return nodes[plane.node]; }
  [[nodiscard]] std::optional<Scalar> constant(const Ref& plane) const;
  [[nodiscard]] Ref shift(const Ref& plane, const Offset& by) const;

  Ref add(Node node);
  Ref literal(const Scalar& value);
  /// The operation must have a value for its operands' whole ranges.
  Ref call(Op op, DType dtype, const std::vector<Ref>& operands);
  Ref cast(const Ref& plane, DType dtype);

  /// A weighted sum of integers. One over several rows is summed down each column first, so equal
  /// columns of a stencil become one plane, which slides along in registers.
  Ref sum(DType dtype, const std::vector<Term>& terms);

  std::vector<Node> nodes;  ///< operands first
  int tensor = -1;          ///< of the nodes that are added next

 private:
  [[nodiscard]] bool fits(const Ref& plane, DType dtype) const;
  [[nodiscard]] bool is_call(const Ref& plane, Op op) const;
  [[nodiscard]] Ref operand(const Ref& plane, int number) const;
  std::optional<Ref> fold(Op op, DType dtype, const std::vector<Ref>& operands);
  Ref sum_by_weight(DType dtype, const std::vector<Term>& terms);
  Ref slide(const Ref& plane, std::int64_t columns, std::int64_t reach);
  std::optional<Ref> narrow(const Node& call);
  std::optional<Ref> fixed_point_product(const Ref& plane, DType dtype);

  std::map<std::string, int, std::less<>> known_;
};

}  // namespace fibril::cpu::stencil
