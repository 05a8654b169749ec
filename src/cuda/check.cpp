#include "cuda/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "base/fail.hpp"
#include "base/half.hpp"

namespace fibril::cuda {
namespace {

/// In items. It is beyond any memory, and keeps every offset in bytes within 64 bits.
constexpr double kLongestReach = 0x1p56;

/// An array with its strides written out, and the addresses that it spans.
struct Operand : Array {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

std::string listed(const std::vector<std::int64_t>& numbers) {
  return fmt::format("({})", fmt::join(numbers, ", "));
}

void check_layout(const Array& array, std::string_view name) {
  if (!array.strides.empty() && array.strides.size() != array.shape.size()) {
    fail(ErrorKind::Value, "{} has shape {} but strides {}", name, listed(array.shape),
         listed(array.strides));
  }
  double items = 1;
  double reach = 0;
  for (std::size_t mode = 0; mode < array.shape.size(); ++mode) {
    if (array.shape[mode] < 0) {
      fail(ErrorKind::Value, "{} has a negative size in its shape {}", name, listed(array.shape));
    }
    const auto size = static_cast<double>(array.shape[mode]);
    items *= std::max(size, 1.0);
    if (!array.strides.empty() && size > 1) {
      reach += size * std::abs(static_cast<double>(array.strides[mode]));
    }
  }
  if (std::max(items, reach) > kLongestReach) {
    fail(ErrorKind::Value, "{} of shape {} spans more than any memory", name, listed(array.shape));
  }
}

Operand examine(const Array& array, std::string_view name, int device) {
  if (array.device != device) {
    fail(ErrorKind::Value, "{} is on GPU {} but the result is on GPU {}; move one of them", name,
         array.device, device);
  }
  check_layout(array, name);
  Operand operand{array};
  if (array.strides.empty()) {
    operand.strides.resize(array.shape.size());
    std::exclusive_scan(array.shape.rbegin(), array.shape.rend(), operand.strides.rbegin(),
                        std::int64_t{1}, std::multiplies());
  }
  if (std::ranges::count(array.shape, 0) > 0) {
    return operand;
  }
  const auto bytes = static_cast<std::int64_t>(size_of(array.dtype));
  operand.begin = reinterpret_cast<std::uintptr_t>(array.data);
  if (operand.begin == 0 || operand.begin % bytes != 0) {
    fail(ErrorKind::Value, "{} is null, or is not aligned to its {}-byte items", name, bytes);
  }
  operand.end = operand.begin + bytes;
  for (std::size_t mode = 0; mode < array.shape.size(); ++mode) {
    const std::int64_t reach = (array.shape[mode] - 1) * operand.strides[mode] * bytes;
    (reach < 0 ? operand.begin : operand.end) += reach;
  }
  return operand;
}

bool overlap(const Operand& a, const Operand& b) {
  return a.begin < b.end && b.begin < a.end;
}

Operand examine_vector(const Array& array, std::string_view name, int device) {
  if (array.shape.size() != 1) {
    fail(ErrorKind::Value, "{} must be a vector, but has shape {}", name, listed(array.shape));
  }
  Operand vector = examine(array, name, device);
  if (vector.shape[0] > 1 && vector.strides[0] != 1) {
    fail(ErrorKind::Value, "{} has stride {}; make it contiguous", name, vector.strides[0]);
  }
  return vector;
}

Operand examine_stack(const Array& array, std::string_view name, int device) {
  if (array.shape.size() != 2 && array.shape.size() != 3) {
    fail(ErrorKind::Value, "{} must be a matrix or a stack of them, but has shape {}", name,
         listed(array.shape));
  }
  Operand stack = examine(array, name, device);
  if (stack.shape.size() == 2) {
    stack.shape.insert(stack.shape.begin(), 1);
    stack.strides.insert(stack.strides.begin(), 0);
  }
  return stack;
}

/// Whether two entries of a matrix have one address.
bool repeats_entries(const Operand& stack) {
  const std::int64_t rows = stack.shape[1];
  const std::int64_t columns = stack.shape[2];
  if (rows <= 1 || columns <= 1) {
    return rows * columns > 1 && stack.strides[rows > 1 ? 1 : 2] == 0;
  }
  const std::int64_t down = std::abs(stack.strides[1]);
  const std::int64_t across = std::abs(stack.strides[2]);
  const std::int64_t common = std::gcd(down, across);
  return common == 0 || (across / common < rows && down / common < columns);
}

template <class T>
Matrices<T> matrices_of(const Operand& stack) {
  return {static_cast<T*>(stack.data), stack.strides[0], stack.strides[1], stack.strides[2]};
}

}  // namespace

ScanJob check_scan(const Array& x, const Array& out) {
  if ((x.dtype != DType::Float32 && x.dtype != DType::Int32) || out.dtype != x.dtype) {
    fail(ErrorKind::Type,
         "cuda.cumsum: x and out must be both float32 or both int32, but are {} and {}",
         name_of(x.dtype), name_of(out.dtype));
  }
  const Operand from = examine_vector(x, "cuda.cumsum: x", out.device);
  const Operand to = examine_vector(out, "cuda.cumsum: out", out.device);
  if (x.shape != out.shape) {
    fail(ErrorKind::Value, "cuda.cumsum: x has {} items but out has {}", x.shape[0], out.shape[0]);
  }
  if (x.data != out.data && overlap(from, to)) {
    fail(ErrorKind::Value, "cuda.cumsum: out overlaps x; it must be x itself, or apart from it");
  }
  return {x.data, out.data, x.shape[0], x.dtype == DType::Int32};
}

ProductJob check_product(const Array& as, const Array& bs, const Array& c, float alpha,
                         float beta) {
  if (!is_half(as.dtype) || bs.dtype != as.dtype) {
    fail(ErrorKind::Type,
         "cuda.brgemm: As and Bs must be both float16 or both bfloat16, but are {} and {}",
         name_of(as.dtype), name_of(bs.dtype));
  }
  if (c.dtype != DType::Float32) {
    fail(ErrorKind::Type, "cuda.brgemm: C must be float32, but is {}", name_of(c.dtype));
  }
  const Operand left = examine_stack(as, "cuda.brgemm: As", c.device);
  const Operand right = examine_stack(bs, "cuda.brgemm: Bs", c.device);
  const std::int64_t count = left.shape[0];
  const std::int64_t m = left.shape[1];
  const std::int64_t k = left.shape[2];
  const std::int64_t n = right.shape[2];
  if (right.shape != std::vector{count, k, n} || c.shape != std::vector{m, n}) {
    fail(ErrorKind::Value,
         "cuda.brgemm: the shapes must be (N, m, k), (N, k, n) and (m, n), but are {}, {} and {}",
         listed(as.shape), listed(bs.shape), listed(c.shape));
  }
  const Operand result = examine_stack(c, "cuda.brgemm: C", c.device);
  if (repeats_entries(result)) {
    fail(ErrorKind::Value, "cuda.brgemm: with strides {}, entries of C share memory",
         listed(c.strides));
  }
  if (overlap(result, left) || overlap(result, right)) {
    fail(ErrorKind::Value, "cuda.brgemm: C overlaps As or Bs; give it memory of its own");
  }
  return {.as = matrices_of<const std::uint16_t>(left),
          .bs = matrices_of<const std::uint16_t>(right),
          .c = matrices_of<float>(result),
          .count = k == 0 ? 0 : count,
          .m = m,
          .n = n,
          .k = k,
          .alpha = alpha,
          .beta = beta,
          .is_bfloat16 = as.dtype == DType::BFloat16};
}

}  // namespace fibril::cuda
