#pragma once

#include "lang/check.hpp"
#include "lang/range.hpp"

namespace fibril::lang {

/// Finds the extents of one statement's indices and its result's shape, and records them in
/// `checked`, which has the shapes of all that the statement reads.
void infer_extents(const Program& program, int statement, const CheckOptions& options,
                   std::span<const Tensor* const> operands, Checked& checked);

/// Whether `subscript` is integer arithmetic on indices, whose range is known before it runs.
bool is_affine(const Expr& subscript);

/// Bounds on an affine subscript's values, or none if they may pass 64 bits.
std::optional<Range> range_of_subscript(const Expr& subscript,
                                        std::span<const std::int64_t> extents);

/// The indices of `subscript`, in the order in which it names them.
std::vector<int> indices_in_order(const Expr& subscript);

/// Whether `subscript` counts through an axis of `size` as those do in row-major order, as i*n + k
/// does.
bool joins_indices(const Expr& subscript, std::int64_t size, std::span<const std::int64_t> extents);

/// How `subscript` lies against an axis of `size`.
Fit fit_of(const Expr& subscript, std::int64_t size, std::span<const std::int64_t> extents);

}  // namespace fibril::lang
