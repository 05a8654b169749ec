#pragma once

// A prefix sum in one pass: a block scans a tile in registers, looks back for its carry, and
// stores.

#include "cuda/jobs.hpp"
#include "cuda/look_back.hpp"
#include "cuda/outliers.hpp"
#include "cuda/square.hpp"

namespace fibril::cuda {

/// A larger tile hides the look-back behind more loads, and takes more registers.
template <class Split, int Warps = 8, int Squares = 4>
struct ScanKernel {
  using Item = typename Split::Item;
  using Carry = typename Split::Carry;

  static constexpr int kThreads = Warps * kLanes;
  /// Caps the registers, so that one block can compute while another waits for memory.
  static constexpr int kResidentBlocks = 2;
  static constexpr int kItemsAhead = 1 << 20;
  static constexpr int kWarpItems = Squares * kSquareItems;
  static constexpr int kTileItems = Warps * kWarpItems;

  struct Shared {
    std::int64_t tile;
    Carry before_tile;
    std::array<Carry, Warps> warp_totals;
  };

  static constexpr std::int64_t blocks_for(const ScanJob& job) {
    return pieces_of(job.count, kTileItems);
  }

  template <class Thread>
  static FIBRIL_DEVICE void run(Thread& thread, Shared& shared, const ScanJob& job, Board board) {
    // A tile that finds its items in the cache posts its total soon, so those after it wait less.
    constexpr int kLineItems = 128 / sizeof(Item);
    for (int line = thread.index(); line < kTileItems / kLineItems; line += kThreads) {
      const std::int64_t later = thread.block() * kTileItems + kItemsAhead + line * kLineItems;
      if (later < job.count) {
        thread.prefetch(static_cast<const Item*>(job.x) + later);
      }
    }
    // Blocks may start in any order. With tickets, a tile waits only for ones that have started.
    if (thread.index() == 0) {
      shared.tile = static_cast<std::int64_t>(thread.take_ticket(board.tickets()));
    }
    thread.barrier();
    const std::int64_t first = shared.tile * kTileItems + thread.index() / kLanes * kWarpItems;

    std::array<Piece, Squares> pieces;
    FIBRIL_UNROLL
    for (int at = 0; at < Squares; ++at) {
      pieces[at].sums = load(thread, job, first + at * kSquareItems);
    }
    const Triangles<Split> triangles(lane_of(thread));
    Carry total{};
    FIBRIL_UNROLL
    for (int at = 0; at < Squares; ++at) {
      pieces[at].before = total;
      total += scan(thread, triangles, pieces[at]);
    }
    const Carry before_warp = sum_before_warp(thread, shared, board, total);
    FIBRIL_UNROLL
    for (int at = 0; at < Squares; ++at) {
      finish(thread, job, first + at * kSquareItems, before_warp, pieces[at]);
    }
  }

 private:
  struct Piece {
    Square<Item> sums;
    Carry before;  ///< the sum of the warp's earlier squares
    bool has_outliers;
  };

  template <class Thread>
  static FIBRIL_DEVICE std::int64_t start_of_half(Thread& thread, std::int64_t first, int half) {
    return first + 4 * (half * kLanes + lane_of(thread));
  }

  /// Alignment changes how items move, and never which are added together.
  template <class Thread>
  static FIBRIL_DEVICE Square<Item> load(Thread& thread, const ScanJob& job, std::int64_t first) {
    const auto* x = static_cast<const Item*>(job.x);
    const bool is_whole = first + kSquareItems <= job.count && is_vector_aligned(x);
    Square<Item> items;
    FIBRIL_UNROLL
    for (int half = 0; half < 2; ++half) {
      const std::int64_t start = start_of_half(thread, first, half);
      if (is_whole) {
        items[half] = thread.load_vector(x + start);
        continue;
      }
      FIBRIL_UNROLL
      for (int place = 0; place < 4; ++place) {
        items[half][place] = start + place < job.count ? x[start + place] : Item{};
      }
    }
    return items;
  }

  template <class Thread>
  static FIBRIL_DEVICE void store(Thread& thread, const ScanJob& job, std::int64_t first,
                                  const Square<Item>& items) {
    auto* out = static_cast<Item*>(job.out);
    const bool is_whole = first + kSquareItems <= job.count && is_vector_aligned(out);
    FIBRIL_UNROLL
    for (int half = 0; half < 2; ++half) {
      const std::int64_t start = start_of_half(thread, first, half);
      if (is_whole) {
        thread.store_vector(out + start, items[half]);
        continue;
      }
      FIBRIL_UNROLL
      for (int place = 0; place < 4; ++place) {
        if (start + place < job.count) {
          out[start + place] = items[half][place];
        }
      }
    }
  }

  /// Gives the square's total.
  template <class Thread>
  static FIBRIL_DEVICE Carry scan(Thread& thread, const Triangles<Split>& triangles, Piece& piece) {
    Carry outliers{};
    if constexpr (Split::kHasOutliers) {
      piece.has_outliers = has_outliers(thread, piece.sums);
      if (piece.has_outliers) {
        outliers = remove_outliers(thread, piece.sums);
      }
    }
    scan_square(thread, triangles, piece.sums);
    return outliers + thread.shuffle(piece.sums[1][3], kLanes - 1);
  }

  static FIBRIL_DEVICE Carry sum_of_warps(const Shared& shared, int count) {
    Carry sum{};
    for (int warp = 0; warp < count; ++warp) {
      sum += shared.warp_totals[warp];
    }
    return sum;
  }

  template <class Thread>
  static FIBRIL_DEVICE Carry sum_before_warp(Thread& thread, Shared& shared, Board board,
                                             Carry total) {
    const int warp = thread.index() / kLanes;
    if (lane_of(thread) == 0) {
      shared.warp_totals[warp] = total;
    }
    thread.barrier();
    const Carry within_tile = sum_of_warps(shared, warp);
    if (warp == 0) {
      const Carry before = look_back(thread, board, shared.tile, sum_of_warps(shared, Warps));
      if (thread.index() == 0) {
        shared.before_tile = before;
      }
    }
    thread.barrier();
    return shared.before_tile + within_tile;
  }

  template <class Thread>
  static FIBRIL_DEVICE void finish(Thread& thread, const ScanJob& job, std::int64_t first,
                                   Carry before_warp, Piece& piece) {
    const Carry carry = before_warp + piece.before;
    if constexpr (Split::kHasOutliers) {
      if (piece.has_outliers) {
        // Reading them again saves registers. It works in place: only this lane stores there.
        add_outliers(thread, load(thread, job, first), carry, piece.sums);
        store(thread, job, first, piece.sums);
        return;
      }
    }
    FIBRIL_UNROLL
    for (int at = 0; at < 8; ++at) {
      piece.sums[at / 4][at % 4] += static_cast<Item>(carry);
    }
    store(thread, job, first, piece.sums);
  }
};

}  // namespace fibril::cuda
