#include "io/binary/float8.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "io/text/lines.hpp"

namespace fibril::io {
namespace {

/// The side of the only blocks that models cut short at the edge. The file does not state it.
constexpr std::int64_t kUsualBlockSide = 128;

/// Four bits of exponent and three of fraction, with no infinity and one NaN of each sign.
Scalar decode_e4m3(int bits) {
  const int exponent = bits >> 3 & 15;
  const int significand = (bits & 7) + (exponent == 0 ? 0 : 8);
  const double size =
      (bits & 127) == 127 ? NAN : std::ldexp(significand, std::max(exponent, 1) - 10);
  return Scalar(bits < 128 ? size : -size).cast(DType::Float16);
}

template <class Item, class Decode>
Tensor decode_bytes(std::string_view bytes, const Shape& shape, DType dtype, const Decode& decode) {
  std::array<Item, 256> table{};
  for (int bits = 0; bits < std::ssize(table); ++bits) {
    decode(bits, table[bits]);
  }
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  std::ranges::transform(bytes, tensor.values().as<Item>().data(),
                         [&](unsigned char bits) { return table[bits]; });
  return tensor;
}

/// The length along each mode of the blocks that share a factor, if `grid` of them cover `shape`.
std::optional<Shape> block_sides(const Shape& shape, const Shape& grid) {
  Shape sides;
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    if (ceil_divide(shape[mode], kUsualBlockSide) == grid[mode]) {
      sides.push_back(kUsualBlockSide);
    } else if (grid[mode] > 0 && shape[mode] % grid[mode] == 0) {
      sides.push_back(shape[mode] / grid[mode]);
    } else {
      return std::nullopt;
    }
  }
  return sides;
}

/// The place among the factors of the first one for row `row`, which counts over all modes but
/// the last.
std::int64_t first_factor(std::int64_t row, const Shape& shape, const Shape& grid,
                          const Shape& sides) {
  std::int64_t place = 0;
  std::int64_t stride = grid.back();
  for (std::size_t mode = shape.size() - 1; mode-- > 0; row /= shape[mode]) {
    place += row % shape[mode] / sides[mode] * stride;
    stride *= grid[mode];
  }
  return place;
}

}  // namespace

bool is_float8(std::string_view type) {
  return type == "F8_E4M3" || type == "F8_E5M2" || type == "F8_E8M0";
}

Tensor widen_float8(std::string_view bytes, const Shape& shape, std::string_view type) {
  if (type == "F8_E8M0") {
    return decode_bytes<float>(bytes, shape, DType::Float32, [](int bits, float& item) {
      item = bits == 255 ? NAN : std::ldexp(1.0F, bits - 127);
    });
  }
  return decode_bytes<std::uint16_t>(bytes, shape, DType::Float16,
                                     [type](int bits, std::uint16_t& item) {
                                       // E5M2 is the upper byte of a float16.
                                       item = static_cast<std::uint16_t>(bits << 8);
                                       if (type == "F8_E4M3") {
                                         decode_e4m3(bits).store(&item);
                                       }
                                     });
}

Tensor apply_scale(const Tensor& values, const Tensor& scale, std::string_view scale_name) {
  const Shape shape = values.rank() == 0 ? Shape{1} : values.shape();
  Shape grid = scale.shape();
  // Fewer modes are the leading ones, whole: a factor for each row, or for each expert's matrix.
  const bool is_placed =
      scale.nnz() == 1 || grid.size() == shape.size() ||
      (grid.size() < shape.size() && std::equal(grid.begin(), grid.end(), shape.begin()));
  grid.resize(shape.size(), 1);
  const std::optional<Shape> sides = is_placed ? block_sides(shape, grid) : std::nullopt;
  if (!sides || !is_float(scale.dtype())) {
    fail(ErrorKind::Value,
         "the scale {} is {} of {}, which is no float for each row or block of {}; convert the "
         "model with the library that quantized it",
         quote(scale_name), describe_shape(scale.shape()), name_of(scale.dtype()),
         describe_shape(values.shape()));
  }
  Tensor result = values.as_type(DType::Float32);
  const Tensor factors = scale.as_type(DType::Float32);
  const std::int64_t width = shape.back();
  for (std::int64_t row = 0; row * width < result.nnz(); ++row) {
    float* const items = result.values().as<float>().data() + row * width;
    const float* factor =
        factors.values().as<float>().data() + first_factor(row, shape, grid, *sides);
    for (std::int64_t begin = 0; begin < width; begin += sides->back(), ++factor) {
      std::for_each(items + begin, items + std::min(begin + sides->back(), width),
                    [own = *factor](float& item) { item *= own; });
    }
  }
  return result;
}

}  // namespace fibril::io
