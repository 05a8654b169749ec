// The control processor's program for one stage: it fills the global buffer, launches the copies
// on pairs of tiles, and merges what they store.

#pragma once

#include "onyx/flow/manifest.hpp"
#include "onyx/flow/report.hpp"

namespace fibril::onyx {

struct StageRun {
  Tensor result;
  std::vector<Batch> batches;
  std::int64_t launches = 0;
  double possible_launches = 0;
};

/// `stage` has the extents of these `tensors`. `progress` is given the array's cycles so far.
StageRun run_stage(const Chip& chip, const StagePlan& stage, const Operands& tensors,
                   Machine& machine, const std::function<void(std::int64_t)>& progress);

}  // namespace fibril::onyx
