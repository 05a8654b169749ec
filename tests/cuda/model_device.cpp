#include "cuda/check.hpp"
#include "cuda/device.hpp"
#include "cuda/model.hpp"
#include "cuda/product_kernel.hpp"
#include "cuda/scan_kernel.hpp"

namespace fibril::cuda::device {
namespace {

model::Schedule next_schedule() {
  static std::uint64_t seed = 0;
  ++seed;
  return {seed, static_cast<int>(1 + seed % 4)};
}

template <class Split>
void scan_as(const ScanJob& job) {
  const std::int64_t tiles = ScanKernel<Split>::blocks_for(job);
  std::vector<std::uint64_t> words(Board::words_for(tiles));
  model::run<ScanKernel<Split>>(next_schedule(), job, Board{words.data(), tiles});
}

template <class Half, bool IsDeep>
void product_in_tiles(const ProductJob& job) {
  if (job.m > kLargeTile && job.n > kLargeTile) {
    model::run<ProductKernel<Half, kLargeTile, IsDeep>>(next_schedule(), job);
  } else {
    model::run<ProductKernel<Half, kSmallTile, IsDeep>>(next_schedule(), job);
  }
}

template <class Half>
void product_as(const ProductJob& job) {
  is_deep(job) ? product_in_tiles<Half, true>(job) : product_in_tiles<Half, false>(job);
}

}  // namespace

std::shared_ptr<void> allocate(std::size_t bytes) {
  return {operator new(bytes), [](void* memory) { operator delete(memory); }};
}

void cumsum(const Array& x, const Array& out) {
  const ScanJob job = check_scan(x, out);
  job.is_integer ? scan_as<IntegerSplit>(job) : scan_as<FloatSplit>(job);
}

void brgemm(const Array& as, const Array& bs, const Array& c, float alpha, float beta) {
  const ProductJob job = check_product(as, bs, c, alpha, beta);
  job.is_bfloat16 ? product_as<BFloat16>(job) : product_as<Float16>(job);
}

bool is_gpu() {
  return false;
}

}  // namespace fibril::cuda::device
