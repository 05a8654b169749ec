#pragma once

#include "cpu/runtime/sequence.hpp"

namespace fibril::cpu {

class TileCall;

/// Runs a region's steps on one tile after another. Threads share the tiles, and not the steps. A
/// *task* is one tile along the shared axes, with all that follow each other along the other axis.
class RegionRunner final : public StepRunner {
 public:
  RegionRunner(const Setting& setting, const plan::Region& region, Call& call);
  RegionRunner(const RegionRunner&) = delete;
  RegionRunner& operator=(const RegionRunner&) = delete;
  ~RegionRunner() override;

  void run(Call& call, Outs outs, Results results) const override;
  [[nodiscard]] std::string explain(Call& call, Stage stage) const override;

 private:
  class Worker;

  /// How one call is cut up.
  struct Grid {
    std::vector<std::int64_t> extents;  ///< by axis
    std::vector<std::int64_t> lengths;
    std::int64_t tasks = 1;
    int workers = 1;
    bool skips = false;  ///< whether masked columns may be left out
  };

  /// The steps of one of the region's phases.
  struct Phase {
    Phase(const Setting& setting, const plan::Region& region, const std::vector<plan::Step>& own,
          Call& call);

    Sequence steps;
    std::vector<const plan::Region::Part*> reads;
    std::vector<std::size_t> results;  ///< places among the region's
  };

  [[nodiscard]] Grid make_grid(const Call& call) const;

  const plan::Plan& plan_;
  const plan::Region& region_;
  std::vector<Phase> phases_;  // in the region's order
  double tile_cycles_ = 0;
  /// Owned. To make one takes longer than a small call does.
  mutable std::atomic<TileCall*> spare_{nullptr};
};

}  // namespace fibril::cpu
