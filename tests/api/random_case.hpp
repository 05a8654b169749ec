#pragma once

// Random programs with operands, for comparing a back end with the interpreter. All values are
// small whole numbers, so every order of evaluation gives the same result exactly.

#include <cstdint>
#include <string>
#include <vector>

#include "fibril/kernel.hpp"

namespace fibril::testing {

/// Text in which each `$` stands for the next operand.
struct Formula {
  std::string text;
  std::vector<Formula> operands;
};

struct RandomStatement {
  std::string left;
  Formula right;
};

/// An axis has one of the case's few sizes, plus `extra`.
struct Axis {
  int size_class = 0;
  int extra = 0;
};

struct RandomOperand {
  enum class Layout : std::uint8_t { Plain, Strided, Reversed, WideIndices, Weak };

  std::string name;
  std::vector<Axis> axes;
  DType dtype = DType::Float64;
  std::string format = "dense";
  Scalar fill = 0;
  Layout layout = Layout::Plain;
  int lookup_class = -1;  ///< if its values are subscripts: the class of the axis that they index
};

struct RandomCase {
  std::vector<RandomStatement> statements;
  std::vector<RandomOperand> operands;
  std::vector<int> index_classes;  ///< of i, j, k, ...
  Options options;
  std::vector<std::int64_t> sizes;  ///< by class
  double density = 0.5;
  std::uint64_t data_seed = 0;
  int threads = 1;
  std::size_t vector_unit = 0;
  bool acts_large = false;     ///< planned and run as a large problem would be
  bool avoids_arrays = false;  ///< as if every dimension were huge
  bool guard_pages = false;
};

/// Neighbouring numbers share a program and differ in sizes, values and threads.
RandomCase random_case(std::uint64_t number);

/// The program's text, with the operands and options that it uses.
struct Instance {
  std::string program;
  Operands operands;
  Options options;
};

Instance instantiate(const RandomCase& source);

/// Python that runs the case.
std::string describe(const RandomCase& source);

/// Cases that are one step simpler.
std::vector<RandomCase> simplifications(const RandomCase& source);

}  // namespace fibril::testing
