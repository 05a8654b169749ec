// What to make of a simulation: its graphs, its figures, a page that shows both, and a ranking of
// the ways to run its program.

#pragma once

#include <filesystem>

#include "fibril/simulation.hpp"

namespace fibril {

/// One graph for each stage, in Custard's format.
FIBRIL_API std::string to_dot(const Simulation& simulation);

/// One object with every figure, and neither the outputs' values nor the graphs' text.
FIBRIL_API std::string to_json(const Simulation& simulation);

/// A page that needs no other file: each graph drawn and coloured by load, and a table of blocks.
FIBRIL_API std::string to_html(const Simulation& simulation);

/// Writes `to_html`. A failure leaves the old file whole.
FIBRIL_API void write_report(const std::filesystem::path& path, const Simulation& simulation);

/// A sentence on the busiest block of the longest stage.
FIBRIL_API std::string describe_bottleneck(const Simulation& simulation);

/// One way to run a program, and how it fared.
struct Candidate {
  enum class Outcome : std::uint8_t { Finished, Abandoned, Refused };

  std::vector<std::string> order;
  std::optional<bool> fuse;
  Outcome outcome = Outcome::Abandoned;
  std::int64_t cycles = 0;  ///< if it was abandoned, those that it had taken by then
  int stages = 0;
  int blocks = 0;
  std::string note;  ///< the bottleneck, or the reason for the refusal
};

struct Exploration {
  /// Those that finished, fastest first; then the abandoned; then the refused.
  std::vector<Candidate> candidates;
  int tried = 0;         ///< counting those left out for having the graphs of another
  bool complete = true;  ///< false if there were too many choices to try them all
};

/// Simulates the loop orders and fusion choices that `options` leaves open. The indices that
/// `order` names keep their order among themselves. `progress` is given the cycles of all runs so
/// far. If every choice is refused, so is the call.
FIBRIL_API Exploration explore(std::string_view program, const Operands& operands,
                               const SimulationOptions& options = {});

FIBRIL_API std::string to_json(const Exploration& exploration);

/// A table for a terminal.
FIBRIL_API std::string to_text(const Exploration& exploration);

}  // namespace fibril
