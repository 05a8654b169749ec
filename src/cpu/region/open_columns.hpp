#pragma once

#include "cpu/runtime/call.hpp"
#include "plan/plan.hpp"

namespace fibril::cpu {

/// Coordinates from `begin` up to `end`.
struct Stretch {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// The part of the last of `tile`'s axes that its steps need: all where `mask` may be open, and a
/// closed coordinate if there is any. It starts and ends at multiples of `unit`, or at an end.
Stretch open_columns(const plan::Plan& plan, const plan::Region::Mask& mask, const Call& call,
                     std::span<const Stretch> tile, std::int64_t unit);

}  // namespace fibril::cpu
