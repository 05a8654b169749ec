// Compares printed plans with those in plans.txt. FIBRIL_UPDATE_PLANS=1 writes that file anew.
//
// A case there is a line "== PROGRAM", a line of operands, and then the plan. An operand is
// NAME=SHAPE[:DTYPE[:FORMAT:DENSITY]], and is constant if "!" follows its name.

#include <gtest/gtest.h>

#include <fstream>
#include <list>
#include <sstream>

#include "base/system.hpp"
#include "cpu/runtime/costs.hpp"
#include "cpu/runtime/facts.hpp"
#include "cpu/stencil/groups.hpp"
#include "plan/planner.hpp"

namespace fibril::testing {
namespace {

constexpr const char* kFile = "tests/plan/plans.txt";

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    parts.push_back(part);
  }
  return parts;
}

Tensor make_operand(const std::string& description, std::uint64_t seed) {
  const std::vector<std::string> fields = split(description, ':');
  Shape shape;
  for (const std::string& extent : split(fields[0], 'x')) {
    shape.push_back(std::stoll(extent));
  }
  const DType dtype = fields.size() > 1
                          ? std::ranges::find(kDTypes, fields[1], &DTypeInfo::name)->dtype
                          : DType::Float32;
  return fields.size() > 2
             ? random_tensor(shape, dtype, seed, std::stod(fields[3])).as_format(fields[2])
             : Tensor::full(shape, Scalar(1).cast(dtype));
}

void print_steps(const std::vector<plan::Step>& steps,
                 const std::map<const plan::Step*, std::string>& words, std::string& text) {
  for (const plan::Step& step : steps) {
    text += words.at(&step);
    if (const auto* region = std::get_if<plan::Region>(&step)) {
      print_steps(region->steps, words, text);
    }
  }
}

/// For a processor with AVX2, whichever this one is.
std::string plan_of(const std::string& text, const std::string& described) {
  const plan::Target target{.unit = {"avx2", 32, 16}, .memory_bytes = 16e9, .costs = cpu::kCosts};
  const lang::Program program = lang::read_program(text);
  std::list<Tensor> held;
  std::map<std::string, cpu::Operand> named;
  for (const std::string& operand : split(described, ' ')) {
    const std::vector<std::string> sides = split(operand, '=');
    named[split(sides[0], '!')[0]] = {&held.emplace_back(make_operand(sides[1], named.size() + 1)),
                                      sides[0].ends_with('!')};
  }
  std::vector<cpu::Operand> operands;
  std::vector<const Tensor*> tensors;
  tensors.reserve(program.inputs.size());
  for (const int input : program.inputs) {
    tensors.push_back(operands.emplace_back(named.at(program.tensors[input].name)).tensor);
  }
  const lang::Checked checked = lang::check(program, tensors, {});
  const plan::Request request{{program.statements.back().tensor}};
  const plan::Plan plan = plan::make_plan(
      program, checked, request, cpu::planning_facts(program, checked, operands, target, false),
      cpu::stencil::find_groups(program, checked, tensors, request, target).steps);
  std::string printed;
  print_steps(plan.steps, plan::explain(plan), printed);
  return printed;
}

TEST(Plans, AreThoseOnRecord) {
  std::ostringstream file;
  file << std::ifstream(kFile).rdbuf();
  const std::string recorded = file.str();
  const bool updates = environment("FIBRIL_UPDATE_PLANS").has_value();
  std::string made;
  int cases = 0;
  for (std::size_t begin = 0; begin < recorded.size(); ++cases) {
    const std::size_t end = std::min(recorded.find("\n== ", begin), recorded.size() - 1) + 1;
    const std::string block = recorded.substr(begin, end - begin);
    const std::vector<std::string> lines = split(block, '\n');
    const std::string own =
        lines[0] + "\n" + lines[1] + "\n" + plan_of(lines[0].substr(3), lines[1]) + "\n";
    EXPECT_TRUE(updates || own == block) << "on record:\n" << block << "now:\n" << own;
    made += own;
    begin = end;
  }
  EXPECT_GE(cases, 40);
  if (updates) {
    std::ofstream(kFile) << made;
  }
}

}  // namespace
}  // namespace fibril::testing
