// The tensors of a program: which are computed where they are read, which pass through the host,
// and which are known when it is compiled.

#pragma once

#include <deque>
#include <set>

#include "lang/check.hpp"
#include "onyx/chip/chip.hpp"
#include "onyx/dense/word_range.hpp"

namespace fibril::onyx::dense {

struct Definition {
  std::vector<int> indices;
  lang::Expr body;
  int statement = 0;  ///< the one that it is, or is a part of
};

struct Variable {
  std::string name;
  DType dtype = DType::Int16;
  Shape shape;
  Scalar fill;
  std::optional<Definition> definition;  ///< none for an input
  /// Whether it is read from the host's memory. If not, its readers compute it.
  bool is_stored = true;
  /// Of a stored one, once its stage is compiled.
  std::optional<Range> range;
  Tracking tracking;
  bool is_small = false;     ///< it, and all that it comes from, would fit a ROM
  bool is_constant = false;  ///< it is small, and comes from no input
};

/// How far the compiler goes to show that integers fit their words. Each way includes the last.
enum class Proof : std::uint8_t {
  Types,   ///< the range of a narrow input is its type's. That of a wide one is always measured.
  Values,  ///< it is that of its values
  Checks,  ///< sums of 16-bit integers in 32 bits are tracked, as those in int64 always are
};

class Tensors {
 public:
  Tensors(const Chip& chip, const lang::Program& program, const lang::Checked& checked,
          std::span<const Tensor* const> operands, Proof proof);

  const lang::Program& program;
  const lang::Checked& checked;
  Proof proof;
  std::deque<Variable> variables;  ///< by tensor; parts of statements come after the program's

  /// Of a small tensor.
  const Tensor& values(int tensor);

  /// Those that the tensors are, or come from.
  [[nodiscard]] std::set<int> inputs_of(const std::set<int>& tensors) const;

  /// Stores one more of the tensors that a stage computes, or of the parts of its formula. False if
  /// there is none.
  bool split(int tensor);

  /// As the program spells it.
  [[nodiscard]] std::string formula(int tensor) const;

 private:
  void add_statement(const lang::Statement& statement, int number);
  /// It and all that it reads, through those tensors that `is_followed`, in rising order.
  [[nodiscard]] std::vector<int> sources(int tensor,
                                         FunctionRef<bool(const Variable&)> is_followed) const;
  [[nodiscard]] lang::Expr choose_part(const lang::Expr& body) const;

  std::span<const Tensor* const> operands_;
  std::int64_t rom_words_;
  std::map<int, Tensor> values_;
};

/// The most terms of a reduction that is unrolled in full.
inline constexpr std::int64_t kMostTerms = 256;

/// Those of a reduction and the ones nested in it.
std::int64_t count_terms(const lang::Expr& expr, std::span<const std::int64_t> extents);

/// Of its values and its fill.
Range measure_range(const Tensor& tensor);

}  // namespace fibril::onyx::dense
