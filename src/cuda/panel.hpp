#pragma once

// A piece of a matrix on its way from global memory, through registers, to shared memory.

#include "cuda/jobs.hpp"
#include "cuda/warp.hpp"

namespace fibril::cuda {

/// Where a panel starts in a stack of matrices of `rows` x `columns`.
struct Corner {
  std::int64_t batch;
  std::int64_t row;
  std::int64_t column;
  std::int64_t rows;
  std::int64_t columns;
};

template <int Rows, int Columns, int Threads>
struct Panel {
  static constexpr int kVectorItems = kVectorBytes / sizeof(std::uint16_t);
  static constexpr int kRowVectors = Columns / kVectorItems;
  static constexpr int kThreadVectors = Rows * kRowVectors / Threads;
  /// An odd number of vectors, so that the 8 rows of an `ldmatrix` fall in different banks.
  static constexpr int kPitch = Columns + kVectorItems;

  /// A thread's share. Packed, since a 16-bit item would take a whole register.
  using Fetched = std::array<Registers<4>, kThreadVectors>;

  alignas(kVectorBytes) std::array<std::uint16_t, static_cast<std::size_t>(Rows) * kPitch> items;

  /// Outside the matrix it gives zeros, and reads nothing.
  template <class Thread>
  static FIBRIL_DEVICE Fetched fetch(Thread& thread, const Matrices<const std::uint16_t>& from,
                                     const Corner& corner) {
    Fetched fetched{};
    FIBRIL_UNROLL
    for (int at = 0; at < kThreadVectors; ++at) {
      const int vector = at * Threads + thread.index();
      const std::int64_t row = corner.row + vector / kRowVectors;
      const std::int64_t column = corner.column + vector % kRowVectors * kVectorItems;
      if (row < corner.rows && column < corner.columns) {
        const std::int64_t offset =
            corner.batch * from.batch_stride + row * from.row_stride + column * from.column_stride;
        fetched[at] = read(thread, from.data + offset, from.column_stride, corner.columns - column);
      }
    }
    return fetched;
  }

  template <class Thread>
  FIBRIL_DEVICE void put(Thread& thread, const Fetched& fetched) {
    FIBRIL_UNROLL
    for (int at = 0; at < kThreadVectors; ++at) {
      const int vector = at * Threads + thread.index();
      thread.store_vector(
          &items[vector / kRowVectors * kPitch + vector % kRowVectors * kVectorItems],
          reinterpret<Vector<std::uint16_t>>(fetched[at]));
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
                                         std::int64_t stride, std::int64_t available) {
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
