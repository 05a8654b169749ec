#include "plan/notices.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "lang/sparsity.hpp"

namespace fibril::plan {
namespace {

/// Fewer steps take under a second.
constexpr double kStepsToNotice = 3e8;
constexpr double kStepsPerEntryToNotice = 100;

class WasteFinder {
 public:
  WasteFinder(const Plan& plan, const lang::Program& program)
      : plan_(plan), program_(program), sparsity_(plan.types, plan.extents, plan.exact_extents) {
    for (const std::vector<int>* tensors : {&program.inputs, &plan.outputs}) {
      for (const int tensor : *tensors) {
        entries_ += plan.tensors[tensor].entries();
      }
    }
  }

  void look_at(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      if (const auto* nest = std::get_if<Nest>(&step); nest != nullptr && !nest->cursors.empty()) {
        sparsity_.use_tests(nest->uses_tests);
        look_at(*nest, nest->body, nest->outer);
      } else if (const auto* selection = std::get_if<Selection>(&step)) {
        look_at(selection->steps);  // they are planned at the whole size
      }
    }
  }

  std::vector<std::string> notices;

 private:
  /// At the loops over `indices` around `body`, and those within it.
  bool look_at(const Nest& nest, const Expr& body, std::span<const int> indices) {
    for (const int index : indices) {
      const auto loop = nest.loops.find(index);
      const auto cursor = std::ranges::find_if(
          nest.cursors, [&](const Cursor& own) { return own.access->free.contains(index); });
      if (loop != nest.loops.end() && loop->second.dense_gate && !loop->second.vectorized &&
          cursor != nest.cursors.end() &&
          loop->second.iterations >= std::max(kStepsToNotice, kStepsPerEntryToNotice * entries_)) {
        add_notice(body, cursor->access, index, loop->second.iterations);
        return true;
      }
    }
    const bool is_shortcut = is_call(body, Op::Where) && body->id == lang::kNearlyAlways;
    return std::ranges::any_of(
        std::span(body->operands).first(is_shortcut ? 2 : body->operands.size()),
        [&](const Expr& operand) { return look_at(nest, operand, body->indices); });
  }

  void add_notice(const Expr& body, const Expr& read, int index, double steps) {
    Expr cause = read;
    visit(body, [&](const Expr& node) {
      const auto is_sparse = [&](const Expr& operand) {
        return operand->free.contains(index) && sparsity_.of(operand).support.is_sparse();
      };
      if (node->place > 0 && std::ranges::any_of(node->operands, is_sparse) &&
          sparsity_.of(node).support.is_dense()) {
        cause = node;
      }
    });
    const std::string& name = plan_.tensors[read->id].name;
    const std::string reason =
        cause == read
            ? "this read is made at every"
            : fmt::format(
                  "this part varies where {0} stores nothing. If only stored entries matter, "
                  "write where({0}(...) != 0, ..., 0). As it is, it is computed at every",
                  name.empty() ? "its operand" : name);
    notices.push_back(lang::annotate(
        program_.text, {cause->place},
        fmt::format("{} {}: about {} steps, where the operands and results have about {} entries",
                    reason, plan_.indices[index].name, roughly(steps), roughly(entries_))));
  }

  const Plan& plan_;
  const lang::Program& program_;
  lang::SparsityAnalysis sparsity_;
  double entries_ = 0;
};

}  // namespace

std::vector<std::string> find_waste(const Plan& plan, const lang::Program& program) {
  WasteFinder finder(plan, program);
  finder.look_at(plan.steps);
  return std::move(finder.notices);
}

}  // namespace fibril::plan
