// Repacked matrices against the interpreter, with a cache so small that little ones are repacked as
// large ones are.

#include <gtest/gtest.h>

#include <numeric>

#include "cpu/runtime/dispatcher.hpp"
#include "lang/interpreter.hpp"
#include "support/dice.hpp"
#include "support/tensors.hpp"

namespace fibril::testing {
namespace {

/// The interpreter visits every pair of rows and columns.
constexpr std::int64_t kLargestInterpreted = 1100;

struct Mesh {
  int nodes = 0;
  int unknowns = 1;
  bool is_symmetric = false;
  bool is_scrambled = false;
};

/// A chain of nodes, each joined to those near it, with small whole values. A few rows are empty,
/// one is full, and a few entries spoil the symmetry.
Tensor make_mesh(const Mesh& mesh, Dice& dice) {
  std::vector<int> names(mesh.nodes);
  std::iota(names.begin(), names.end(), 0);
  names = mesh.is_scrambled ? dice.shuffled(names) : names;
  const std::int64_t side = std::int64_t{mesh.nodes} * mesh.unknowns;
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> columns;
  std::vector<double> values;
  for (std::int64_t row = 0; row < side; ++row) {
    const std::int64_t node = names[row / mesh.unknowns];
    for (std::int64_t column = 0; column < side && node % 97 != 5; ++column) {
      if (std::abs(node - names[column / mesh.unknowns]) <= 12 / mesh.unknowns || row == 7) {
        rows.push_back(row);
        columns.push_back(column);
        values.push_back(mesh.is_symmetric && !dice.one_in(200)
                             ? static_cast<double>(1 + (row * column) % 3)
                             : dice.between(1, 9));
      }
    }
  }
  return Tensor::from_entries({{side, side},
                               std::ssize(values),
                               {indices_of(rows), indices_of(columns)},
                               DType::Float64,
                               buffer_of(values)},
                              Format::parse("csr", 2));
}

struct LayoutCase {
  const char* program;
  std::int64_t columns = 0;  ///< of x, unless it is a vector
  /// Whether it multiplies the sum of an empty row by NaN, which the interpreter need not cancel.
  bool cancels = false;
};

const std::vector<LayoutCase>& vector_cases() {
  static const std::vector<LayoutCase> kCases{
      {"y(i) = A(i,j) * x(j)"},
      {"y(i) = x(i) - 2 * sum(j, A(i,j) * (x(j) - 3 * x(i)))"},
      {"y(i) = sum(j, A(i,j) * A(i,j) * (x(j) + index(j) % 3 - index(i) % 2))"},
      {"y(i) = sum(j, A(i,j) * x(j)) * (x(i) - 2) / (x(i) - 2)", 0, true},
  };
  return kCases;
}

/// The plan must say `words`, and the result be that of the plain loops and the interpreter.
void check_layout(const LayoutCase& job, const Tensor& matrix, const std::string& words,
                  Dice& dice) {
  const std::int64_t side = matrix.shape()[1];
  const Tensor x = random_tensor(job.columns > 0 ? Shape{side, job.columns} : Shape{side},
                                 DType::Int32, dice.below(1000))
                       .as_type(matrix.dtype());
  if (is_float(x.dtype())) {
    Scalar(INFINITY).cast(x.dtype()).store(x.values().data() + 40 * size_of(x.dtype()));
  }
  const lang::Program program =
      lang::read_program(job.program, std::vector<std::string_view>{"A", "x"});
  plan::Target target = cpu::host_target();
  target.unit = vector_units()[dice.below(vector_units().size())];
  target.cache_bytes = words == "symmetric pair" ? 512 : job.columns > 0 ? 32768 : 8192;
  target.task_cycles = 100;
  cpu::Dispatcher dispatcher(program, {}, {.outputs = {program.statements.back().tensor}}, target);
  const Tensor constant = matrix.clone();
  std::vector<cpu::Operand> operands;
  std::vector<const Tensor*> tensors;
  for (const int input : program.inputs) {
    const bool is_matrix = program.tensors[input].name == "A";
    operands.push_back({is_matrix ? &constant : &x, is_matrix});
    tensors.push_back(operands.back().tensor);
  }
  const ScopedThreads threads(words == "symmetric pair" ? 8 : dice.between(1, 4));
  const std::string plan = dispatcher.explain(operands, Stage::Plan);
  SCOPED_TRACE(plan);
  EXPECT_TRUE(plan.find(words) != std::string::npos ||
              (words == "shared columns" && plan.find("windows") != std::string::npos));
  const std::vector<double> repacked = dense_values(dispatcher.run(operands)[0]);
  const auto agrees_with = [&](const Tensor& other) {
    return std::ranges::equal(repacked, dense_values(other),
                              [](double a, double b) { return Scalar(a).same_value(b); });
  };
  for (cpu::Operand& operand : operands) {
    operand = {operand.is_constant ? &matrix : &x, false};
  }
  EXPECT_TRUE(agrees_with(dispatcher.run(operands)[0]));
  EXPECT_TRUE(
      job.cancels || side > kLargestInterpreted ||
      agrees_with(lang::interpret(program, lang::check(program, tensors, {}), tensors).back()));
}

constexpr std::array kLayoutTypes{DType::Float64, DType::Float32, DType::Int32};

TEST(Layouts, HalfOfASymmetricMatrix) {
  Dice dice(1);
  const Tensor matrix = make_mesh({.nodes = 1030, .is_symmetric = true}, dice);
  for (const LayoutCase& job : vector_cases()) {
    check_layout(job, matrix.as_type(kLayoutTypes[dice.below(2)]), "symmetric pair", dice);
  }
  check_layout(vector_cases()[0], matrix.as_type(DType::Int32), "symmetric pair", dice);
  check_layout(vector_cases()[0], matrix.as_type(DType::Complex128), "symmetric pair", dice);
}

TEST(Layouts, BlocksOfEachHeight) {
  Dice dice(2);
  for (const int unknowns : {2, 3, 4, 5, 6}) {
    const Tensor matrix = make_mesh({.nodes = 601 / unknowns, .unknowns = unknowns}, dice);
    for (const DType dtype : kLayoutTypes) {
      check_layout(dice.pick(vector_cases()), matrix.as_type(dtype), "shared columns", dice);
    }
  }
}

TEST(Layouts, AnOrderForLocality) {
  Dice dice(3);
  for (const int unknowns : {1, 3}) {
    const Tensor matrix =
        make_mesh({.nodes = 2501 / unknowns, .unknowns = unknowns, .is_scrambled = true}, dice);
    check_layout({"Y(i,k) = A(i,j) * x(j,k)", 9}, matrix, "neighbours together", dice);
  }
  const Tensor matrix = make_mesh({.nodes = 4001, .is_scrambled = true}, dice);
  for (const LayoutCase& job : vector_cases()) {
    check_layout(job, matrix, "neighbours together", dice);
  }
}

}  // namespace
}  // namespace fibril::testing
