#include "plan/plan.hpp"

#include <algorithm>
#include <set>

namespace fibril::plan {

double Storage::entries() const {
  double count = 1;
  for (const LevelStatistics& level : levels) {
    count *= level.fanout;
  }
  return count;
}

bool Loop::has_unit_slopes() const {
  return std::ranges::all_of(moves, [](const Move& move) { return move.slope.is_unit(); });
}

bool is_whole_constant(const Plan& plan, const Expr& access) {
  return plan.tensors[access->id].constant && !plan.types[access->id].sparse &&
         std::ranges::all_of(access->fits, [](lang::Fit fit) { return fit == lang::Fit::Exact; });
}

std::vector<int> results_of(const Step& step) {
  if (const auto* conversion = std::get_if<Conversion>(&step)) {
    return {conversion->tensor};
  }
  const Nest& nest = std::get<Nest>(step);
  std::vector<int> results{nest.tensor};
  for (const Store& companion : nest.companions) {
    results.push_back(companion.tensor);
  }
  return results;
}

std::vector<int> operands_of(const Step& step) {
  if (const auto* conversion = std::get_if<Conversion>(&step)) {
    return {conversion->source};
  }
  std::set<int> tensors;
  const auto collect = [&](const Expr& node) {
    if (node->kind == lang::Kind::Access) {
      tensors.insert(node->id);
    }
  };
  const Nest& nest = std::get<Nest>(step);
  visit(nest.body, collect);
  for (const Store& companion : nest.companions) {
    visit(companion.value, collect);
  }
  return {tensors.begin(), tensors.end()};
}

}  // namespace fibril::plan
