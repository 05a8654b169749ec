#pragma once

// Batch-reduce GEMM: a tile of C stays in a block's registers through the whole batch.

#include <cmath>

#include "cuda/panel.hpp"

namespace fibril::cuda {

/// Tensor cores truncate as they add, so a sum drifts. After this many products it is added to a
/// total by the usual instructions, which round.
inline constexpr int kProductsPerBlock = 1024;
/// The totals of more blocks are float64, which keeps them within 1e-4 at any depth.
inline constexpr std::int64_t kBlocksInFloat32 = 256;

struct Tiling {
  int rows;  ///< of a block's tile
  int columns;
  int warp_rows;
  int warp_columns;
  int stages;  ///< pairs of panels in shared memory
  int resident_blocks;
};

/// `Half` is `Float16` or `BFloat16`.
template <class Half, Tiling Tile, bool IsAligned, class Total = float>
struct ProductKernel {
  static constexpr int kWarpsDown = Tile.rows / Tile.warp_rows;
  static constexpr int kThreads = kWarpsDown * (Tile.columns / Tile.warp_columns) * kLanes;
  static constexpr int kResidentBlocks = Tile.resident_blocks;
  /// Of a panel. Twice this is faster, and needs more shared memory than some GPUs have.
  static constexpr int kDepth = 32;

  using Left = Panel<Tile.rows, kDepth, kThreads>;
  using Right = Panel<kDepth, Tile.columns, kThreads>;
  struct Stage {
    Left left;
    Right right;
  };
  using Shared = std::array<Stage, Tile.stages>;

  static constexpr std::int64_t blocks_for(const ProductJob& job) {
    return pieces_of(job.m, Tile.rows) * pieces_of(job.n, Tile.columns);
  }

  template <class Thread>
  static FIBRIL_DEVICE void run(Thread& thread, Shared& shared, const ProductJob& job) {
    const std::int64_t row = thread.block() / pieces_of(job.n, Tile.columns) * Tile.rows;
    const std::int64_t column = thread.block() % pieces_of(job.n, Tile.columns) * Tile.columns;
    const int warp_row = thread.index() / kLanes % kWarpsDown * Tile.warp_rows;
    const int warp_column = thread.index() / kLanes / kWarpsDown * Tile.warp_columns;
    const std::int64_t steps = job.count * pieces_of(job.k, kDepth);

    // This has no branch, so that its instructions can go between the products.
    const int rows = up_to(job.m - row, Tile.rows);
    const int columns = up_to(job.n - column, Tile.columns);
    const std::uint16_t* a =
        job.as.data + row * job.as.row_stride + Left::own_offset(thread.index(), job.as);
    const std::uint16_t* b =
        job.bs.data + column * job.bs.column_stride + Right::own_offset(thread.index(), job.bs);
    const std::int64_t last = (pieces_of(job.k, kDepth) - 1) * kDepth;
    const std::int64_t next_a = job.as.batch_stride - last * job.as.column_stride;
    const std::int64_t next_b = job.bs.batch_stride - last * job.bs.row_stride;
    std::int64_t unfetched = steps;
    std::int64_t rest = job.k;  // of the current pair
    const auto fetch_next = [&](Stage& stage) {
      const bool is_last = rest <= kDepth;
      const int depth = unfetched-- > 0 ? up_to(rest, kDepth) : 0;
      stage.left.template fetch<IsAligned>(thread, job.as, a, rows, depth);
      stage.right.template fetch<IsAligned>(thread, job.bs, b, depth, columns);
      thread.close_copies();
      a += is_last ? next_a : kDepth * job.as.column_stride;
      b += is_last ? next_b : kDepth * job.bs.row_stride;
      rest = is_last ? job.k : rest - kDepth;
    };
    const auto read = [&](const Stage& stage, int first) {
      return read_fragments(thread, stage, first, warp_row, warp_column);
    };
    for (int stage = 0; stage + 1 < Tile.stages; ++stage) {
      fetch_next(shared[stage]);
    }
    thread.template await_copies<Tile.stages - 2>();
    thread.barrier();

    // Fragments are read one turn before they are multiplied, and panels some steps before.
    Sums sums{};
    Totals totals;
    Fragments next = read(shared[0], 0);
    int current = 0;
    for (std::int64_t done = 0; done < steps; done += kStepsPerBlock) {
      const int count = up_to(steps - done, kStepsPerBlock);
      for (int step = 0; step < count; ++step) {
        FIBRIL_UNROLL
        for (int first = 16; first <= kDepth; first += 16) {
          const Fragments own = next;
          if (first == kDepth) {
            current = current + 1 < Tile.stages ? current + 1 : 0;
            thread.template await_copies<Tile.stages - 2>();
            thread.barrier();
          }
          next = read(shared[current], first % kDepth);
          if (first == 16) {
            fetch_next(shared[current > 0 ? current - 1 : Tile.stages - 1]);
          }
          multiply(thread, own, sums);
        }
      }
      if (steps > kStepsPerBlock) {
        carry(sums, totals, done > 0, done + count == steps);
      }
    }
    thread.template await_copies<0>();
    store(job, lane_of(thread), row + warp_row, column + warp_column, sums);
  }

 private:
  static constexpr int kDown = Tile.warp_rows / 16;
  static constexpr int kAcross = Tile.warp_columns / 8;
  static constexpr int kStepsPerBlock = kProductsPerBlock / kDepth;
  using Sums = std::array<std::array<Quad<float>, kAcross>, kDown>;
  /// Volatile, so that they take no registers.
  using Totals = std::array<volatile Total, static_cast<std::size_t>(kDown) * kAcross * 4>;

  struct Fragments {
    std::array<Registers<4>, kDown> as;
    std::array<Registers<4>, kAcross / 2> bs;
  };

  static FIBRIL_DEVICE int up_to(std::int64_t count, int most) {
    return count < most ? static_cast<int>(count) : most;
  }

  /// Moves the sums into `totals`, or after the last block those back.
  static FIBRIL_DEVICE void carry(Sums& sums, Totals& totals, bool has_earlier, bool is_last) {
    FIBRIL_UNROLL
    for (int down = 0; down < kDown; ++down) {
      std::array<Total, static_cast<std::size_t>(kAcross) * 4> earlier{};
      FIBRIL_UNROLL
      for (int at = 0; at < kAcross * 4; ++at) {
        earlier[at] = has_earlier ? totals[down * kAcross * 4 + at] : 0;
      }
      FIBRIL_UNROLL
      for (int at = 0; at < kAcross * 4; ++at) {
        float& sum = sums[down][at / 4][at % 4];
        const Total total = earlier[at] + sum;
        if (!is_last) {
          totals[down * kAcross * 4 + at] = total;
        }
        sum = is_last ? static_cast<float>(total) : 0;
      }
    }
  }

  template <class Thread>
  static FIBRIL_DEVICE Fragments read_fragments(Thread& thread, const Stage& stage, int depth,
                                                int row, int column) {
    Fragments fragments;
    FIBRIL_UNROLL
    for (int down = 0; down < kDown; ++down) {
      fragments.as[down] = stage.left.template fragment<false>(thread, row + 16 * down, depth);
    }
    FIBRIL_UNROLL
    for (int across = 0; across < kAcross / 2; ++across) {
      fragments.bs[across] =
          stage.right.template fragment<true>(thread, depth, column + 16 * across);
    }
    return fragments;
  }

  template <class Thread>
  static FIBRIL_DEVICE void multiply(Thread& thread, const Fragments& fragments, Sums& sums) {
    FIBRIL_UNROLL
    for (int at = 0; at < kDown * kAcross; ++at) {
      const int across = at % kAcross;
      const Registers<4>& two = fragments.bs[across / 2];
      Quad<float>& own = sums[at / kAcross][across];
      own = thread.mma(Half{}, fragments.as[at / kAcross],
                       {two[across % 2 * 2], two[across % 2 * 2 + 1]}, own);
    }
  }

  static FIBRIL_DEVICE void store(const ProductJob& job, int lane, std::int64_t row,
                                  std::int64_t column, const Sums& sums) {
    row += lane / 4;
    column += 2 * (lane % 4);
    const int rows = up_to(job.m - row, Tile.warp_rows);
    const int columns = up_to(job.n - column, Tile.warp_columns);
    FIBRIL_UNROLL
    for (int down = 0; down < 2 * kDown; ++down) {
      float* line = job.c.data + (row + 8 * down) * job.c.row_stride + column * job.c.column_stride;
      FIBRIL_UNROLL
      for (int at = 0; at < 2 * kAcross; ++at) {
        const int across = at / 2 * 8 + at % 2;
        if (8 * down < rows && across < columns) {
          float& entry = line[across * job.c.column_stride];
          const float sum = job.alpha * sums[down / 2][at / 2][down % 2 * 2 + at % 2];
          entry = job.beta == 0 ? sum : fmaf(job.beta, entry, sum);
        }
      }
    }
  }
};

/// Calls `start` with the kernel for `job`. A larger tile loads less for each product, and leaves
/// fewer blocks to fill the GPU. All give the same bits.
template <class Half, class Start>
auto with_product_kernel(const ProductJob& job, int multiprocessors, Start start) {
  constexpr Tiling kLarge{128, 128, 64, 64, 4, 2};
  constexpr Tiling kSmall{64, 64, 32, 32, 6, 2};
  constexpr Tiling kPlain{64, 64, 32, 32, 2, 2};
  using Large = ProductKernel<Half, kLarge, true>;
  if (job.k > 0 && job.count > kBlocksInFloat32 * kProductsPerBlock / Large::kDepth /
                                   pieces_of(job.k, Large::kDepth)) {
    return start(ProductKernel<Half, kPlain, false, double>{});
  }
  if (!has_aligned_rows(job.as, job.k) || !has_aligned_rows(job.bs, job.n)) {
    return start(ProductKernel<Half, kPlain, false>{});
  }
  const bool fills_large =
      job.m > kSmall.rows && job.n > kSmall.columns && Large::blocks_for(job) >= multiprocessors;
  return fills_large ? start(Large{}) : start(ProductKernel<Half, kSmall, true>{});
}

}  // namespace fibril::cuda
