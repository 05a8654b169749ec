#include "brgemm/description.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "brgemm/method.hpp"

namespace fibril::brgemm {
namespace {

static_assert(FIBRIL_COMPLEX128 + 1 == kDTypes.size() &&
              FIBRIL_BFLOAT16 == static_cast<int>(DType::BFloat16));

/// Keeps every offset in bytes far from overflowing.
constexpr std::int64_t kMostItems = std::int64_t{1} << 56;

/// A C caller can put any number in an enumeration.
template <class Enumeration>
void check_choice(const Enumeration& value, Enumeration last, std::string_view name) {
  if (const auto number = std::bit_cast<unsigned>(value); number > last) {
    fail(ErrorKind::Value, "brgemm: {} is {}, which is not one of its constants", name, number);
  }
}

std::int64_t leading_dimension(std::int64_t given, std::int64_t rows, std::int64_t columns,
                               std::string_view name) {
  if (given != 0 && given < columns) {
    fail(ErrorKind::Value, "brgemm: {} is {}, less than the {} items of a stored row", name, given,
         columns);
  }
  const std::int64_t leading = given == 0 ? columns : given;
  if (saturating_multiply(rows, leading) > kMostItems) {
    fail(ErrorKind::Value, "brgemm: {} rows with {} = {} are more than memory can hold", rows, name,
         leading);
  }
  return leading;
}

void check_types(const Description& description) {
  check_choice(description.a_type, FIBRIL_COMPLEX128, "a_type");
  check_choice(description.b_type, FIBRIL_COMPLEX128, "b_type");
  check_choice(description.c_type, FIBRIL_COMPLEX128, "c_type");
  const DType sum = require_sum_type(from_c(description.a_type), from_c(description.b_type));
  const DType c = from_c(description.c_type);
  const bool is_small_integer = c == DType::Int32 || c == DType::Int8 || c == DType::UInt8;
  if (!is_float(c) && (sum != DType::Int32 || !is_small_integer)) {
    fail(ErrorKind::Type,
         "brgemm: C is {}, which cannot take sums in {}; use {} or a floating-point type",
         name_of(c), name_of(sum), name_of(sum));
  }
  if (c == DType::Int32 && description.activation > FIBRIL_RELU) {
    fail(ErrorKind::Type, "brgemm: the only activation for an int32 C is relu");
  }
}

}  // namespace

DType require_sum_type(DType a, DType b) {
  const std::optional<DType> sum = sum_type(a, b);
  if (!sum) {
    fail(ErrorKind::Type,
         "brgemm: cannot multiply {} by {}; both must be floating-point, or both 8-bit integers",
         name_of(a), name_of(b));
  }
  return *sum;
}

DType epilogue_type(const Description& description) {
  const DType c = from_c(description.c_type);
  const DType sum = require_sum_type(from_c(description.a_type), from_c(description.b_type));
  if (c == DType::Int32 || c == DType::Float64) {
    return c;
  }
  return sum == DType::Int32 ? DType::Float32 : sum;
}

void check_factors(double alpha, double beta, DType dtype) {
  for (const double factor : {alpha, beta}) {
    if (dtype == DType::Int32 && (factor != std::floor(factor) || std::fabs(factor) > kMaxInt32)) {
      fail(ErrorKind::Value,
           "brgemm: an int32 C needs whole alpha and beta, not {}; give it a floating-point C",
           factor);
    }
  }
}

Description checked(Description description) {
  if (description.size != sizeof(Description)) {
    fail(ErrorKind::Value,
         "brgemm: the description's size is {}; start from fibril_brgemm_describe",
         description.size);
  }
  const std::int64_t m = description.m;
  const std::int64_t n = description.n;
  const std::int64_t k = description.k;
  if (std::min({m, n, k}) < 0) {
    fail(ErrorKind::Value, "brgemm: m, n and k are {}, {} and {}; none may be negative", m, n, k);
  }
  check_choice(description.batch, FIBRIL_BATCH_ADDRESS, "batch");
  check_choice(description.activation, FIBRIL_GELU, "activation");
  check_types(description);
  if (!description.factors_at_call) {
    check_factors(description.alpha, description.beta, epilogue_type(description));
  }
  description.lda = description.transpose_a ? leading_dimension(description.lda, k, m, "lda")
                                            : leading_dimension(description.lda, m, k, "lda");
  description.ldb = description.transpose_b ? leading_dimension(description.ldb, n, k, "ldb")
                                            : leading_dimension(description.ldb, k, n, "ldb");
  description.ldc = leading_dimension(description.ldc, m, n, "ldc");
  if (description.stride_a == FIBRIL_NEXT_BLOCK) {
    description.stride_a = (description.transpose_a ? k : m) * description.lda;
  }
  if (description.stride_b == FIBRIL_NEXT_BLOCK) {
    description.stride_b = (description.transpose_b ? n : k) * description.ldb;
  }
  return description;
}

}  // namespace fibril::brgemm
