#include <cmath>
#include <random>

#include "tensor/arrays.hpp"
#include "tensor/dense.hpp"
#include "tensor/entries.hpp"

namespace fibril {
namespace {

/// The engine's output is fixed by the C++ standard, which that of its distributions is not.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : engine_(seed) {}

  /// Uniform over the multiples of 2^-bits in [0, 1).
  double fraction(int bits = 53) {
    return static_cast<double>(engine_() >> (64 - bits)) /
           static_cast<double>(std::uint64_t{1} << bits);
  }

  std::int64_t below(std::int64_t limit) {
    return static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(limit));
  }

  Buffer values(std::int64_t count, DType dtype) {
    Buffer buffer = Buffer::allocate(count, size_of(dtype));
    for (std::int64_t at = 0; at < count; ++at) {
      value(dtype).store(buffer.data() + at * size_of(dtype));
    }
    return buffer;
  }

 private:
  Scalar value(DType dtype) {
    if (!is_inexact(dtype)) {
      return Scalar(1 + below(9)).cast(dtype);
    }
    // No more bits than the type holds, so that nothing rounds up to 1.
    const std::size_t bytes = size_of(real_part_of(dtype));
    const int narrow_bits = bytes == 4 ? 24 : 8;
    const int bits = bytes == 8 ? 53 : narrow_bits;
    const double real = fraction(bits);
    return is_complex(dtype) ? Scalar(std::complex(real, fraction(bits))).cast(dtype)
                             : Scalar(real).cast(dtype);
  }

  std::mt19937_64 engine_;
};

/// Exactly `entries.count` distinct cells, by walking all `cells` of them.
void select_cells(Entries& entries, std::int64_t cells, Generator& generator) {
  std::int64_t chosen = 0;
  for (std::int64_t cell = 0; chosen < entries.count; ++cell) {
    if (generator.below(cells - cell) < entries.count - chosen) {
      std::int64_t rest = cell;
      for (std::size_t mode = entries.shape.size(); mode-- > 0; rest /= entries.shape[mode]) {
        entries.coordinates[mode].buffer.as<std::int64_t>()[chosen] = rest % entries.shape[mode];
      }
      ++chosen;
    }
  }
}

/// Exactly `entries.count` distinct cells, by drawing again for those that were drawn twice.
void draw_cells(Entries& entries, Generator& generator) {
  const Format format = default_sparse_format(entries.shape, entries.count);
  for (std::int64_t distinct = 0; distinct < entries.count;) {
    for (std::size_t mode = 0; mode < entries.shape.size(); ++mode) {
      for (std::int64_t& at :
           entries.coordinates[mode].buffer.as<std::int64_t>().subspan(distinct)) {
        at = generator.below(entries.shape[mode]);
      }
    }
    const Entries kept = unpack(pack(entries, format, false));
    distinct = kept.count;
    for (std::size_t mode = 0; mode < entries.shape.size(); ++mode) {
      for (std::int64_t at = 0; at < distinct; ++at) {
        entries.coordinates[mode].buffer.as<std::int64_t>()[at] = kept.coordinates[mode][at];
      }
    }
  }
}

}  // namespace

Tensor random_tensor(const Shape& shape, DType dtype, std::uint64_t seed,
                     std::optional<double> density) {
  check_shape(shape);
  Generator generator(seed);
  if (!density) {
    return Tensor::view(dtype, shape, generator.values(saturating_product(shape), dtype));
  }
  if (std::isnan(*density) || *density < 0 || *density > 1) {
    fail(ErrorKind::Value, "a density must be from 0 to 1, not {}", *density);
  }
  double expected = *density;
  for (const std::int64_t extent : shape) {
    expected *= static_cast<double>(extent);
  }
  const std::int64_t count = Scalar(std::round(expected)).as_integer();
  Entries entries{shape, count, {}, DType::Bool, Buffer::zeroed(count, 1)};
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    entries.coordinates.push_back(allocate_indices(count, DType::Int64));
  }
  constexpr double kWalkDensity = 0.02;  // above it, a walk is faster than repeated sorts
  if (*density >= kWalkDensity) {
    select_cells(entries, saturating_product(shape), generator);
  } else {
    draw_cells(entries, generator);
  }
  entries.dtype = dtype;
  entries.values = generator.values(count, dtype);
  return Tensor::from_entries(entries);
}

}  // namespace fibril
