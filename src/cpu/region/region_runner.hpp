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

  [[nodiscard]] std::int64_t extent_of(const Call& call, const plan::Region::Axis& axis) const;
  [[nodiscard]] std::vector<std::int64_t> count_tiles(const Call& call) const;

  const plan::Plan& plan_;
  const plan::Region& region_;
  Sequence steps_;
};

}  // namespace fibril::cpu
