#pragma once

#include "fibril/kernel.hpp"
#include "plan/planner.hpp"

namespace fibril::api {

/// The `format` that lets a contraction's result have its modes in any order.
inline constexpr std::string_view kAnyOrder = "any";

/// The options that concern the planner, checked against `program`.
plan::Request request_of(const lang::Program& program, const Options& options);

inline lang::CheckOptions checks_of(const Options& options) {
  return {options.dtype, options.extents};
}

std::vector<std::string_view> names_of(const Operands& operands);

std::vector<std::string> tensor_names(const lang::Program& program,
                                      const std::vector<int>& tensors);

/// `operands` in the order of `inputs`, with null for those left out. Refuses other names.
std::vector<const Tensor*> arrange(const std::vector<std::string>& inputs,
                                   const Operands& operands);

[[noreturn]] void refuse_missing(const lang::Program& program, std::size_t input);

/// A program, checked against all its operands.
struct Job {
  Job(std::string_view text, const Operands& operands, const Options& options);

  lang::Program program;
  plan::Request request;
  std::vector<const Tensor*> inputs;
  lang::Checked checked;
};

}  // namespace fibril::api
