#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/function_ref.hpp"
#include "base/op.hpp"
#include "lang/index_set.hpp"
#include "lang/source.hpp"

namespace fibril::lang {

enum class Kind : std::uint8_t {
  Literal,  ///< `value`
  Index,    ///< the value of index `id`
  Extent,   ///< the extent of index `id`
  Access,   ///< tensor `id`, with one subscript per operand
  Call,     ///< `op` of the operands
  /// The one operand, combined by `op` over `indices`. Until it is checked, a scatter has a second
  /// operand: the condition under which a term meets an entry.
  Reduce,
  Scan,  ///< the one operand, combined by `op` over the values of index `id` up to its own
  /// h = factor * h + term along index `id`. Those are its first and last operands once it is
  /// checked, and one between them is what h starts from, in place of 0. Until then its one operand
  /// is the formula as written.
  Recurrence,
  Previous,  ///< in that formula: the value one step before
  /// Ranks the first operand, the least or the greatest first as `op` says. `selection_of` tells
  /// its forms apart.
  Select,
};

enum class Selection : std::uint8_t {
  Best,    ///< argmin or argmax over the one of `indices`
  Ranked,  ///< argtopk over it. The second operand is the index of the rank.
  Top,     ///< topk. The second operand is the index along which it ranks, and the third is k.
};

/// How a subscript's values lie against its axis.
enum class Fit : std::uint8_t {
  Exact,   ///< a plain index with the axis's own extent; in a scatter, one that joins indices
  Inside,  ///< never outside
  Padded,  ///< perhaps outside, where it reads the fill
  Lookup,  ///< computed from data; outside is an error
};

/// The `id` of an exp whose operand is at most 0 and whose values only feed sums, as in a softmax.
/// It may be off by a few roundings, and be 0 in place of a subnormal number.
inline constexpr int kWeight = 0;
/// The `id` of a `where` whose condition nearly always holds.
inline constexpr int kNearlyAlways = 1;
/// The `id` of a comparison that must not bound a loop.
inline constexpr int kOpaque = 2;

struct Node;
using Expr = std::shared_ptr<const Node>;

/// An immutable node of an expression. `dtype`, `weak` and `fits` hold once it is checked.
struct Node {
  Kind kind = Kind::Literal;
  Op op = Op::Add;
  DType dtype = DType::Int64;
  bool weak = false;
  int id = -1;
  Scalar value;
  std::vector<Expr> operands;
  std::vector<int> indices;
  std::vector<Fit> fits;
  Place place = 0;

  // Derived by `make`.
  IndexSet free;          ///< the indices used and not reduced
  bool reduces = false;   ///< is or holds a reduction
  bool scans = false;     ///< is or holds a scan, a recurrence or a selection
  bool can_fail = false;  ///< is or holds a lookup, or integer arithmetic that may have no value
  int height = 1;
};

Expr make(Node node);
Expr make_literal(const Scalar& value);
Expr make_index(int index);
Expr make_extent(int index);
Expr make_call(Op op, DType dtype, std::vector<Expr> operands, Place place = 0);
/// `expr` itself if it has the type already.
Expr make_cast(const Expr& expr, DType dtype);
/// `body` itself if there are no indices.
Expr make_reduce(Op op, std::vector<int> indices, const Expr& body);
/// With plain subscripts of an exact fit.
Expr make_access(int tensor, DType dtype, const std::vector<int>& indices);

inline bool is_call(const Expr& expr, Op op) {
  return expr->kind == Kind::Call && expr->op == op;
}
inline bool is_reduce(const Expr& expr, Op op) {
  return expr->kind == Kind::Reduce && expr->op == op;
}

inline bool is_scan(const Node& node) {
  return node.kind == Kind::Scan || node.kind == Kind::Recurrence;
}

inline Selection selection_of(const Node& select) {
  return static_cast<Selection>(select.operands.size() - 1);
}

/// The index along which a selection ranks.
inline int ranked_index(const Node& select) {
  return select.indices.empty() ? select.operands[1]->id : select.indices[0];
}

/// The operation whose work a call does: that of x**3 is a product's.
inline Op work_of(const Node& call) {
  const Node& last = *call.operands.back();
  return call.op == Op::Power && last.kind == Kind::Literal ? power_by(last.value) : call.op;
}

/// Whether `expr` holds the condition of a scatter.
bool holds_scatter(const Expr& expr);

/// What a checked recurrence starts from. Null if that is 0, and for a scan.
inline Expr initial_of(const Node& scan) {
  return scan.operands.size() == 3 ? scan.operands[1] : nullptr;
}

/// Whether `access` may read outside its tensor.
bool is_padded(const Expr& access);

/// Whether this node itself, apart from its operands, may have no value.
bool fails_itself(const Node& node);

/// `expr` with each operand put through `change`; the same node if none changed.
Expr map_operands(const Expr& expr, FunctionRef<Expr(const Expr&)> change);

/// `expr` with every occurrence of the node `old` replaced.
Expr replace(const Expr& expr, const Expr& old, const Expr& replacement);

/// `expr` with a subscript in place of each of some indices, which nothing in it binds. A scan's
/// own must stay a plain index.
Expr substitute(const Expr& expr, const std::map<int, Expr>& subscripts);

/// `expr` with each node put through `change`, operands first.
Expr transform(const Expr& expr, FunctionRef<Expr(const Expr&)> change);

/// Whether `test` holds for some node of `expr`.
bool has_node(const Expr& expr, FunctionRef<bool(const Expr&)> test);

/// Calls `see` on every node, parents first.
void visit(const Expr& expr, FunctionRef<void(const Expr&)> see);

/// A node that several parents share counts once for each.
int count_nodes(const Expr& expr);

/// The leaves of a chain of `op` calls, left to right.
std::vector<Expr> flatten(const Expr& expr, Op op);

bool same_expr(const Expr& a, const Expr& b);

/// c, where `subscript` is c * index plus terms without the index.
std::optional<std::int64_t> coefficient_of(const Expr& subscript, int index);

/// The value of `subscript` where every index is 0, if it has only sums and products of indices and
/// literals.
std::optional<std::int64_t> constant_term(const Expr& subscript);

}  // namespace fibril::lang
