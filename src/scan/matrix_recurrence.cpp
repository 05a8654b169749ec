// A recurrence whose steps are d x d matrices. To multiply transitions together would take d times
// the work, so time is never shared among threads.

#include "base/thread_pool.hpp"
#include "brgemm/standalone.hpp"
#include "scan/state_space.hpp"

namespace fibril::scan {

void run_matrix_recurrence(const Tensor& a, const Tensor& b, const Tensor& initial,
                           const Tensor& h) {
  constexpr std::int64_t kProductsPerThread = 1 << 16;
  if (h.nnz() == 0) {
    return;
  }
  const std::int64_t steps = h.shape().end()[-2];
  const std::int64_t size = h.shape().back();
  brgemm::Description description = brgemm::describe(1, size, size, h.dtype());
  description.transpose_b = true;
  description.has_residual = true;
  const brgemm::Kernel step(description);
  const std::size_t row_bytes = size * size_of(h.dtype());
  parallel_ranges(
      h.nnz() / (steps * size), kProductsPerThread / (steps * size * size) + 1,
      [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t item = begin; item < end; ++item) {
          const std::byte* state = initial.values().data() + item * row_bytes;
          const std::byte* matrix = a.values().data();
          for (std::int64_t mode = a.rank() - 4, rest = item; rest > 0; rest /= a.shape()[mode--]) {
            matrix += rest % a.shape()[mode] * a.pattern()->strides[mode] * size_of(h.dtype());
          }
          for (std::int64_t row = item * steps; row < (item + 1) * steps; ++row) {
            std::byte* next = h.values().data() + row * row_bytes;
            step({.a = state,
                  .b = matrix,
                  .c = next,
                  .count = 1,
                  .residual = b.values().data() + row * row_bytes});
            state = next;
            matrix += a.pattern()->strides.end()[-3] * size_of(h.dtype());
          }
        }
      });
}

}  // namespace fibril::scan
