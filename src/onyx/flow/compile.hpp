// From dataflow graphs to a bitstream.

#pragma once

#include "onyx/chip/bitstream.hpp"
#include "onyx/flow/manifest.hpp"
#include "onyx/flow/mapper.hpp"

namespace fibril::onyx {

class Compiler {
 public:
  /// `start` has all but its stages.
  Compiler(const Chip& chip, std::uint64_t seed, Manifest start);

  /// Tiles, maps, unrolls, places and routes one graph, or refuses it for a resource.
  void add_stage(const sam::Graph& graph, const StageReport& stage,
                 const std::map<std::string, std::int64_t>& extents);

  /// The bytes of the file.
  std::string finish();

 private:
  void plan_checks(const Signal& result, StagePlan& plan);

  const Chip& chip_;
  std::uint64_t seed_;
  Manifest manifest_;
  Signs signs_;
  Bitstream bitstream_;
};

}  // namespace fibril::onyx
