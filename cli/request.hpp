#pragma once

#include <string>
#include <vector>

#include "fibril/kernel.hpp"
#include "operands.hpp"

namespace fibril::cli {

/// The arguments of `run` or `explain`, checked against each other before any file is read.
struct Request {
  explicit Request(const Arguments& arguments);

  [[nodiscard]] Operands load_operands() const;
  [[nodiscard]] Kernel compile(const Operands& operands) const;

  std::string program;
  Settings sources;
  TensorFlags flags;
  Options options;
  std::vector<std::string> results;
  Settings destinations;  ///< by the name of the result
};

}  // namespace fibril::cli
