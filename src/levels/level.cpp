#include "levels/level.hpp"

#include <algorithm>
#include <array>

namespace fibril::levels {

extern const Type kDense, kCompressed, kPermuted, kSliced, kDiagonal;

namespace {

/// COO is read through a compressed view of itself, so its levels need do nothing.
constexpr Type kCoordinate{.kind = LevelKind::Coordinate, .name = "coo"};

constexpr std::array kTypes{&kDense, &kCompressed, &kCoordinate, &kPermuted, &kSliced, &kDiagonal};

}  // namespace

std::span<const Type* const> all_types() {
  return kTypes;
}

const Type& type_of(LevelKind kind) {
  return **std::ranges::find(kTypes, kind, &Type::kind);
}

}  // namespace fibril::levels
