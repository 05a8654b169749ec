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
  constexpr int kMultiprocessors = 4;
  const auto start = [&]<class Kernel>(Kernel) { model::run<Kernel>(next_schedule(), job); };
  job.is_bfloat16 ? with_product_kernel<BFloat16>(job, kMultiprocessors, start)
                  : with_product_kernel<Float16>(job, kMultiprocessors, start);
}

bool is_gpu() {
  return false;
}

}  // namespace fibril::cuda::device
