// What a scan combines. Every rule is associative, so its steps may be grouped in any way.

#pragma once

#include "base/long_sums.hpp"
#include "ir/number.hpp"

namespace fibril::scan {

using ir::Number;
using ir::Value;

enum class Rule : std::uint8_t {
  Plain,      ///< h = op(h, term)
  Segmented,  ///< the same where the link is true, and h = term where it is false
  Linear,     ///< h = link * h + term
};

/// One step, or several as one.
struct Element {
  Number link;  ///< what it keeps of the state before it; unused by the plain rule
  Number term;
};

struct Algebra {
  Rule rule = Rule::Plain;
  Op op = Op::Add;
  DType dtype = DType::Float32;

  [[nodiscard]] DType link_type() const { return rule == Rule::Linear ? dtype : DType::Bool; }

  /// Whether a product of several steps may overflow or vanish where the steps one by one would
  /// not.
  [[nodiscard]] bool is_fragile() const {
    return is_inexact(dtype) && (rule == Rule::Linear || op == Op::Multiply);
  }

  /// Whether it is a running sum in float32, which needs care to stay accurate at any length.
  [[nodiscard]] bool drifts() const { return rule != Rule::Linear && fibril::drifts(op, dtype); }

  [[nodiscard]] Element identity(int lanes) const;

  /// `first` and then `second`.
  [[nodiscard]] Element combine(ir::Builder& builder, const Element& first,
                                const Element& second) const;

  /// Combines each lane of each vector with all before it in that vector. The grouping is
  /// Sklansky's, whose sums of nonnegative numbers never decrease.
  /// Returns the total of each vector, in every lane.
  std::vector<Element> scan_lanes(ir::Builder& builder, std::span<Element> vectors) const;

  /// Whether `grouped` steps, which gave `state`, gave what they would have one by one, up to
  /// rounding.
  [[nodiscard]] Value is_trusted(const Element& grouped, const Number& state) const;

  /// With a subnormal link made zero. Some processors are slow to multiply by one.
  [[nodiscard]] Element flushed(const Element& element) const;

  auto operator<=>(const Algebra&) const = default;
};

/// The lanes `picks` of `a` and `b` laid end to end.
Element pick_lanes(ir::Builder& builder, const Element& a, const Element& b,
                   const std::vector<int>& picks);

}  // namespace fibril::scan
