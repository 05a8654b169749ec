#pragma once

// A piece of a matrix on its way from global memory to shared memory.

#include "cuda/jobs.hpp"
#include "cuda/warp.hpp"

namespace fibril::cuda {

/// Whether the rows of these matrices are whole aligned vectors.
inline bool has_aligned_rows(const Matrices<const std::uint16_t>& matrices, std::int64_t columns) {
  const auto bytes =
      static_cast<std::uintptr_t>(matrices.batch_stride | matrices.row_stride | columns) * 2;
  return matrices.column_stride == 1 &&
         (bytes | reinterpret_cast<std::uintptr_t>(matrices.data)) % kVectorBytes == 0;
}

template <int Rows, int Columns, int Threads>
struct Panel {
  static constexpr int kVectorItems = kVectorBytes / sizeof(std::uint16_t);
  static constexpr int kRowVectors = Columns / kVectorItems;
  /// An odd number of vectors, so that the 8 rows of an `ldmatrix` fall in different banks.
  static constexpr int kPitch = Columns + kVectorItems;

  static constexpr int kRowsAtOnce = Threads / kRowVectors;

  alignas(kVectorBytes) std::array<std::uint16_t, static_cast<std::size_t>(Rows) * kPitch> items;

  /// The place of a thread's first vector, from a panel's corner.
  static FIBRIL_DEVICE std::int64_t own_offset(int thread,
                                               const Matrices<const std::uint16_t>& from) {
    return thread / kRowVectors * from.row_stride +
           thread % kRowVectors * kVectorItems * from.column_stride;
  }

  /// Takes `rows` x `columns` items, where the thread's own start at `first`, and zeros for the
  /// rest. Aligned rows arrive when their copies are awaited, and others at once.
  template <bool IsAligned, class Thread>
  FIBRIL_DEVICE void fetch(Thread& thread, const Matrices<const std::uint16_t>& from,
                           const std::uint16_t* first, int rows, int columns) {
    const int row = thread.index() / kRowVectors;
    const int column = thread.index() % kRowVectors * kVectorItems;
    const int own_rows = column < columns ? rows - row : 0;
    FIBRIL_UNROLL
    for (int down = 0; down < Rows; down += kRowsAtOnce) {
      const std::uint16_t* source = first + down * from.row_stride;
      std::uint16_t* target = &items[(row + down) * kPitch + column];
      if constexpr (IsAligned) {
        thread.start_copy(target, source, down < own_rows);
      } else {
        thread.store_vector(target, reinterpret<Vector<std::uint16_t>>(
                                        read(thread, source, from.column_stride,
                                             down < own_rows ? columns - column : 0)));
      }
    }
  }

  /// 16 x 16 items: one A operand or, transposed, two B operands.
  template <bool Transposed, class Thread>
  FIBRIL_DEVICE Registers<4> fragment(Thread& thread, int row, int column) const {
    const int lane = lane_of(thread);
    return thread.template load_matrices<Transposed>(
        &items[(row + lane % 16) * kPitch + column + lane / 16 * kVectorItems]);
  }

 private:
  template <class Thread>
  static FIBRIL_DEVICE Registers<4> read(Thread& thread, const std::uint16_t* first,
                                         std::int64_t stride, int available) {
    if (stride == 1 && available >= kVectorItems && is_vector_aligned(first)) {
      return reinterpret<Registers<4>>(thread.load_vector(first));
    }
    Registers<4> pairs{};
    FIBRIL_UNROLL
    for (int place = 0; place < kVectorItems; ++place) {
      if (place < available) {
        pairs[place / 2] |= std::uint32_t{first[place * stride]} << 16 * (place % 2);
      }
    }
    return pairs;
  }
};

}  // namespace fibril::cuda
