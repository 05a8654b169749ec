#pragma once

// The CPU's choices for one nest of the logical plan: register tiles, branches and repacking.

#include <map>
#include <optional>
#include <set>

#include "plan/plan.hpp"

namespace fibril::cpu {

/// One step of a vector loop handles `vectors` vectors of `lanes`, all held in registers.
struct Tile {
  int lanes = 1;
  int vectors = 1;
  int accumulators = 1;                ///< if the loop reduces: independent running totals
  std::optional<std::int64_t> extent;  ///< if the kernel is made for one extent
  bool fetches_ahead = false;          ///< in a region: a line of what comes next, for each vector
};

/// A matrix that is read in slices of rows, a row in each lane or in each set of vectors.
struct Slicing {
  int tensor = 0;
  int column_index = 0;
  int lanes = 1;
  bool prefetches = false;
  /// A row's terms go to this many totals in turn, as they go to the lanes of a run in its own
  /// levels.
  int totals = 1;
  bool commutes = true;       ///< whether the result has the same bits whichever total comes first
  bool repacks = false;       ///< whether its own levels cannot run in lanes, and a copy is read
  bool is_reordered = false;  ///< whether that copy's rows are in an order for locality
  const lang::Node* sum = nullptr;  ///< the reduction along the rows
  plan::Storage storage;            ///< of what is read
  DType values = DType::Float64;
};

/// A row that is looked up out of order, and so fetched some steps early.
struct Prefetch {
  lang::Expr access;
  int loop = 0;   ///< the index of the loop in which its row becomes known
  int index = 0;  ///< the one that runs ahead: that, or one around it
  int steps = 1;
  int lines = 1;  ///< of the cache
};

struct Schedule {
  std::map<int, Tile> tiles;  ///< by index
  /// By index: how many entries of a fiber are taken at once, as the lanes of a vector. In a
  /// reduction each run is masked, so a short fiber has no loop whose end could be mispredicted.
  std::map<int, int> runs;
  /// Cursors, each with its last level, whose table holds their values, and not where those are.
  std::set<std::pair<int, int>> value_tables;
  /// Loops that first look whether their fibers have the same coordinates, as a mesh's tend to.
  plan::IndexSet compares_fibers;
  std::vector<Prefetch> prefetches;
  /// The large dense operands that the innermost loop runs through, once.
  std::set<const lang::Node*> streamed;
  bool streams = false;  ///< whether whole vectors of the result are stored past the caches
  /// Outer loops whose coordinates nothing needs. They do not loop: the next one runs through all
  /// the fibers below at once.
  plan::IndexSet collapsed;
  /// Loops whose body is cheaper to compute for nothing than to branch around.
  plan::IndexSet unguarded;
  plan::IndexSet unrolled;  ///< the short loops of windows
  std::optional<Slicing> slicing;
  /// The loop that ends the kernel at a coordinate out of range or out of order, or -1.
  int checked_index = -1;
  /// Of a dense workspace: each costs a store per term, and shortens the drain. With none, the
  /// coordinates are listed.
  int flag_tiers = 1;
  /// The value that the result must hold beforehand, if the loops do not write all of it.
  std::optional<Scalar> prefill;
};

/// A `slicing` that repacks is a proposal: it holds only if the matrix packs well.
Schedule make_schedule(const plan::Plan& plan, const plan::Nest& nest);

/// The loop that reads every coordinate of the nest's one sparse operand, a CSR or CSC matrix,
/// and so could check them. -1 if there is none.
int checkable_index(const plan::Plan& plan, const plan::Nest& nest);

}  // namespace fibril::cpu
