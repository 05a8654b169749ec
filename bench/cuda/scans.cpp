#include <fmt/core.h>

#include "cub_scan.hpp"
#include "fibril/cuda.hpp"
#include "harness.hpp"

namespace {

constexpr double kGoal = 0.9;
/// Far beyond any GPU's cache.
constexpr int kLongest = 1 << 28;

/// Gives the share of a copy's bandwidth.
template <class T>
double time_scan(int count) {
  constexpr fibril::DType kDType = fibril::dtype_of<T>();
  const std::vector<int> signs = random_signs(count, 1);
  const auto x = upload(std::vector<T>(signs.begin(), signs.end()));
  const auto out = allocate<T>(count);
  std::size_t bytes = 0;
  require(cub_scan(nullptr, bytes, x.get(), out.get(), count));
  const auto scratch = allocate<std::byte>(bytes);

  const fibril::cuda::Array from{x.get(), kDType, {count}};
  const fibril::cuda::Array to{out.get(), kDType, {count}};
  const auto ours = [&] { fibril::cuda::cumsum(from, to); };
  const auto cub = [&] { require(cub_scan(scratch.get(), bytes, x.get(), out.get(), count)); };
  const auto copy = [&] {
    require(cudaMemcpyAsync(out.get(), x.get(), count * sizeof(T), cudaMemcpyDeviceToDevice));
  };
  ours();
  const std::vector<T> result = download(out, count);
  cub();
  require(result == download(out, count), "the scan differs from CUB's");

  const std::vector<double> seconds = race({ours, cub, copy});
  fmt::print("{:8} {:10} {:9.0f} {:9.2f} {:9.0f}%\n", name_of(kDType), count,
             2e-9 * sizeof(T) * count / seconds[0], seconds[1] / seconds[0],
             100 * seconds[2] / seconds[0]);
  return seconds[2] / seconds[0];
}

}  // namespace

void time_scans() {
  fmt::print("\n{:8} {:>10} {:>9} {:>9} {:>10}\n", "cumsum", "items", "GB/s", "x CUB", "of a copy");
  double share = 0;
  for (const int count : {1 << 12, 1 << 16, 1 << 20, 1 << 24, kLongest}) {
    time_scan<int>(count);
    share = time_scan<float>(count);
  }
  fmt::print("The goal, {:.0f}% of a copy's bandwidth for the longest float32 scan, is {}.\n",
             100 * kGoal, share >= kGoal ? "met" : "missed");
}
