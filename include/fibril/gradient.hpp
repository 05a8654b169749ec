#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fibril/kernel.hpp"

namespace fibril {

/// The reverse-mode derivative of a program, in the language. It holds for operands of the shapes
/// and types, and the choice of sparse and dense, for which it was derived.
struct Gradient {
  std::string result;  ///< the statement that is differentiated
  std::string seed;    ///< the new input that takes that result's gradient
  /// By operand: the statement that gives its gradient.
  std::map<std::string, std::string> gradients;
  /// By sparse operand: the new input that takes its `stored_entries`.
  std::map<std::string, std::string> patterns;
  /// The original statements, and then the derived ones.
  std::string program;
  /// The same, for a caller that kept the statements in `saved`: they are inputs here.
  std::string backward;
  std::vector<std::string> saved;
  /// The scalar operands that state an extent. It holds only for the values that they had.
  std::vector<std::string> sizing;
  /// Whether the fill of a sparse statement may depend on a differentiated scalar.
  bool fill_varies = false;
};

/// Differentiates `program` with respect to the operands in `wrt`. Of the options, `extents` and
/// one name in `outputs` apply.
FIBRIL_API Gradient gradient(std::string_view program, const Operands& operands,
                             const std::vector<std::string>& wrt, const Options& options = {});

/// True at the entries that the sparse `tensor` stores. The two share their pattern.
FIBRIL_API Tensor stored_entries(const Tensor& tensor);

/// A gradient with exactly the entries, format and type of `operand`. If that is sparse, `values`
/// must be computed under its `stored_entries`.
FIBRIL_API Tensor shaped_like(const Tensor& values, const Tensor& operand);

}  // namespace fibril
