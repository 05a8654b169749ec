#include "cpu/runtime/costs.hpp"

#include "ir/functions.hpp"

namespace fibril::cpu {
namespace {

double call_cycles(Op op, DType dtype, double lanes) {
  constexpr double kArithmetic = 0.4;
  constexpr double kDivision = 4;
  constexpr double kActivation = 10;
  constexpr double kLibraryCall = 20;
  if (ir::calls_library(op, dtype)) {
    return kLibraryCall * lanes;
  }
  if (is_division(op) || op == Op::Sqrt) {
    return kDivision;
  }
  return is_transcendental(op) || op == Op::Power ? kActivation : kArithmetic;
}

}  // namespace

const plan::Costs kCosts{
    .call = call_cycles,
    .accumulate = 1,
    .lane_reduction = 6,
    .next_value = 0.4,
    .cached_value = 0.8,
    .distant_value = 4,
    .small_bytes = 256 * 1024,  // it stays in the second-level cache
    .prefill = 0.3,
    .scatter = 1.5,
    .store_to_load = 12,
    .dense_loop_start = 3,
    .sparse_loop_start = 10,  // mostly the mispredicted exit
    .iteration = 0.7,
    .tile_vectors = 8,
    .merge_step = 4,
    .follow_step = 8,
    .block_compare = 4,
    .search_start = 14,
    .halving = 6,
    .table_lookup = 2,
    .table_entry = 3,
    .table_slot = 0.2,
    .append = 3,
    .list = 14,
    .dense_scatter = 4,
    .dense_drain = 6,
    .hash_scatter = 20,
    .hash_drain = 50,
    .drain_start = 30,
    .dense_copy = 2,
    .transpose = 9,
    .sort = 60,
    .unblock = 3,
};

}  // namespace fibril::cpu
