#include "cpu/nest/repacking.hpp"

#include <fmt/core.h>

#include <algorithm>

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

}  // namespace

Repacking::Repacking(const NestRunner& plain, Slicing slicing, const Tensor* constant,
                     std::atomic<double>& compile_seconds)
    : plain_(plain),
      slicing_(std::move(slicing)),
      is_constant_(constant != nullptr),
      compile_seconds_(compile_seconds),
      runners_(kLayouts) {
  // No total of a repacked row takes more than a block of terms.
  const DType sum = plain.nest.body->dtype;
  const bool may_drift = has_node(plain.nest.body, [](const lang::Expr& node) {
    return node->kind == lang::Kind::Reduce && drifts(node->op, node->dtype);
  });
  options_ = {slicing_.lanes, kTermsPerBlock * (may_drift ? slicing_.totals : 8),
              plain.plan.target.unit.bytes == 64 && slicing_.lanes >= 8 && !is_complex(sum)};
  name_ = fmt::format("rows {} {} {}", options_.lanes, options_.longest_row, options_.has_windows);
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

std::shared_ptr<const NestRunner> Repacking::runner_for(const Tensor& copy) const {
  const std::tuple layout(copy.format().levels[1].kind, copy.pattern()->levels[1].coordinates.dtype,
                          copy.dtype());
  return runners_.get(layout, [&] {
    Schedule schedule = plain_.schedule;
    Slicing& slicing = schedule.slicing.emplace(slicing_);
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
  runner_for(copy->matrix)->run(call, outs, results);
  place = &matrix;
  if (!copy->long_rows.empty()) {
    plain_.run_rows(call, copy->long_rows, results);
  }
  return true;
}

}  // namespace fibril::cpu
