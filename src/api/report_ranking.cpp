// An exploration for people to read.

#include <fmt/core.h>

#include <algorithm>

#include "api/report_text.hpp"
#include "base/text.hpp"
#include "fibril/report.hpp"

namespace fibril {
namespace {

/// As `order` takes it.
std::string spell_order(const std::vector<std::string>& order) {
  const bool letters = std::ranges::all_of(order, [](auto& name) { return name.size() == 1; });
  return order.empty() ? "-" : join(order, letters ? "" : ",");
}

std::string_view spell_fusion(std::optional<bool> fuse) {
  if (!fuse) {
    return "default";
  }
  return *fuse ? "fused" : "unfused";
}

std::string describe_outcome(const Candidate& candidate, std::int64_t best) {
  if (candidate.outcome == Candidate::Outcome::Refused) {
    // Later lines only point into the program.
    return "refused: " + candidate.note.substr(0, candidate.note.find('\n'));
  }
  if (candidate.outcome == Candidate::Outcome::Abandoned) {
    return fmt::format("{:>14}  abandoned, far behind the best",
                       ">" + api::with_commas(candidate.cycles));
  }
  const double ratio = best == 0 ? 1 : static_cast<double>(candidate.cycles) / best;
  return fmt::format("{:>14}  {:>7.2f}  {:>6}  {:>6}  {}", api::with_commas(candidate.cycles),
                     ratio, candidate.stages, candidate.blocks, candidate.note);
}

}  // namespace

std::string to_text(const Exploration& exploration) {
  std::size_t width = std::string_view("order").size();
  for (const Candidate& candidate : exploration.candidates) {
    width = std::max(width, spell_order(candidate.order).size());
  }
  std::string text =
      fmt::format("{:<{}}  fusion   {:>14}  to best  stages  blocks\n", "order", width, "cycles");
  for (const Candidate& candidate : exploration.candidates) {
    text += fmt::format("{:<{}}  {:<7}  {}\n", spell_order(candidate.order), width,
                        spell_fusion(candidate.fuse),
                        describe_outcome(candidate, exploration.candidates.front().cycles));
  }
  const std::int64_t repeats = exploration.tried - std::ssize(exploration.candidates);
  text += fmt::format("Tried {}", api::count_of(exploration.tried, "choice"));
  text += repeats > 0 ? fmt::format(", of which {} repeated another.", repeats) : ".";
  if (!exploration.complete) {
    text += " There are more: give the order of some indices, or the fusion, to narrow them.";
  }
  return text + "\n";
}

}  // namespace fibril
