#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fibril/tensor.hpp"
#include "lang/program.hpp"

namespace fibril::lang {

/// Which non-finite values something may hold, and whether its square root might be one.
struct Specials {
  bool nan = true;
  bool plus_infinity = true;
  bool minus_infinity = true;
  bool negative = true;

  [[nodiscard]] bool is_finite() const { return !nan && !plus_infinity && !minus_infinity; }
  bool operator==(const Specials&) const = default;
};

/// What the language knows of an input or of a statement's result.
struct TensorType {
  DType dtype = DType::Float64;
  bool weak = false;
  /// Whether it may have unstored entries.
  bool sparse = false;
  /// The value of those entries, and of reads outside the tensor. Where the language pads with
  /// another value, the checker guards the read.
  Scalar fill;
  /// A scalar's value, known only where sparsity depends on it.
  std::optional<Scalar> value;
  /// For an input, narrowed by a scan only where sparsity depends on it.
  Specials specials;
};

/// A fact about an input's values on which a checked program relies.
struct Assumption {
  enum class About : std::uint8_t { Value, Specials, Range, Extent };

  About about;
  int input = -1;  ///< a place in `Program::inputs`
  /// For `Range`: an expression of weak scalars, and the integer type that it must fit. For
  /// `Extent`: the value of the scalar that states one.
  Expr value;
  DType dtype = DType::Int64;
};

/// A program's types, sizes and sparsity for some operands.
struct Checked {
  std::vector<TensorType> tensors;
  std::vector<Shape> shapes;          ///< by tensor
  std::vector<std::int64_t> extents;  ///< by index
  std::vector<Statement> statements;  ///< typed, with every conversion an explicit cast
  std::vector<Assumption> assumptions;
  /// Whether a fill depends on an extent's exact value, as that of sum(j, A(i,j) + 1) does.
  bool needs_exact_extents = false;
  /// Whether each statement that is read outside its bounds has a fill and a padding of 0.
  bool pads_with_zeros = true;
};

struct CheckOptions {
  std::optional<DType> dtype;
  std::map<std::string, std::int64_t, std::less<>> extents;
};

/// Checks `program` against `operands`, which follow `program.inputs`.
Checked check(const Program& program, std::span<const Tensor* const> operands,
              const CheckOptions& options);

/// Whether operands of the same types and shapes as before also meet the assumptions.
bool assumptions_hold(const Program& program, const Checked& checked,
                      std::span<const Tensor* const> operands);

/// The error for an entry at which `node` has no value.
Error describe_failure(const Program& program, const Node& node);

}  // namespace fibril::lang
