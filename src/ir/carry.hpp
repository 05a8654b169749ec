// Long sums in a narrow type. Their error, or their range, is that of one block of terms.

#pragma once

#include <vector>

#include "ir/builder.hpp"

namespace fibril::ir {

/// Moves running `totals` into wider ones after each block of terms. Those are kept in memory, so
/// a loop that never fills a block pays one counter and no vector register.
class Carry {
 public:
  /// The totals are zero here.
  Carry(Builder& builder, std::vector<Variable> totals, std::int64_t block);

  /// To be called before each total takes up to `terms` more, which are no more than a block.
  void make_room(const Value& terms) const;

  /// Sets each total to the whole sum, rounded once.
  void round_into_totals() const;

  /// The whole sum of one total, in the wider type.
  [[nodiscard]] Value whole(std::size_t number) const;

 private:
  Builder& builder_;
  std::vector<Variable> totals_;
  std::vector<Variable> carried_;
  std::int64_t block_;
  Variable room_;
  Variable has_carried_;
};

}  // namespace fibril::ir
