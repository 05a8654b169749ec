#pragma once

#include "cpu/stencil/pipeline.hpp"
#include "lang/affine.hpp"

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

/// With the cell's row as variable 0, and its column as variable 1.
lang::Affine as_affine(const Subscript& subscript);

/// `affine`, if it is a rising function of one axis or a constant. Throws `CellTooSmall` if cells
/// that grow by up to the factors in `room` would take a quotient out of it.
std::optional<Subscript> as_subscript(const lang::Affine& affine, const Offset& room = {});

/// The offset along `axis` alone.
Offset along(Axis axis, std::int64_t cells);

/// Moves `subscripts` back by whole cells until the first along each axis starts in cell 0, and
/// returns how far.
Offset remove_shift(std::vector<Subscript>& subscripts);

/// The mode of `subscripts` that follows `axis`, or -1.
int mode_along(std::span<const Subscript> subscripts, Axis axis);

}  // namespace fibril::cpu::stencil
