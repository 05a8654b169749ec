#pragma once

#include "cpu/stencil/pipeline.hpp"

namespace fibril::cpu::stencil {

/// The parts of a program that run as pipelines, in order. Both lists go by `Stencil::number`.
struct Groups {
  std::vector<plan::Stencil> steps;
  std::vector<Pipeline> pipelines;
};

/// The whole program if it can be one pipeline, and else each longest run of statements that can.
/// `operands` follow the program's inputs.
Groups find_groups(const lang::Program& program, const lang::Checked& checked,
                   std::span<const Tensor* const> operands, const Request& request,
                   const Target& target);

}  // namespace fibril::cpu::stencil
