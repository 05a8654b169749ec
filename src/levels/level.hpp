#pragma once

// What the emitters of all level formats share.

#include "ir/builder.hpp"

namespace fibril::levels {

/// A level's storage, as a kernel sees it.
struct Arrays {
  ir::Array bounds;
  ir::Array coordinates;
};

/// The positions of one fiber.
struct Fiber {
  ir::Value begin;
  ir::Value end;
};

/// The answer to a search for a coordinate. The position means nothing unless it is found.
struct Location {
  ir::Value position;
  ir::Value found;
};

}  // namespace fibril::levels
