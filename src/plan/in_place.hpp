#pragma once

#include "plan/result.hpp"

namespace fibril::plan {

/// A goal in a region's tile as a product that reads its operands where they lie, if the one along
/// which vectors run has them as neighbours, and is small enough to stay in the cache.
std::optional<Nest> as_product_in_place(const Draft& draft, const Goal& goal);

}  // namespace fibril::plan
