#pragma once

#include "plan/result.hpp"

namespace fibril::plan {

/// Steps that end with a goal stored in `tensor`.
struct Route {
  std::vector<Step> steps;
  int tensor = -1;
  double cycles = 0;
};

/// The cheapest route to `goal`: one nest, or pieces stored first and the rest planned likewise.
/// With few pieces to choose from it tries them all, and with many it takes the smallest.
Route best_route(Draft& draft, const Goal& goal);

}  // namespace fibril::plan
