#pragma once

#include "cpu/stencil/constants.hpp"
#include "cpu/stencil/subscripts.hpp"

namespace fibril::cpu::stencil {

/// An axis up to this long is unrolled: each of its coordinates has planes of its own.
inline constexpr std::int64_t kMostChannels = 4;

/// The program and the operands of a pipeline.
struct Source {
  const lang::Program& program;
  const lang::Checked& checked;
  std::vector<const Tensor*> operands;  ///< by tensor; null for those that the pipeline computes
  Constants constants;
  std::vector<const lang::Statement*> members;  ///< the statements that the pipeline stands for
};

/// The planes that come from outside a pipeline's graph. Each may throw `Unsuitable`.
class Leaves {
 public:
  Leaves(Source& source, Pipeline& pipeline)
      : source_(source), pipeline_(pipeline), graph_(pipeline.graph) {}

  Ref size(std::int64_t value);
  /// The value of an index that runs to `extent`.
  Ref coordinate(const Subscript& index, std::int64_t extent);
  /// Whether `subscript` lies in an axis of `extent`.
  Ref inside(const Subscript& subscript, std::int64_t extent);
  /// An entry of an input, whose subscripts start in cell 0.
  Ref read(int tensor, std::vector<Subscript> subscripts);
  /// An entry of an input or a constant. The subscripts' ranges must lie inside it.
  Ref lookup(int tensor, const std::vector<Ref>& subscripts);

 private:
  int size_number(std::int64_t value);
  int table_number(int tensor);

  Source& source_;
  Pipeline& pipeline_;
  Graph& graph_;
};

}  // namespace fibril::cpu::stencil
