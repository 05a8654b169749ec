#pragma once

#include "cpu/runtime/sequence.hpp"

namespace fibril::cpu {

/// Runs a region's steps on one tile after another. Threads share the tiles, and not the steps.
class RegionRunner final : public StepRunner {
 public:
  RegionRunner(const Setting& setting, const plan::Region& region, Call& call);

  void run(Call& call, Outs outs, Results results) const override;
  [[nodiscard]] std::string explain(Call& call, Stage stage) const override;

 private:
  class TileCall;

  /// How one call is cut up.
  struct Grid {
    std::vector<std::int64_t> extents;  ///< by axis
    std::vector<std::int64_t> counts;
    std::int64_t tasks = 1;
    std::int64_t tiles_per_task = 1;  ///< which follow each other along the carried axis
    bool skips = false;               ///< whether masked columns may be left out
  };

  [[nodiscard]] Grid make_grid(const Call& call) const;
  void run_task(const Call& call, const Grid& grid, std::int64_t task,
                std::span<const Tensor> wholes) const;

  const plan::Plan& plan_;
  const plan::Region& region_;
  Sequence steps_;  // its outputs are the results' tiles, and then the states' scans
};

}  // namespace fibril::cpu
