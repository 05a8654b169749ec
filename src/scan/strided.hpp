// Vectors of items that lie at any stride.

#pragma once

#include "scan/kernel.hpp"

namespace fibril::scan {

enum class Spacing : std::uint8_t { Repeated, Forward, Backward, Any };

constexpr Spacing spacing_of(std::int64_t stride) {
  if (stride == 1 || stride == -1) {
    return stride == 1 ? Spacing::Forward : Spacing::Backward;
  }
  return stride == 0 ? Spacing::Repeated : Spacing::Any;
}

struct Run {
  Value first;  ///< a pointer
  DType dtype;
  Spacing spacing;
  Value stride;
};

/// Only the lanes of `site` matter.
Number read_run(const Run& run, const Site& site);
void write_run(const Run& run, const Site& site, const Number& number);

}  // namespace fibril::scan
