#pragma once

// 32-bit items as sums of parts that are narrow enough for `mma`.
//
// A `Narrow` is a lane's four places along k, in one row of A or one column of B. The types number
// those places differently, but each does so alike for A and B, so no product can tell.

#include <cmath>

#include "cuda/warp.hpp"

namespace fibril::cuda {

/// Three bfloat16 parts, which hold all 24 bits.
struct FloatSplit {
  using Item = float;
  using Carry = double;
  using Narrow = Registers<2>;
  static constexpr int kParts = 3;
  static constexpr bool kHasOutliers = true;

  /// From here up, every part and every sum of parts is a multiple of the least normal number, so
  /// it does not matter what a tensor core does with subnormal ones.
  static constexpr float kLeastOrdinary = 0x1p-103F;
  /// Below this, 256 items add up to less than half a unit of the largest float's last place.
  static constexpr float kOrdinaryLimit = 0x1p94F;

  /// Infinities and NaN are outliers too: times a zero of the triangle, they would spoil the sums
  /// before them.
  static FIBRIL_DEVICE bool is_outlier(float item) {
    const float size = fabsf(item);
    const bool is_ordinary = size >= kLeastOrdinary && size < kOrdinaryLimit;
    return !is_ordinary && item != 0;
  }

  /// The smallest part comes first, since tensor cores truncate what they add to a larger term.
  static FIBRIL_DEVICE std::array<Narrow, kParts> split(Quad<float> items) {
    constexpr std::uint32_t kUpperHalf = 0xffff0000;
    std::array<Narrow, kParts> parts;
    FIBRIL_UNROLL
    for (int part = kParts - 1; part >= 0; --part) {
      Registers<4> heads;
      FIBRIL_UNROLL
      for (int place = 0; place < 4; ++place) {
        heads[place] = reinterpret<std::uint32_t>(items[place]) & kUpperHalf;
        items[place] -= reinterpret<float>(heads[place]);
      }
      parts[part] = {heads[0] >> 16 | heads[1], heads[2] >> 16 | heads[3]};
    }
    return parts;
  }

  static FIBRIL_DEVICE Narrow ones_where(Quad<bool> set) {
    constexpr std::uint32_t kOne = 0x3f80;
    return {kOne * (set[0] | set[1] << 16), kOne * (set[2] | set[3] << 16)};
  }

  template <class Thread>
  static FIBRIL_DEVICE void add_product(Thread& thread, int /*part*/, Narrow upper, Narrow lower,
                                        Narrow column, Quad<float>& sums) {
    sums = thread.mma(BFloat16{}, {upper[0], lower[0], upper[1], lower[1]}, column, sums);
  }
};

/// Four bytes. Sums wrap, so this serves int32 too.
struct IntegerSplit {
  using Item = std::uint32_t;
  using Carry = std::uint32_t;
  using Narrow = std::uint32_t;
  static constexpr int kParts = 4;
  static constexpr bool kHasOutliers = false;

  static FIBRIL_DEVICE std::array<Narrow, kParts> split(Quad<Item> items) {
    std::array<Narrow, kParts> parts{};
    FIBRIL_UNROLL
    for (int part = 0; part < kParts; ++part) {
      FIBRIL_UNROLL
      for (int place = 0; place < 4; ++place) {
        parts[part] |= (items[place] >> 8 * part & 0xff) << 8 * place;
      }
    }
    return parts;
  }

  static FIBRIL_DEVICE Narrow ones_where(Quad<bool> set) {
    return set[0] | set[1] << 8 | set[2] << 16 | set[3] << 24;
  }

  /// Each product starts from zero, so the tensor core itself never overflows.
  template <class Thread>
  static FIBRIL_DEVICE void add_product(Thread& thread, int part, Narrow upper, Narrow lower,
                                        Narrow column, Quad<Item>& sums) {
    const Registers<4> product = thread.mma(UInt8{}, {upper, lower}, column, {});
    FIBRIL_UNROLL
    for (int place = 0; place < 4; ++place) {
      sums[place] += product[place] << 8 * part;
    }
  }
};

}  // namespace fibril::cuda
