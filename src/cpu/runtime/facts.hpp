#pragma once

// What a call's operands look like, exactly and as the planner sees them.

#include "base/key.hpp"
#include "plan/plan.hpp"

namespace fibril::cpu {

struct Operand {
  const Tensor* tensor;
  bool is_constant;
};

/// The format and the types of the index arrays, which is all that code depends on.
plan::Storage stored_as(const Pattern& pattern);

/// Equal for two calls only if they have the same types, shapes, formats and statistics.
Key signature_of(std::span<const Operand> operands);

/// All that the planner may know: the operands' storage and the extents, in buckets.
plan::Plan planning_facts(const lang::Program& program, const lang::Checked& checked,
                          std::span<const Operand> operands, const plan::Target& target,
                          bool compares_extents);

/// Equal for two calls only if the planner would give them the same plan.
Key variant_key(const plan::Plan& facts, const lang::Checked& checked);

}  // namespace fibril::cpu
