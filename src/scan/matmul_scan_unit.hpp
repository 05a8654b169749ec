// The matrix unit under MatMulScan, made of BRGEMM.

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "brgemm/standalone.hpp"
#include "scan/matmul_scan_schedule.hpp"

namespace fibril::scan::matmul {

/// The widest matrix that is ever stored. Wider ones would mostly multiply by zero.
inline constexpr int kMostWidth = 64;

/// Enough to hide the cost of a call, and few enough that a thread's tiles stay in the first cache.
inline constexpr int kTileItems = 12 * kMostWidth;

/// Multiplies tiles by L_s or B_s. A tile holds one block in each row, so that the vector is read
/// in order, and the matrices are kept transposed.
template <class Real>
class Unit {
 public:
  using Tile = std::array<Real, kTileItems>;

  /// `width` is from 2 to kMostWidth.
  explicit Unit(int width);

  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int rows() const { return kTileItems / width_; }

  /// An infinity or NaN in the first `used` rows spreads only through the matrix's ones.
  void multiply(Matrix matrix, const Tile& blocks, int used, Tile& products) const;

 private:
  int width_;
  std::vector<Real> lower_;
  std::vector<Real> broadcast_;
  brgemm::Kernel kernel_;
};

/// The unit of this width, which is made on first use.
template <class Real>
std::shared_ptr<const Unit<Real>> unit_of_width(int width);

}  // namespace fibril::scan::matmul
