#include "io/value_range.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/text/lines.hpp"
#include "io/text/numbers.hpp"
#include "tensor/arrays.hpp"

namespace fibril::io {
namespace {

/// Every integer of a smaller size is a float64.
constexpr double kExactIntegers = 0x1p53;

/// The type holds all its kind of numbers from 0 to below this.
double upper_bound_of(DType dtype) {
  if (is_integer(dtype)) {
    const int sign_bits = kind_of(dtype) == DTypeKind::Signed ? 1 : 0;
    return std::ldexp(1.0, 8 * static_cast<int>(size_of(dtype)) - sign_bits);
  }
  switch (real_part_of(dtype)) {
    case DType::Float16: return 0x1p15;
    case DType::BFloat16:
    case DType::Float32: return 0x1p127;
    default: return std::numeric_limits<double>::infinity();
  }
}

/// Whether `word` is written as an `Integer`, and `value` is not that one.
template <class Integer>
bool rounds(std::string_view word, const Scalar& value) {
  const char* const end = word.data() + word.size();
  Integer exact = 0;
  const auto [next, error] = std::from_chars(word.data(), end, exact);
  return error == std::errc{} && next == end &&
         !(value.fits(dtype_of<Integer>()) && value.cast(dtype_of<Integer>()).identical(exact));
}

/// The place of the first of `count` values that is out of `range`, or else `count`.
std::int64_t find_misfit(const Buffer& values, std::int64_t count, DType dtype,
                         const ValueRange& range) {
  std::int64_t found = count;
  const auto search = [&]<class Number>(Number) {
    if (dtype == dtype_of<Number>()) {
      const std::span<Number> numbers = values.as<Number>().first(count);
      found = std::ranges::find_if(numbers, [&](Number value) { return !range.holds(value); }) -
              numbers.begin();
    }
    return dtype == dtype_of<Number>();
  };
  const bool is_native =
      search(double{}) || search(float{}) || search(std::int64_t{}) || search(std::int32_t{}) ||
      search(std::int16_t{}) || search(std::int8_t{}) || search(std::uint64_t{}) ||
      search(std::uint32_t{}) || search(std::uint16_t{}) || search(std::uint8_t{});
  if (is_native) {
    return found;
  }
  if (is_complex(dtype)) {
    return find_misfit(values, 2 * count, real_part_of(dtype), range) / 2;
  }
  return find_misfit(cast_items(values, count, dtype, DType::Float32), count, DType::Float32,
                     range);
}

}  // namespace

DType parsed_dtype(std::optional<DType> wanted) {
  if (!wanted || !is_integer(*wanted)) {
    return DType::Float64;
  }
  return *wanted == DType::UInt64 ? DType::UInt64 : DType::Int64;
}

ValueRange::ValueRange(std::optional<DType> dtype)
    : dtype_(dtype),
      above_(dtype ? upper_bound_of(*dtype) : kExactIntegers),
      below_(dtype && kind_of(*dtype) == DTypeKind::Unsigned ? -1 : -above_),
      any_real_below_(dtype && is_integer(*dtype) ? 0 : above_) {}

bool ValueRange::holds_rare(const Scalar& value) const {
  return !dtype_ || dtype_ == DType::Bool || value.fits(*dtype_);
}

void ValueRange::check_rare(const Input& input, std::string_view word, const Scalar& value) const {
  if (!dtype_) {
    const std::string_view digits = without_plus(word);
    if (rounds<std::int64_t>(digits, value) || rounds<std::uint64_t>(digits, value)) {
      throw RoundedInteger(word.data());
    }
  } else if (!holds_rare(value)) {
    refuse_at(input, word.data(),
              fmt::format("{} does not fit in {}; give a dtype that holds it", quote(word),
                          name_of(*dtype_)));
  }
}

void check_values_fit(const Tensor& tensor, DType dtype) {
  if (dtype == DType::Bool || promote(tensor.dtype(), dtype) == dtype) {
    return;
  }
  if (!tensor.fill().fits(dtype)) {
    fail(ErrorKind::Value, "the fill {} does not fit in {}; give another dtype or fill",
         tensor.fill().to_string(), name_of(dtype));
  }
  const ValueRange range(dtype);
  if (find_misfit(tensor.values(), tensor.nnz(), tensor.dtype(), range) == tensor.nnz()) {
    return;
  }
  const Entries entries = tensor.to_entries();
  const std::int64_t at = find_misfit(entries.values, entries.count, entries.dtype, range);
  fail(ErrorKind::Value,
       "at ({}), counting from 0, {} does not fit in {}; give a dtype that holds it",
       join(entries.coordinates, ", ",
            [at](const IndexArray& mode) { return std::to_string(mode[at]); }),
       Scalar::load(entries.dtype, entries.values.data() + at * size_of(entries.dtype)).to_string(),
       name_of(dtype));
}

}  // namespace fibril::io
