#include "plan/planner.hpp"

#include <algorithm>
#include <set>

#include "plan/fusion.hpp"
#include "plan/passes.hpp"
#include "plan/scans.hpp"

namespace fibril::plan {
namespace {

/// Stand-ins for the statements' results, good enough for the estimates that fusion needs.
void sketch_results(Draft& draft, const lang::Checked& checked) {
  for (const lang::Statement& statement : checked.statements) {
    std::vector<double> sizes;
    sizes.reserve(statement.indices.size());
    for (const int index : statement.indices) {
      sizes.push_back(draft.extent(index));
    }
    const Format format = Format::uniform(LevelKind::Compressed, static_cast<int>(sizes.size()));
    const double entries = draft.volume(statement.indices) * draft.density(statement.body);
    draft.plan.tensors[statement.tensor] = estimate_storage(format, sizes, entries);
  }
}

Expr redirect(const Expr& expr, const std::map<int, int>& stored_in) {
  Expr changed =
      map_operands(expr, [&](const Expr& operand) { return redirect(operand, stored_in); });
  if (expr->kind != lang::Kind::Access || !stored_in.contains(expr->id)) {
    return changed;
  }
  lang::Node node = *changed;
  node.id = stored_in.at(node.id);
  return make(std::move(node));
}

/// Adds the steps for one statement.
Route plan_statement(Draft& draft, const lang::Statement& statement, const Goal& goal,
                     const std::string& name) {
  Plan& plan = draft.plan;
  Route route = route_with_scans(draft, goal);
  plan.steps.insert(plan.steps.end(), route.steps.begin(), route.steps.end());
  plan.tensors[route.tensor].name = name;
  // The language fixes what a read outside the result gives, however it is stored.
  const lang::TensorType& declared = plan.types[statement.tensor];
  lang::TensorType& type = plan.types[route.tensor];
  type.fill = type.sparse ? type.fill : declared.fill;
  type.value = declared.value;
  return route;
}

/// Two nests may read one transposed copy, which is then made once.
void drop_repeated_copies(Plan& plan) {
  std::set<int> made;
  std::erase_if(plan.steps,
                [&](const Step& step) { return !made.insert(results_of(step)[0]).second; });
}

struct Outcome {
  Plan plan;
  double cycles = 0;
  bool pins_reductions = false;
};

Outcome plan_with(Sharing sharing, const lang::Program& program, const lang::Checked& checked,
                  const Request& request, Plan start) {
  Draft draft(std::move(start), request);
  sketch_results(draft, checked);
  const Fusion fusion = fuse_statements(draft, checked.statements, sharing);
  const int last = std::ranges::max(request.outputs);
  std::map<int, int> stored_in;
  double cycles = 0;
  for (const lang::Statement& statement : fusion.stored) {
    const Goal goal{redirect(statement.body, stored_in), statement.indices,
                    statement.tensor == last ? request.format : std::nullopt,
                    std::ranges::count(request.outputs, statement.tensor) > 0};
    const Route route =
        plan_statement(draft, statement, goal, program.tensors[statement.tensor].name);
    cycles += route.cycles;
    int tensor = route.tensor;
    if (goal.format && draft.plan.tensors[tensor].stored_format() != *goal.format) {
      Conversion conversion = draft.conversion(tensor, *goal.format);
      conversion.drops_fill = true;
      draft.plan.steps.emplace_back(conversion);
      tensor = conversion.tensor;
    }
    stored_in[statement.tensor] = tensor;
  }
  for (const int output : request.outputs) {
    draft.plan.outputs.push_back(stored_in.at(output));
  }
  drop_repeated_copies(draft.plan);
  if (request.outputs.size() > 1 && request.fuse != false) {
    share_passes(draft.plan);
  }
  return {std::move(draft.plan), cycles, fusion.pins_reductions};
}

}  // namespace

Statements choose_statements(const lang::Checked& checked, const Request& request, Plan start) {
  Draft draft(std::move(start), request);
  sketch_results(draft, checked);
  Fusion fusion = fuse_statements(draft, checked.statements, Sharing::Plain);
  return {std::move(draft.plan), std::move(fusion.stored)};
}

Plan make_plan(const lang::Program& program, const lang::Checked& checked, const Request& request,
               Plan start) {
  Outcome pinned = plan_with(Sharing::Pin, program, checked, request, start);
  if (!pinned.pins_reductions || request.fuse == true) {
    return std::move(pinned.plan);
  }
  Outcome stored = plan_with(Sharing::Store, program, checked, request, std::move(start));
  return std::move((stored.cycles < pinned.cycles ? stored : pinned).plan);
}

}  // namespace fibril::plan
