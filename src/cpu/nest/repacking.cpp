#include "cpu/nest/repacking.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "base/arithmetic.hpp"
#include "base/long_sums.hpp"
#include "base/thread_pool.hpp"
#include "cpu/runtime/facts.hpp"
#include "plan/cost.hpp"
#include "tensor/arrays.hpp"
#include "tensor/copies.hpp"

namespace fibril::cpu {
namespace {

/// A copy takes about as long to make as these calls would have saved. A small matrix waits until
/// they have read this many entries, which pays for the copy's own kernel.
constexpr std::int64_t kCallsToRepack = 8;
constexpr std::int64_t kEntriesToRepack = 2'000'000;
constexpr std::size_t kLayouts = 8;
constexpr std::int64_t kLongestRow = 512;

/// Enough to hide the latency of an addition.
constexpr int kTotalsOfBlocks = 4;
/// A matrix of this many second-level caches is taken to stream from memory.
constexpr std::int64_t kCachesToMirror = 32;
/// Half of a symmetric matrix takes a quarter more of a core's time than slices do. It gains where
/// memory serves each thread under about 20 GB/s, as it does once this many share it.
constexpr int kThreadsToMirror = 8;

RepackOptions options_for_lanes(const NestRunner& plain, const Slicing& slicing, bool is_constant) {
  const bool may_drift = drifts(slicing.sum->op, slicing.sum->dtype);
  const bool may_mirror = is_constant && slicing.commutes && plain.nest.companions.empty() &&
                          num_threads() >= kThreadsToMirror;
  return {.lanes = slicing.lanes,
          // Then no total takes more than a block of terms.
          .longest_row = may_drift ? kTermsPerBlock * slicing.totals : kLongestRow,
          .has_windows = plain.plan.target.unit.bytes == 64 && slicing.lanes >= 8,
          .most_shared = slicing.lanes > 1 ? 2 * slicing.lanes : 0,
          .longest_mirrored_row = !may_mirror ? 0
                                  : may_drift ? kTermsPerBlock
                                              : kLongestRow,
          .bytes_to_mirror = kCachesToMirror * plain.plan.target.cache_bytes};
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
          .most_shared = kMostRows};
}

/// What the nest reads of its dense operands for each column of the matrix.
std::int64_t bytes_by_column(const NestRunner& plain, const Slicing& slicing) {
  const plan::Plan& plan = plain.plan;
  double bytes = 0;
  visit(slicing.sum->operands[0], [&](const lang::Expr& node) {
    if (node->kind == lang::Kind::Access && node->id != slicing.tensor &&
        node->free.contains(slicing.column_index)) {
      bytes +=
          plan::most_values(plan, (node->free - lang::IndexSet(slicing.sum->indices)).items()) *
          static_cast<double>(size_of(node->dtype));
    }
  });
  return static_cast<std::int64_t>(std::min(bytes, static_cast<double>(plan.target.cache_bytes)));
}

/// The vectors that the nest reads by column, and in no other way. None if it has another use for
/// a column's number.
std::set<int> vectors_by_column(const NestRunner& plain, const Slicing& slicing) {
  std::set<int> by_column;
  std::set<int> others;
  bool is_counted = !plain.nest.companions.empty();
  const auto look_at = [&](const auto& self, const lang::Expr& node) -> void {
    const bool has_column = node->free.contains(slicing.column_index);
    if (node->kind == lang::Kind::Access && node->id == slicing.tensor) {
      return;
    }
    if (node->kind == lang::Kind::Access && has_column &&
        node->fits == std::vector{lang::Fit::Exact}) {
      by_column.insert(node->id);
      return;
    }
    others.insert(node->kind == lang::Kind::Access ? node->id : -1);
    is_counted = is_counted || (node->kind == lang::Kind::Index && has_column);
    for (const lang::Expr& operand : node->operands) {
      self(self, operand);
    }
  };
  look_at(look_at, plain.nest.body);
  const auto is_other = [&](int tensor) { return others.contains(tensor); };
  return is_counted || std::ranges::any_of(by_column, is_other) ? std::set<int>() : by_column;
}

/// The items of `vector` at `places`.
Tensor gathered(const Tensor& vector, const IndexArray& places) {
  constexpr std::int64_t kGatherGrain = 1 << 14;
  Tensor result = Tensor::uninitialized(vector.dtype(), vector.shape());
  visit_item(size_of(vector.dtype()), [&]<class Item>(Item) {
    const Item* from = vector.values().as<Item>().data();
    Item* to = result.values().as<Item>().data();
    const std::int32_t* place = places.buffer.as<std::int32_t>().data();
    const std::int64_t stride = vector.pattern()->strides[0];
    parallel_ranges(places.size(), kGatherGrain, [&](std::int64_t begin, std::int64_t end) {
      std::transform(place + begin, place + end, to + begin,
                     [&](std::int32_t at) { return from[at * stride]; });
    });
  });
  return result;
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
      by_column_(vectors_by_column(plain, slicing_)),
      is_constant_(constant != nullptr),
      compile_seconds_(compile_seconds),
      runners_(kLayouts) {
  options_ = plain.nest.outer.size() > 1 ? options_for_groups(plain)
                                         : options_for_lanes(plain, slicing_, is_constant_);
  // A new order costs about 20 products with a vector, and one or two with a wide matrix.
  if (const std::int64_t bytes = bytes_by_column(plain, slicing_);
      is_constant_ || std::cmp_greater_equal(bytes, Buffer::kAlignment)) {
    options_.reads = {bytes, plain.plan.target.cache_bytes};
  }
  options_.may_renumber = !by_column_.empty();
  name_ = fmt::format("rows {} {} {} {} {} {} {}", options_.may_renumber, options_.lanes,
                      options_.longest_row, options_.has_windows, options_.most_shared,
                      options_.longest_mirrored_row, options_.reads.bytes_by_column);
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
                          copy.pattern()->levels[1].coordinates.dtype, copy.dtype(),
                          rows.is_reordered);
  return runners_.get(layout, [&] {
    Schedule schedule = plain_.schedule;
    for (auto& [index, tile] : schedule.tiles) {
      tile = rows.lanes == 1 ? tile : tile_for_rows(tile, rows.lanes, plain_.plan.target.unit);
    }
    Slicing& slicing = schedule.slicing.emplace(slicing_);
    slicing.lanes = rows.lanes;
    slicing.is_reordered = rows.is_reordered;
    if (is_constant_ && slicing.commutes && copy.format().has(LevelKind::Shared)) {
      slicing.totals = kTotalsOfBlocks;
    }
    slicing.storage = stored_as(*copy.pattern());
    slicing.values = copy.dtype();
    return std::make_shared<const NestRunner>(plain_.plan, plain_.nest, std::move(schedule),
                                              compile_seconds_);
  });
}

bool Repacking::run(Call& call, std::span<const Tensor* const> outs,
                    std::span<std::optional<Tensor>> results) const {
  const Tensor& matrix = *call.tensors[slicing_.tensor];
  const auto patience = std::max(kCallsToRepack, kEntriesToRepack / (matrix.nnz() + 1));
  const std::shared_ptr<const RepackedRows> copy =
      is_constant_ ? constant_ : copy_of(matrix, static_cast<int>(patience), kMostRepackedGrowth);
  if (!copy) {
    return false;
  }
  Call repacked = call;
  repacked.tensors[slicing_.tensor] = &copy->matrix;
  std::list<Tensor> vectors;
  for (const int tensor : copy->old_columns.size() > 0 ? by_column_ : std::set<int>()) {
    repacked.tensors[tensor] =
        &vectors.emplace_back(gathered(*call.tensors[tensor], copy->old_columns));
  }
  runner_for(*copy)->run(repacked, outs, results);
  if (!copy->long_rows.empty()) {
    plain_.run_rows(call, copy->long_rows, results);
  }
  return true;
}

}  // namespace fibril::cpu
