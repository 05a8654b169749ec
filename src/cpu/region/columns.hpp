// Which columns of a region's tile its mask leaves open.

#pragma once

#include "cpu/region/sparse_parts.hpp"
#include "cpu/runtime/call.hpp"
#include "plan/plan.hpp"

namespace fibril::cpu {

/// Neighbouring columns that a tile must visit.
struct OpenColumns {
  Stretch columns;
  std::vector<Stretch> mixed;  ///< the parts where the mask may also be closed, in order
};

/// In order. `tile` has all the columns along its last axis. Closed ones are left out from `unit`
/// at a time on.
std::vector<OpenColumns> find_open_columns(const plan::Plan& plan, const plan::Region::Mask& mask,
                                           const Call& call, std::span<const Stretch> tile,
                                           std::int64_t unit);

}  // namespace fibril::cpu
