#pragma once

#include "cpu/stencil/pipeline.hpp"

namespace fibril::cpu::stencil {

/// Ends the unrolling of a program that is no pipeline.
struct Unsuitable {};

inline void require(bool holds) {
  if (!holds) {
    throw Unsuitable();
  }
}

/// Ends an unrolling whose cells must be `factor` times longer along `axis`, so that a `//` or a
/// `%` has one value per item of a cell.
struct CellTooSmall {
  Axis axis;
  std::int64_t factor;
};

/// What the indices stand for while a statement is unrolled.
struct Scope {
  std::map<int, Subscript> indices;
  const std::vector<std::int64_t>* extents = nullptr;
  Offset room;  ///< the factors by which cells may still grow

  /// `expr` as a rising function of one axis, or as a constant. May throw `CellTooSmall`.
  [[nodiscard]] std::optional<Subscript> affine(const Expr& expr) const;
};

/// The offset along `axis` alone.
Offset along(Axis axis, std::int64_t cells);

/// Moves `subscripts` back by whole cells until the first along each axis starts in cell 0, and
/// returns how far.
Offset remove_shift(std::vector<Subscript>& subscripts);

/// The mode of `subscripts` that follows `axis`, or -1.
int mode_along(std::span<const Subscript> subscripts, Axis axis);

}  // namespace fibril::cpu::stencil
