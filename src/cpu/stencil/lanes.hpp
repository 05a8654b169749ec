#pragma once

// Moving items between memory order and planes, by shuffles of whole registers.

#include "base/cpu.hpp"
#include "ir/number.hpp"

namespace fibril::cpu {

/// Tables have this many bytes beyond their last entry, for reads of whole registers.
inline constexpr std::int64_t kTableSlack = 128;

/// Item `item` of each of `lanes` cells that have `items` items and start at `pointer`.
ir::Number load_strided(const ir::Value& pointer, DType dtype, int lanes, int item, int items,
                        const VectorUnit& unit);

/// Stores cells whose items are the lanes of `planes`. No plane may be a constant.
void store_interleaved(const ir::Value& pointer, const std::vector<ir::Number>& planes,
                       const VectorUnit& unit);

/// The entries of `table` at `positions`. One that is not below `count` gives any value.
ir::Number look_up(const ir::Value& table, DType dtype, std::int64_t count,
                   const ir::Value& positions, const VectorUnit& unit);

}  // namespace fibril::cpu
