#include "scan/matmul_scan_unit.hpp"

#include <cmath>
#include <string>

#include "base/lru_cache.hpp"

namespace fibril::scan::matmul {
namespace {

/// The product of one block, without the terms in which the matrix is zero.
template <class Real>
void add_up(Matrix matrix, const Real* block, int width, Real* product) {
  product[0] = block[0];
  for (int at = 1; at < width; ++at) {
    product[at] = product[matrix == Matrix::Lower ? at - 1 : 0] + block[at];
  }
}

}  // namespace

template <class Real>
Unit<Real>::Unit(int width)
    : width_(width), kernel_(brgemm::describe(rows(), width, width, dtype_of<Real>())) {
  for (int input = 0; input < width; ++input) {
    for (int output = 0; output < width; ++output) {
      lower_.push_back(input <= output ? 1 : 0);
      broadcast_.push_back(input == output || input == 0 ? 1 : 0);
    }
  }
}

template <class Real>
void Unit<Real>::multiply(Matrix matrix, const Tile& blocks, int used, Tile& products) const {
  kernel_({.a = blocks.data(),
           .b = matrix == Matrix::Lower ? lower_.data() : broadcast_.data(),
           .c = products.data(),
           .count = 1});
  // Zero times infinity is NaN. A row's first product is its head plus zero times each other item,
  // so it is finite just if they all are.
  for (int start = 0; start < used * width_; start += width_) {
    if (!std::isfinite(products[start])) {
      add_up(matrix, &blocks[start], width_, &products[start]);
    }
  }
}

template <class Real>
std::shared_ptr<const Unit<Real>> unit_of_width(int width) {
  static auto* cache = new LruCache<const Unit<Real>>(kMostWidth);  // may be used during exit
  return cache->get(std::to_string(width),
                    [&] { return std::make_shared<const Unit<Real>>(width); });
}

template class Unit<float>;
template class Unit<double>;
template std::shared_ptr<const Unit<float>> unit_of_width(int);
template std::shared_ptr<const Unit<double>> unit_of_width(int);

}  // namespace fibril::scan::matmul
