// Items as real parts that can be summed apart, since the matrix unit takes only reals.

#pragma once

#include <array>
#include <complex>
#include <concepts>
#include <cstdint>

namespace fibril::scan::matmul {

template <class Item>
struct Parts;

template <std::floating_point Item>
struct Parts<Item> {
  using Real = Item;
  using Values = std::array<Real, 1>;

  static Values split(Item item) { return {item}; }
  static Item join(const Values& parts) { return parts[0]; }
};

template <class Part>
struct Parts<std::complex<Part>> {
  using Real = Part;
  using Values = std::array<Real, 2>;

  static Values split(std::complex<Real> item) { return {item.real(), item.imag()}; }
  static std::complex<Real> join(const Values& parts) { return {parts[0], parts[1]}; }
};

/// Limbs of 32 bits, of which a float64 sums 2^21 exactly. Joining them wraps as the item's own
/// addition does, so signed integers go through their unsigned bits.
template <std::unsigned_integral Item>
struct Parts<Item> {
  using Real = double;
  using Values = std::array<Real, sizeof(Item) == 8 ? 2 : 1>;
  static constexpr int kLimbBits = 32;

  static Values split(Item item) {
    Values limbs;
    for (std::size_t limb = 0; limb < limbs.size(); ++limb) {
      limbs[limb] = static_cast<std::uint32_t>(std::uint64_t{item} >> (limb * kLimbBits));
    }
    return limbs;
  }

  static Item join(const Values& limbs) {
    std::uint64_t item = 0;
    for (std::size_t limb = 0; limb < limbs.size(); ++limb) {
      // Sums of limbs fit an int64, which converts in one instruction where a uint64 may not.
      const auto sum = static_cast<std::int64_t>(limbs[limb]);
      item += static_cast<std::uint64_t>(sum) << (limb * kLimbBits);
    }
    return static_cast<Item>(item);
  }
};

}  // namespace fibril::scan::matmul
