// The copy of a windowed product's first operand that tiles read, where they cannot read it well
// in place. It has each item once, however many windows share it.

#pragma once

#include "cpu/runtime/call.hpp"
#include "plan/plan.hpp"

namespace fibril::cpu {

class Staging {
 public:
  /// For `a` as items of `dtype`.
  Staging(const plan::Plan& plan, const plan::Product& product, const Call& call, DType dtype);

  [[nodiscard]] bool copies() const { return copy_ != nullptr; }

  /// Whether the copy has zeros around it, so that no read is outside.
  [[nodiscard]] bool has_margins() const { return !margins_.empty(); }

  /// Whether the sum has so many terms for each channel that one block of k cannot hold them.
  [[nodiscard]] bool has_many_pairs() const { return has_many_pairs_; }

  /// A tensor with the strides that `stage` gives, and no values.
  [[nodiscard]] const Tensor& stand_in() const { return stand_in_; }

  [[nodiscard]] Tensor stage(const Tensor& a) const;

 private:
  /// Zeros before and after one mode.
  struct Margin {
    std::int64_t before = 0;
    std::int64_t after = 0;
  };

  void add_margins(const plan::Plan& plan, const lang::Node& access, const Call& call);
  [[nodiscard]] Tensor interior_of(Tensor whole) const;

  Tensor stand_in_;
  std::shared_ptr<const Pattern> copy_;  // null if there is none
  std::vector<Margin> margins_;
  bool has_many_pairs_ = false;
};

}  // namespace fibril::cpu
