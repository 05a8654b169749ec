#pragma once

#include <cstdint>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "lang/check.hpp"
#include "lang/limits.hpp"

namespace fibril::lang {

/// A condition on which entries are stored, without which an expression equals its fill.
struct Support {
  enum class Form : std::uint8_t {
    Nowhere,     ///< a constant
    Everywhere,  ///< dense: there is no fill
    Stored,      ///< the access `node` finds an entry
    All,         ///< every part holds: an intersection
    Any,         ///< some part holds: a union
    Reduced,     ///< the one part holds for some value of the indices of the reduction `node`
    Passes,      ///< `test` passes
  };

  Form form = Form::Everywhere;
  const Node* node = nullptr;
  std::vector<Support> parts;
  Test test;

  [[nodiscard]] bool is_dense() const { return form == Form::Everywhere; }
  [[nodiscard]] bool is_constant() const { return form == Form::Nowhere; }
  [[nodiscard]] bool is_sparse() const { return !is_dense() && !is_constant(); }
};

struct Sparsity {
  Support support;
  Scalar fill;
  /// The operands whose fill decides a call's value whatever the others are, as a zero factor does.
  std::vector<int> deciding;
};

/// Derives where expressions can differ from their fill, and remembers its answers.
class SparsityAnalysis {
 public:
  /// Both lists may grow while the analysis lives. Unless the extents are `exact`, a reduction
  /// whose fill would depend on them counts as dense.
  SparsityAnalysis(const std::vector<TensorType>& tensors, const std::vector<std::int64_t>& extents,
                   bool exact)
      : tensors_(tensors), extents_(extents), exact_(exact) {}

  const Sparsity& of(const Expr& expr);

  /// Frees what `of` has returned, and the expressions that only it kept.
  void forget() { known_ = decltype(known_)(); }

  /// Whether a condition on indices counts as structure, as if it were a sparse tensor. By default
  /// it is dense. A change forgets what is known.
  void use_tests(bool uses) {
    if (std::exchange(uses_tests_, uses) != uses) {
      forget();
    }
  }
  [[nodiscard]] bool uses_tests() const { return uses_tests_; }

  /// Whether the entries of a reduction's body that are not stored can be passed over.
  bool skips_fill(const Node& reduce);

  /// Scalars whose value, and tensors whose specials, might make something sparse if known.
  [[nodiscard]] const std::set<int>& wanted_values() const { return wanted_values_; }
  [[nodiscard]] const std::set<int>& wanted_specials() const { return wanted_specials_; }
  [[nodiscard]] bool used_exact_extents() const { return used_exact_extents_; }

 private:
  Sparsity derive(const Expr& expr);
  Sparsity derive_call(const Expr& call);
  Sparsity derive_where(const Node& node);
  Sparsity derive_reduce(const Node& node);
  Support where_it_is(const Expr& condition, bool value);
  std::optional<Scalar> decided_value(const Node& call, int operand);
  bool is_free_of(const Expr& expr, Specials specials);
  void want_scalars(const Node& call);

  const std::vector<TensorType>& tensors_;
  const std::vector<std::int64_t>& extents_;
  bool exact_;
  bool uses_tests_ = false;
  std::unordered_map<Expr, Sparsity> known_;
  std::set<int> wanted_values_;
  std::set<int> wanted_specials_;
  bool used_exact_extents_ = false;
};

}  // namespace fibril::lang
