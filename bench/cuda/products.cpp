#include <cublas_v2.h>
#include <fmt/core.h>

#include <array>

#include "base/half.hpp"
#include "fibril/cuda.hpp"
#include "harness.hpp"

namespace {

using fibril::DType;

struct Sizes {
  int count;
  int m;
  int n;
  int k;
};

std::shared_ptr<std::uint16_t> random_halves(DType dtype, std::size_t count, unsigned seed) {
  const std::array bits{encode_half(dtype, -1), encode_half(dtype, 0), encode_half(dtype, 1)};
  std::vector<std::uint16_t> halves;
  for (const int sign : random_signs(count, seed)) {
    halves.push_back(bits[sign + 1]);
  }
  return upload(halves);
}

/// The blocks of A lie side by side, so that cuBLAS can do the whole batch as one product.
void time_product(cublasHandle_t handle, DType dtype, const Sizes& sizes) {
  const int m = sizes.m;
  const int n = sizes.n;
  const int depth = sizes.count * sizes.k;
  const auto a = random_halves(dtype, m * depth, 1);
  const auto b = random_halves(dtype, depth * n, 2);
  const auto c = allocate<float>(m * n);

  const fibril::cuda::Array as{a.get(), dtype, {sizes.count, m, sizes.k}, {sizes.k, depth, 1}};
  const fibril::cuda::Array bs{b.get(), dtype, {sizes.count, sizes.k, n}};
  const fibril::cuda::Array result{c.get(), DType::Float32, {m, n}};
  const auto ours = [&] { fibril::cuda::brgemm(as, bs, result); };
  const auto cublas = [&] {
    const cudaDataType type = dtype == DType::Float16 ? CUDA_R_16F : CUDA_R_16BF;
    const float alpha = 1;
    const float beta = 0;
    // It is column-major, so it computes the transpose, with the operands swapped.
    const cublasStatus_t status = cublasGemmEx(
        handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, depth, &alpha, b.get(), type, n, a.get(), type,
        depth, &beta, c.get(), CUDA_R_32F, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    require(status == CUBLAS_STATUS_SUCCESS, cublasGetStatusString(status));
  };
  ours();
  const std::vector<float> sums = download(c, m * n);
  cublas();
  require(sums == download(c, m * n), "the product differs from that of cuBLAS");

  const std::vector<double> seconds = race({ours, cublas});
  fmt::print("{:8} {:5} {:5} {:5} {:5} {:9.2f} {:9.2f}\n", name_of(dtype), sizes.count, m, n,
             sizes.k, 2e-12 * m * n * depth / seconds[0], seconds[1] / seconds[0]);
}

}  // namespace

void time_products() {
  cublasHandle_t handle = nullptr;
  require(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS, "cuBLAS did not start");
  const std::shared_ptr<cublasContext> owner(handle, cublasDestroy);
  fmt::print("\n{:8} {:>5} {:>5} {:>5} {:>5} {:>9} {:>9}\n", "brgemm", "N", "m", "n", "k",
             "TFLOP/s", "x cuBLAS");
  for (const Sizes& sizes : {Sizes{64, 64, 64, 64}, Sizes{9, 3136, 256, 256},
                             Sizes{16, 1024, 1024, 64}, Sizes{8, 4096, 4096, 512}}) {
    time_product(handle, DType::Float16, sizes);
    time_product(handle, DType::BFloat16, sizes);
  }
}
