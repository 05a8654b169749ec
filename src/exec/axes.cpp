#include "exec/axes.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/arithmetic.hpp"

namespace fibril::exec {
namespace {

using loops::kOperandField;
using loops::kResultField;

/// Estimated cycles to move one item on its own, and to do so from a line that no neighbour shares.
constexpr double kLoneItem = 1.2;
constexpr double kLoneLine = 4;

std::int64_t stride_of(const lang::Node& access, const Call& call, int index) {
  const Tensor* tensor = call.tensors[access.id];
  std::int64_t stride = 0;
  for (int mode = 0; tensor != nullptr && tensor->is_dense() && mode < tensor->rank(); ++mode) {
    stride +=
        coefficient_of(access.operands[mode], index).value_or(0) * tensor->pattern()->strides[mode];
  }
  return stride;
}

std::int64_t origin_of(const lang::Node& access, const Call& call) {
  const Tensor* tensor = call.tensors[access.id];
  std::int64_t origin = 0;
  for (int mode = 0; tensor != nullptr && tensor->is_dense() && mode < tensor->rank(); ++mode) {
    origin += constant_term(access.operands[mode]).value_or(0) * tensor->pattern()->strides[mode];
  }
  return origin * static_cast<std::int64_t>(size_of(access.dtype));
}

bool steps_as_one(const Axis& outer, const Axis& inner) {
  return std::ranges::equal(
      outer.strides, inner.strides,
      [&](std::int64_t whole, std::int64_t step) { return whole == step * inner.extent; });
}

}  // namespace

std::int64_t volume_of(const Axes& axes) {
  return std::accumulate(axes.begin(), axes.end(), std::int64_t{1},
                         [](std::int64_t volume, const Axis& axis) {
                           return saturating_multiply(volume, axis.extent);
                         });
}

Axes merged(Axes axes) {
  Axes joined;
  for (Axis& axis : axes) {
    if (!joined.empty() && axis.extent == 1) {
      continue;
    }
    if (!joined.empty() && (joined.back().extent == 1 || steps_as_one(joined.back(), axis))) {
      axis.extent *= joined.back().extent;
      joined.pop_back();
    }
    joined.push_back(std::move(axis));
  }
  return joined;
}

Axes ordered_by(Axes axes, int field) {
  std::ranges::stable_sort(axes, {},
                           [&](const Axis& axis) { return -std::abs(axis.strides[field]); });
  return merged(std::move(axes));
}

void tabulate(const Axes& axes, std::int64_t first, std::int64_t count, std::int64_t* table) {
  const Axis& inner = axes.back();
  const std::size_t fields = inner.strides.size();
  for (std::int64_t done = 0; done < count;) {
    std::int64_t rest = first + done;
    const std::int64_t length = std::min(count - done, inner.extent - rest % inner.extent);
    for (std::size_t field = 0; field < fields; ++field) {
      table[field * count + done] = 0;
    }
    for (auto axis = axes.rbegin(); rest > 0; ++axis) {
      for (std::size_t field = 0; field < fields; ++field) {
        table[field * count + done] += rest % axis->extent * axis->strides[field];
      }
      rest /= axis->extent;
    }
    for (std::size_t field = 0; field < fields; ++field) {
      std::int64_t* run = table + field * count + done;
      const std::int64_t start = run[0];
      const std::int64_t stride = inner.strides[field];
      for (std::int64_t at = 0; at < length; ++at) {
        run[at] = start + at * stride;
      }
    }
    done += length;
  }
}

ProductAxes::ProductAxes(const plan::Plan& plan, const plan::Nest& nest, const Call& call)
    : a_origin(origin_of(*nest.product->a, call)), b_origin(origin_of(*nest.product->b, call)) {
  const plan::Product& product = *nest.product;
  const auto extent_of = [&](int index) { return call.extents[plan.indices[index].origin]; };
  std::map<int, std::int64_t> result_strides;
  std::int64_t items = 1;
  for (const LevelFormat& level : std::views::reverse(plan.tensors[nest.tensor].format.levels)) {
    const int index = nest.indices[level.mode];
    result_strides[index] = std::exchange(items, saturating_multiply(items, extent_of(index)));
  }
  const auto group = [&](const std::vector<int>& indices, const lang::Node& operand, bool adds_b) {
    const std::vector<int> coordinates = loops::coordinates_needed(nest, indices);
    Axes axes{{1, std::vector<std::int64_t>(loops::kFirstCoordinate + coordinates.size() +
                                            (adds_b ? 1 : 0))}};
    for (const int index : indices) {
      Axis& axis = axes.emplace_back(
          extent_of(index), std::vector{stride_of(operand, call, index), result_strides[index]},
          index);
      for (const int coordinate : coordinates) {
        axis.strides.push_back(coordinate == index ? 1 : 0);
      }
      if (adds_b) {
        axis.strides.push_back(stride_of(*product.b, call, index));
      }
    }
    return axes;
  };
  batch = merged(group(product.batch, *product.a, true));
  rows = merged(group(product.rows, *product.a, false));
  columns = merged(group(product.columns, *product.b, false));
  for (const int index : product.sum->indices) {
    depth.push_back({extent_of(index),
                     {stride_of(*product.a, call, index), stride_of(*product.b, call, index)},
                     index});
  }
}

Axes choose_columns(loops::SweepForm& form, const Axes& columns, std::int64_t rows, double all_rows,
                    double depth) {
  // In the operand's order, and with a store for each item.
  const Axes anywhere = ordered_by(columns, kOperandField);
  const auto count = static_cast<double>(volume_of(columns));
  const double steps = depth / form.method.group * all_rows / static_cast<double>(rows);
  form.tiling = choose_tiling(form.method, rows, volume_of(columns));
  form.scatters = true;
  if (columns.back().strides[kResultField] != 1) {
    return anywhere;
  }
  // Or in runs along the result, which may leave lanes unused and make packing gather.
  Axes runs = columns;
  std::stable_sort(runs.begin(), runs.end() - 1, [&](const Axis& left, const Axis& right) {
    const int field = depth > all_rows ? kOperandField : kResultField;
    return std::abs(left.strides[field]) > std::abs(right.strides[field]);
  });
  const brgemm::Tiling tiling = choose_tiling(form.method, rows, runs.back().extent);
  const bool gathers =
      anywhere.back().strides[kOperandField] == 1 && runs.back().strides[kOperandField] != 1;
  const double in_runs =
      tiling.step_cycles * steps * count / static_cast<double>(runs.back().extent) +
      (gathers ? kLoneLine * depth * count : 0);
  const double scattered =
      form.tiling.step_cycles * steps + (gathers ? kLoneLine : kLoneItem) * all_rows * count;
  if (scattered < in_runs) {
    return anywhere;
  }
  form.tiling = tiling;
  form.scatters = false;
  form.ramp = runs.back().index;
  return runs;
}

}  // namespace fibril::exec
