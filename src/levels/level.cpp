#include "levels/level.hpp"

#include <array>

namespace fibril::levels {

extern const Type kDense, kCompressed, kPermuted, kSliced, kDiagonal, kWindowed, kShared, kMirrored;

namespace {

/// COO is read through a compressed view of itself, so its levels need do nothing.
constexpr Type kCoordinate{.kind = LevelKind::Coordinate, .name = "coo"};

/// In the order of `LevelKind`.
constexpr std::array kTypes{&kDense,    &kCompressed, &kCoordinate, &kPermuted, &kSliced,
                            &kDiagonal, &kWindowed,   &kShared,     &kMirrored};

}  // namespace

std::span<const Type* const> all_types() {
  return kTypes;
}

const Type& type_of(LevelKind kind) {
  return *kTypes[static_cast<std::size_t>(kind)];
}

}  // namespace fibril::levels
