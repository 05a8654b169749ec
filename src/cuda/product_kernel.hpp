#pragma once

// Batch-reduce GEMM: a tile of C stays in a block's registers through the whole batch.

#include <cmath>

#include "cuda/panel.hpp"

namespace fibril::cuda {

/// A larger tile loads less for each product, and leaves fewer blocks to fill the GPU.
inline constexpr int kSmallTile = 64;
inline constexpr int kLargeTile = 128;

/// Tensor cores truncate as they add, so a sum drifts. After this many products it is carried in
/// float64, which keeps it within 1e-4 at any depth.
inline constexpr std::int64_t kProductsPerBlock = 1024;

inline bool is_deep(const ProductJob& job) {
  return job.k > 0 && job.count > kProductsPerBlock / job.k;
}

/// `Half` is `Float16` or `BFloat16`. Only a kernel that `IsDeep` carries its sums.
template <class Half, int Tile, bool IsDeep>
struct ProductKernel {
  static constexpr int kWarpRows = Tile / 2;
  static constexpr int kWarpColumns = 32;
  static constexpr int kThreads = 2 * (Tile / kWarpColumns) * kLanes;
  /// How much of k is staged between barriers.
  static constexpr int kDepth = 32;

  using Left = Panel<Tile, kDepth, kThreads>;
  using Right = Panel<kDepth, Tile, kThreads>;

  /// Two of each, so that a step needs one barrier.
  struct Shared {
    std::array<Left, 2> left;
    std::array<Right, 2> right;
  };

  static constexpr std::int64_t blocks_for(const ProductJob& job) {
    return pieces_of(job.m, Tile) * pieces_of(job.n, Tile);
  }

  template <class Thread>
  static FIBRIL_DEVICE void run(Thread& thread, Shared& shared, const ProductJob& job) {
    const std::int64_t row = thread.block() / pieces_of(job.n, Tile) * Tile;
    const std::int64_t column = thread.block() % pieces_of(job.n, Tile) * Tile;
    const int warp_row = thread.index() / kLanes % 2 * kWarpRows;
    const int warp_column = thread.index() / kLanes / 2 * kWarpColumns;

    Sums sums{};
    Carried carried;
    std::int64_t steps = 0;
    int staged = -1;
    for (std::int64_t batch = 0; batch < job.count; ++batch) {
      for (std::int64_t depth = 0; depth < job.k; depth += kDepth) {
        // These loads are in flight while the previous panels are multiplied.
        const auto left = Left::fetch(thread, job.as, {batch, row, depth, job.m, job.k});
        const auto right = Right::fetch(thread, job.bs, {batch, depth, column, job.k, job.n});
        multiply(thread, shared, staged, warp_row, warp_column, sums);
        const auto done = steps++;
        if (IsDeep && done % kStepsPerBlock == 0 && done > 0) {
          carry(sums, carried, steps > kStepsPerBlock + 1, false);
        }
        staged = staged == 0 ? 1 : 0;
        shared.left[staged].put(thread, left);
        shared.right[staged].put(thread, right);
        thread.barrier();
      }
    }
    multiply(thread, shared, staged, warp_row, warp_column, sums);
    if (IsDeep && steps > kStepsPerBlock) {
      carry(sums, carried, true, true);
    }
    store(job, lane_of(thread), row + warp_row, column + warp_column, sums);
  }

 private:
  static constexpr int kDown = kWarpRows / 16;
  static constexpr int kAcross = kWarpColumns / 8;
  using Sums = std::array<std::array<Quad<float>, kAcross>, kDown>;

  static constexpr std::int64_t kStepsPerBlock = kProductsPerBlock / kDepth;
  /// Volatile, so that it takes no registers.
  using Carried = std::array<volatile double, IsDeep ? kDown * kAcross * 4 : 1>;

  /// Moves the sums into `carried`, or after the last block their totals back.
  static FIBRIL_DEVICE void carry(Sums& sums, Carried& carried, bool has_earlier, bool is_last) {
    FIBRIL_UNROLL
    for (int at = 0; at < static_cast<int>(std::tuple_size_v<Carried>); ++at) {
      float& sum = sums[at / 4 / kAcross][at / 4 % kAcross][at % 4];
      const double total = (has_earlier ? carried[at] : 0) + sum;
      if (!is_last) {
        carried[at] = total;
      }
      sum = is_last ? static_cast<float>(total) : 0;
    }
  }

  /// `staged` is negative until there are panels.
  template <class Thread>
  static FIBRIL_DEVICE void multiply(Thread& thread, const Shared& shared, int staged, int row,
                                     int column, Sums& sums) {
    if (staged < 0) {
      return;
    }
    FIBRIL_UNROLL
    for (int depth = 0; depth < kDepth; depth += 16) {
      std::array<Registers<2>, kAcross> bs;
      FIBRIL_UNROLL
      for (int across = 0; across < kAcross; across += 2) {
        const Registers<4> two =
            shared.right[staged].template fragment<true>(thread, depth, column + 8 * across);
        bs[across] = {two[0], two[1]};
        bs[across + 1] = {two[2], two[3]};
      }
      FIBRIL_UNROLL
      for (int down = 0; down < kDown; ++down) {
        const Registers<4> a =
            shared.left[staged].template fragment<false>(thread, row + 16 * down, depth);
        FIBRIL_UNROLL
        for (int across = 0; across < kAcross; ++across) {
          sums[down][across] = thread.mma(Half{}, a, bs[across], sums[down][across]);
        }
      }
    }
  }

  static FIBRIL_DEVICE void store(const ProductJob& job, int lane, std::int64_t row,
                                  std::int64_t column, const Sums& sums) {
    FIBRIL_UNROLL
    for (int down = 0; down < kDown; ++down) {
      FIBRIL_UNROLL
      for (int across = 0; across < kAcross; ++across) {
        FIBRIL_UNROLL
        for (int place = 0; place < 4; ++place) {
          update(job, row + 16 * down + 8 * (place / 2) + lane / 4,
                 column + 8 * across + 2 * (lane % 4) + place % 2, sums[down][across][place]);
        }
      }
    }
  }

  static FIBRIL_DEVICE void update(const ProductJob& job, std::int64_t row, std::int64_t column,
                                   float sum) {
    if (row < job.m && column < job.n) {
      float& entry = job.c.data[row * job.c.row_stride + column * job.c.column_stride];
      entry = job.beta == 0 ? job.alpha * sum : fmaf(job.beta, entry, job.alpha * sum);
    }
  }
};

}  // namespace fibril::cuda
