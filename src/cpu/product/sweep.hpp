// The kernel of a product: a sweep of register tiles over row panels of rows and panels of columns.
// Tables say where each row and column lies, so one kernel serves any order of modes.

#pragma once

#include <bit>

#include "brgemm/method.hpp"
#include "cpu/nest/lower.hpp"

namespace fibril::cpu {

/// A table has one array for each field: an offset in the operand, an offset in the result, and
/// then each coordinate that the epilogue needs.
inline constexpr int kOperandField = 0;
inline constexpr int kResultField = 1;
inline constexpr int kFirstCoordinate = 2;

/// Those of `indices` whose coordinates the epilogue needs.
std::vector<int> coordinates_needed(const plan::Nest& nest, const std::vector<int>& indices);

struct Panel {
  std::int64_t operand;  ///< its offset in `b`
  std::int64_t result;
  std::int64_t column;  ///< its first, in the table
};

/// A row panel that has a batch of its own.
struct Window {
  std::int64_t begin;
  std::int64_t end;
  std::int64_t row;  ///< its first, in the table
  std::int64_t height;
};

/// The second parameter of a sweep. Offsets count items, or words of a packed operand.
struct Sweep {
  const std::byte* a;
  const std::byte* b;
  std::byte* result;
  /// Each fiber has its own rows and its own batch: pairs `bounds[fiber]` to `bounds[fiber + 1]`.
  std::int64_t fibers;
  const void* bounds;
  /// Times its pitch, an item of a list is a block's offset, or its first step if it is packed.
  const std::int64_t* a_list;
  const void* b_list;
  std::int64_t a_pitch;
  std::int64_t b_pitch;
  std::int64_t depth;
  std::int64_t a_stride;  ///< along k; if packed, the words of a row panel
  std::int64_t b_stride;
  std::int64_t tall_row_panels;  ///< of each fiber
  std::int64_t short_row_panels;
  const Panel* panels;  ///< the whole ones, and then the ragged
  std::int64_t whole_panels;
  std::int64_t all_panels;
  const std::int64_t* rows;
  std::int64_t row_count;
  const std::int64_t* columns;
  std::int64_t column_count;
  const std::int64_t* batch;  ///< at the current item
  std::int64_t batch_count;
  /// Unfinished sums, tile after tile.
  std::byte* partials;
  std::int64_t resumes;
  std::int64_t finishes;
  /// The row panels, in place of fibers. A row whose bit is clear in a pair's mask reads `zeros`.
  const Window* windows;
  std::int64_t window_count;
  const std::int64_t* masks;
  const std::byte* zeros;
  /// What the last of those row panels fetch for the next sweep.
  const std::byte* next_b;
  std::int64_t block_bytes;
  /// Of a result that is mirrored: the coordinates of the first row and of the first column.
  std::int64_t first_row;
  std::int64_t first_column;
};

/// A mirrored result is computed from the squares of this side on its diagonal rightwards.
inline constexpr std::int64_t kMirroredSide = 32;

enum class Source : std::uint8_t {
  Packed,
  Strided,
  Contiguous,  ///< along k
};

/// All that a sweep's code depends on, apart from its nest.
struct SweepForm {
  brgemm::Method method;
  brgemm::Tiling tiling;
  Source a = Source::Strided;
  Source b = Source::Packed;
  bool scatters = false;  ///< whether a panel's columns may lie anywhere in the result
  int ramp = -1;          ///< if not: the index that rises along a panel
  bool is_long = false;   ///< whether one sweep may add more than a block of products
  bool has_partials = false;
  DType partial = DType::Float32;  ///< the type of those
  bool has_a_list = true;          ///< else pair i has block i
  bool prefetches = false;         ///< the result
  bool prefetches_blocks = false;
  bool has_windows = false;
  bool has_masks = false;
  bool is_mirrored = false;  ///< whether the tiles below the diagonal are left out

  DType bounds = DType::Int64;
  DType b_list = DType::Int64;
  std::int64_t depth = 0;  ///< if the code is for one

  /// Prepares for a `sum` that takes `sweeps` of up to `products` each.
  void split_sum(const lang::Node& sum, std::int64_t products, std::int64_t sweeps);

  /// The words of one step of a packed row panel.
  [[nodiscard]] int row_panel_width() const {
    return static_cast<int>(std::bit_ceil(static_cast<unsigned>(tiling.row_panels.height)));
  }

  auto operator<=>(const SweepForm&) const = default;
};

Kernel lower_sweep(const plan::Plan& plan, const plan::Nest& nest, const SweepForm& form);

}  // namespace fibril::cpu
