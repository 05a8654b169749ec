// The standard library's scan, on each line of a matrix. Threads share the lines.
#include <cstdint>
#include <numeric>
#include <ranges>

namespace {

template <class Item>
auto column_of(Item* top, std::int64_t rows, std::int64_t columns) {
  return std::views::iota(std::int64_t{0}, rows) |
         std::views::transform([=](std::int64_t row) -> Item& { return top[row * columns]; });
}

}  // namespace

extern "C" void scan_vector(int size, const float* x, float* out) {
  std::inclusive_scan(x, x + size, out);
}

extern "C" void scan_rows(int threads, int rows, int columns, const float* x, float* out) {
#pragma omp parallel for num_threads(threads)
  for (std::int64_t row = 0; row < rows; ++row) {
    scan_vector(columns, x + row * columns, out + row * columns);
  }
}

extern "C" void scan_columns(int threads, int rows, int columns, const float* x, float* out) {
#pragma omp parallel for num_threads(threads)
  for (int column = 0; column < columns; ++column) {
    const auto items = column_of(x + column, rows, columns);
    const auto sums = column_of(out + column, rows, columns);
    std::inclusive_scan(items.begin(), items.end(), sums.begin());
  }
}
