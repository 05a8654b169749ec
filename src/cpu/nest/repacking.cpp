#include "cpu/nest/repacking.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/long_sums.hpp"
#include "cpu/runtime/facts.hpp"
#include "tensor/copies.hpp"

namespace fibril::cpu {
namespace {

/// A copy takes about as long to make as these calls would have saved. A small matrix waits until
/// they have read this many entries, which pays for the copy's own kernel.
constexpr std::int64_t kCallsToRepack = 8;
constexpr std::int64_t kEntriesToRepack = 2'000'000;
constexpr std::size_t kLayouts = 8;
constexpr std::int64_t kLongestRow = 512;

RepackOptions options_for_lanes(const NestRunner& plain, const Slicing& slicing) {
  const bool may_drift = has_node(plain.nest.body, [](const lang::Expr& node) {
    return node->kind == lang::Kind::Reduce && drifts(node->op, node->dtype);
  });
  // Then no total takes more than a block of terms.
  return {slicing.lanes, may_drift ? kTermsPerBlock * slicing.totals : kLongestRow,
          plain.plan.target.unit.bytes == 64 && slicing.lanes >= 8};
}

/// A row of many vectors has enough chains of additions by itself, and waits for memory.
RepackOptions options_for_groups(const NestRunner& plain) {
  constexpr int kChains = 8;
  constexpr int kMostRows = 4;
  const int across = plain.nest.outer[1];
  const auto vectors = static_cast<int>(std::min<std::int64_t>(
      ceil_divide(plain.plan.extents[across], plain.schedule.tiles.at(across).lanes), kChains));
  return {.lanes = std::min(kChains / std::max(vectors, 1), kMostRows),
          .longest_row = kLongestRow,
          .may_share = true};
}

/// `tile`, narrowed so that the totals of this many rows stay in registers.
Tile tile_for_rows(Tile tile, int rows, const VectorUnit& unit) {
  const int most = std::max(unit.registers * 3 / 4 / (rows + 1), 1);
  if (tile.extent) {
    const std::int64_t vectors = ceil_divide(*tile.extent, tile.lanes);
    tile.vectors = static_cast<int>(ceil_divide(vectors, ceil_divide(vectors, most)));
  } else {
    tile.vectors = std::min(tile.vectors, most);
  }
  return tile;
}

}  // namespace

Repacking::Repacking(const NestRunner& plain, Slicing slicing, const Tensor* constant,
                     std::atomic<double>& compile_seconds)
    : plain_(plain),
      slicing_(std::move(slicing)),
      is_constant_(constant != nullptr),
      compile_seconds_(compile_seconds),
      runners_(kLayouts) {
  options_ =
      slicing_.sum != nullptr ? options_for_groups(plain) : options_for_lanes(plain, slicing_);
  name_ = fmt::format("rows {} {} {} {}", options_.lanes, options_.longest_row,
                      options_.has_windows, options_.may_share);
  if (constant != nullptr) {
    constant->values().allow_copies();
    constant_ = copy_of(*constant, 1, 0);
  }
}

std::shared_ptr<const RepackedRows> Repacking::copy_of(const Tensor& matrix, int patience,
                                                       double growth) const {
  const auto bytes = static_cast<std::int64_t>(growth * static_cast<double>(stored_bytes(matrix)));
  return kept<RepackedRows>(matrix, {name_, patience, bytes},
                            [&] { return repack_rows(matrix, options_); });
}

std::shared_ptr<const NestRunner> Repacking::runner_for(const RepackedRows& rows) const {
  const Tensor& copy = rows.matrix;
  const std::tuple layout(copy.format().levels[1].kind, rows.lanes,
                          copy.pattern()->levels[1].coordinates.dtype, copy.dtype());
  return runners_.get(layout, [&] {
    Schedule schedule = plain_.schedule;
    for (auto& [index, tile] : schedule.tiles) {
      tile = tile_for_rows(tile, rows.lanes, plain_.plan.target.unit);
    }
    Slicing& slicing = schedule.slicing.emplace(slicing_);
    slicing.lanes = rows.lanes;
    slicing.storage = stored_as(*copy.pattern());
    slicing.values = copy.dtype();
    return std::make_shared<const NestRunner>(plain_.plan, plain_.nest, std::move(schedule),
                                              compile_seconds_);
  });
}

bool Repacking::run(Call& call, std::span<const Tensor* const> outs,
                    std::span<std::optional<Tensor>> results) const {
  const Tensor*& place = call.tensors[slicing_.tensor];
  const Tensor& matrix = *place;
  const auto patience = std::max(kCallsToRepack, kEntriesToRepack / (matrix.nnz() + 1));
  const std::shared_ptr<const RepackedRows> copy =
      is_constant_ ? constant_ : copy_of(matrix, static_cast<int>(patience), kMostRepackedGrowth);
  if (!copy) {
    return false;
  }
  place = &copy->matrix;
  runner_for(*copy)->run(call, outs, results);
  place = &matrix;
  if (!copy->long_rows.empty()) {
    plain_.run_rows(call, copy->long_rows, results);
  }
  return true;
}

}  // namespace fibril::cpu
