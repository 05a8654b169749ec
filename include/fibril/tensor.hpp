#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fibril/buffer.hpp"
#include "fibril/dtype.hpp"
#include "fibril/format.hpp"
#include "fibril/scalar.hpp"

namespace fibril {

using Shape = std::vector<std::int64_t>;

/// The most modes that a tensor may have, as in NumPy.
inline constexpr int kMaxRank = 64;

/// Positions or coordinates: int32 or int64, or uint16 in a repacked constant.
struct IndexArray {
  Buffer buffer;
  DType dtype = DType::Int32;

  [[nodiscard]] std::int64_t size() const {
    return static_cast<std::int64_t>(buffer.bytes() / size_of(dtype));
  }
  [[nodiscard]] std::int64_t operator[](std::int64_t at) const {
    if (dtype == DType::Int32) {
      return buffer.as<std::int32_t>().data()[at];
    }
    if (dtype == DType::Int64) {
      return buffer.as<std::int64_t>().data()[at];
    }
    return buffer.as<std::uint16_t>().data()[at];
  }
};

/// The storage of one level. The fiber under parent position p of a compressed level holds
/// positions `bounds[p]` to `bounds[p + 1]`; under a compressed level it is never empty.
struct Level {
  std::int64_t extent = 0;     ///< coordinates lie in [0, extent)
  std::int64_t positions = 0;  ///< stored coordinates, over all fibers
  IndexArray bounds;
  IndexArray coordinates;
};

/// Where a tensor has entries. Immutable, so tensors with the same entries may share one.
struct Pattern {
  Shape shape;
  Format format;
  std::vector<Level> levels;  ///< empty for a dense tensor
  Shape strides;              ///< of a dense tensor, per mode, in items
  bool borrowed = false;      ///< the index arrays are a caller's, who may change them later
  /// Of a COO tensor: the same entries in compressed levels, which is how kernels read them.
  std::shared_ptr<const Pattern> compressed;
  bool is_unchecked = false;  ///< see `CompressedArrays::is_for_one_call`
};

/// A list of entries in any order, perhaps with duplicates.
struct Entries {
  Shape shape;
  std::int64_t count = 0;
  std::vector<IndexArray> coordinates;  ///< one array of `count` per mode
  DType dtype = DType::Float64;
  Buffer values;
};

/// A matrix in the three arrays of CSR, CSC or BSR.
struct CompressedArrays {
  Shape shape;
  bool by_columns = false;
  IndexArray bounds;
  IndexArray coordinates;
  DType dtype = DType::Float64;
  Buffer values;
  Shape block;  ///< of BSR: a block's rows and columns, which divide the shape
  /// Whether the tensor will only be an operand of `Kernel::run`. That then checks its coordinates,
  /// if it can in the loop that reads them.
  bool is_for_one_call = false;
};

/// A fibertree of values. Copies share their storage.
class FIBRIL_API Tensor {
 public:
  /// Takes the parts as they are: `pattern` must be valid, and `fill` have the values' type.
  Tensor(std::shared_ptr<const Pattern> pattern, Buffer values, const Scalar& fill);

  /// A dense tensor over existing memory, whose first item is at `values.data()`. Strides count
  /// items, and default to row-major.
  static Tensor view(DType dtype, Shape shape, Buffer values, Shape strides = {});

  /// A new row-major tensor whose values are not yet set.
  static Tensor uninitialized(DType dtype, Shape shape);

  static Tensor full(Shape shape, const Scalar& value);

  /// A row-major copy of `values`.
  template <class T>
  static Tensor dense(Shape shape, const std::vector<T>& values) {
    return view(dtype_of<T>(), std::move(shape),
                Buffer::copy_of(values.data(), values.size() * sizeof(T)));
  }

  /// A weak scalar: like a literal, it takes the type of what it is combined with.
  static Tensor number(const Scalar& value);

  /// Checks and sorts `entries`. Duplicates are summed if the fill is 0, and else refused: see
  /// `combine_entries`. Without a format, every level is compressed but the first, which is dense
  /// unless it would be mostly empty.
  static Tensor from_entries(const Entries& entries,
                             const std::optional<Format>& format = std::nullopt,
                             const Scalar& fill = 0);

  /// Checks the arrays in one pass. Sorted arrays without duplicates are used in place; others
  /// are put right in a copy.
  static Tensor from_compressed(const CompressedArrays& arrays);

  [[nodiscard]] const Shape& shape() const { return pattern_->shape; }
  [[nodiscard]] int rank() const { return static_cast<int>(shape().size()); }
  [[nodiscard]] DType dtype() const { return fill_.dtype(); }
  [[nodiscard]] const Format& format() const { return pattern_->format; }
  [[nodiscard]] bool is_dense() const { return pattern_->levels.empty(); }
  [[nodiscard]] bool is_weak() const { return weak_; }
  /// The value of every entry that is not stored, and of reads outside the tensor.
  [[nodiscard]] const Scalar& fill() const { return fill_; }
  /// The number of stored entries.
  [[nodiscard]] std::int64_t nnz() const;
  [[nodiscard]] const std::shared_ptr<const Pattern>& pattern() const { return pattern_; }
  [[nodiscard]] const Buffer& values() const { return values_; }

  /// The entry at `coordinates`, stored or not.
  [[nodiscard]] Scalar at(std::span<const std::int64_t> coordinates) const;
  /// The value of a tensor with one entry.
  [[nodiscard]] Scalar item() const;

  /// Stored zeros of a compressed last level stay; those of a dense one go, if the format can.
  [[nodiscard]] Tensor as_format(const Format& format) const;
  [[nodiscard]] Tensor as_format(std::string_view format) const;
  [[nodiscard]] Tensor as_type(DType dtype) const;
  [[nodiscard]] Tensor with_fill(const Scalar& fill) const;
  /// Row-major and contiguous; a tensor that already is comes back as it is.
  [[nodiscard]] Tensor to_dense() const;
  /// The stored entries, in storage order.
  [[nodiscard]] Entries to_entries() const;
  /// Without the stored entries that equal the fill.
  [[nodiscard]] Tensor prune() const;
  /// The same values, over index arrays that no caller can change.
  [[nodiscard]] Tensor with_own_pattern() const;
  /// A copy that shares nothing that can change.
  [[nodiscard]] Tensor clone() const;

 private:
  std::shared_ptr<const Pattern> pattern_;
  Buffer values_;
  Scalar fill_;
  bool weak_ = false;
};

/// A shape as messages show it: `3 x 4`, or `scalar`.
FIBRIL_API std::string describe_shape(std::span<const std::int64_t> shape);

/// Seeded values, uniform in [0, 1), or 1 to 9 for integers. With a density, a sparse tensor
/// that stores that share of its entries.
FIBRIL_API Tensor random_tensor(const Shape& shape, DType dtype, std::uint64_t seed,
                                std::optional<double> density = std::nullopt);

}  // namespace fibril
