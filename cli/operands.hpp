#pragma once

#include <cstdint>
#include <string>

#include "arguments.hpp"
#include "fibril/io.hpp"
#include "values.hpp"

namespace fibril::cli {

/// What the flags say of each tensor.
struct TensorFlags {
  explicit TensorFlags(const Arguments& arguments);

  Settings formats;
  Settings dtypes;
  Settings shapes;
  Settings fills;
  std::uint64_t seed;
};

/// The tensor that `source` stands for: a number, a generator or a file.
Tensor load_operand(const std::string& name, const std::string& source, const TensorFlags& flags);

}  // namespace fibril::cli
