#include "cpu/product/axes.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/arithmetic.hpp"

namespace fibril::cpu {
namespace {

/// Estimated cycles to move one item on its own, and to do so from a line that no neighbour shares.
constexpr double kLoneItem = 1.2;
constexpr double kLoneLine = 6;
/// What packing pays for each item, beyond a plain copy, to transpose it.
constexpr double kTransposedItem = 0.5;

std::int64_t stride_of(const lang::Node& access, const Tensor* tensor, int index) {
  std::int64_t stride = 0;
  for (int mode = 0; tensor != nullptr && tensor->is_dense() && mode < tensor->rank(); ++mode) {
    stride +=
        coefficient_of(access.operands[mode], index).value_or(0) * tensor->pattern()->strides[mode];
  }
  return stride;
}

std::int64_t origin_of(const lang::Node& access, const Tensor* tensor) {
  std::int64_t origin = 0;
  for (int mode = 0; tensor != nullptr && tensor->is_dense() && mode < tensor->rank(); ++mode) {
    origin += constant_term(access.operands[mode]).value_or(0) * tensor->pattern()->strides[mode];
  }
  return origin == 0 ? 0 : origin * static_cast<std::int64_t>(size_of(tensor->dtype()));
}

/// A field's value at the first item of a run of the innermost axis.
std::int64_t start_of_run(const Axes& axes, std::int64_t run, std::size_t field) {
  std::int64_t value = 0;
  for (auto axis = axes.rbegin() + 1; run > 0; ++axis) {
    value += run % axis->extent * axis->strides[field];
    run /= axis->extent;
  }
  return value;
}

/// Puts the axis along which `field` has neighbours just outside the innermost, so that the lines
/// of memory which one run touches serve the next runs too.
Axes with_neighbours_next(Axes axes, int field) {
  std::stable_partition(axes.begin(), axes.end() - 1,
                        [&](const Axis& axis) { return std::abs(axis.strides[field]) != 1; });
  return axes;
}

/// Cuts the innermost axis in equal pieces of a few vectors if it can, so that a block has many
/// runs.
Axes with_short_runs(Axes axes, int lanes) {
  for (const int vectors : {4, 6, 2, 3, 5}) {
    if (Axis piece = axes.back(); piece.extent % (vectors * lanes) == 0) {
      piece.extent = vectors * lanes;
      axes.back().extent /= piece.extent;
      for (std::int64_t& stride : axes.back().strides) {
        stride *= piece.extent;
      }
      axes.push_back(std::move(piece));
      break;
    }
  }
  return axes;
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
  const Axis& axis = axes.back();
  const std::int64_t skipped = first < axis.extent ? first : first % axis.extent;
  const std::int64_t outer = first < axis.extent ? 0 : first / axis.extent;
  for (std::size_t field = 0; field < axis.strides.size(); ++field, table += count) {
    const std::int64_t stride = axis.strides[field];
    for (std::int64_t done = 0, run = outer; done < count; ++run) {
      const std::int64_t start = done == 0 ? skipped : 0;
      const std::int64_t end = std::min(count, done + axis.extent - start);
      for (std::int64_t value = start_of_run(axes, run, field) + start * stride; done < end;
           value += stride) {
        table[done++] = value;
      }
    }
  }
}

std::vector<std::int64_t> table_of(const Axes& axes) {
  std::vector<std::int64_t> table(volume_of(axes) * axes[0].strides.size());
  tabulate(axes, 0, volume_of(axes), table.data());
  return table;
}

std::vector<std::int64_t> field_of(Axes axes, int field) {
  for (Axis& axis : axes) {
    axis.strides = {axis.strides[field]};
  }
  return table_of(axes);
}

ProductAxes::ProductAxes(const plan::Plan& plan, const plan::Nest& nest, const Call& call,
                         const Tensor* a)
    : a_origin(origin_of(*nest.product->a, a)),
      b_origin(origin_of(*nest.product->b, call.tensors[nest.product->b->id])) {
  const plan::Product& product = *nest.product;
  const auto in_a = [&](int index) { return stride_of(*product.a, a, index); };
  const auto in_b = [&](int index) {
    return stride_of(*product.b, call.tensors[product.b->id], index);
  };
  std::map<int, std::int64_t> result_strides;
  std::int64_t items = 1;
  for (const LevelFormat& level : std::views::reverse(plan.tensors[nest.tensor].format.levels)) {
    const int index = nest.indices[level.mode];
    result_strides[index] =
        std::exchange(items, saturating_multiply(items, extent_of(plan, call, index)));
  }
  const auto group = [&](const std::vector<int>& indices, const auto& in_operand, bool adds_b) {
    const std::vector<int> coordinates = coordinates_needed(nest, indices);
    Axes axes{
        {1, std::vector<std::int64_t>(kFirstCoordinate + coordinates.size() + (adds_b ? 1 : 0))}};
    for (const int index : indices) {
      Axis& axis = axes.emplace_back(extent_of(plan, call, index),
                                     std::vector{in_operand(index), result_strides[index]}, index);
      for (const int coordinate : coordinates) {
        axis.strides.push_back(coordinate == index ? 1 : 0);
      }
      if (adds_b) {
        axis.strides.push_back(in_b(index));
      }
    }
    return axes;
  };
  batch = merged(group(product.batch, in_a, true));
  rows = merged(group(product.rows, in_a, false));
  columns = merged(group(product.columns, in_b, false));
  for (const int index : product.sum->indices) {
    depth.push_back({extent_of(plan, call, index), {in_a(index), in_b(index)}, index});
  }
}

bool packs_across(const SweepForm& form, const Axes& columns) {
  return !form.scatters && form.method.group == 1 && columns.size() > 1 &&
         columns.end()[-2].strides[kOperandField] == 1 &&
         columns.back().strides[kOperandField] != 1;
}

Axes choose_columns(SweepForm& form, const Axes& columns, std::int64_t rows, double all_rows,
                    double depth) {
  // In the operand's order, and with a store for each item.
  Axes anywhere = with_neighbours_next(ordered_by(columns, kOperandField), kResultField);
  const auto count = static_cast<double>(volume_of(columns));
  const double steps = depth / form.method.group * all_rows / static_cast<double>(rows);
  form.tiling = choose_tiling(form.method, rows, volume_of(columns));
  form.scatters = true;
  if (columns.back().strides[kResultField] != 1) {
    return anywhere;
  }
  // Or in runs along the result, which may leave lanes unused and make packing transpose.
  Axes runs = columns;
  std::stable_sort(runs.begin(), runs.end() - 1, [&](const Axis& left, const Axis& right) {
    const int field = depth > all_rows ? kOperandField : kResultField;
    return std::abs(left.strides[field]) > std::abs(right.strides[field]);
  });
  const bool gathers =
      anywhere.back().strides[kOperandField] == 1 && runs.back().strides[kOperandField] != 1;
  runs = with_neighbours_next(
      gathers ? with_short_runs(std::move(runs), form.method.lanes()) : runs, kOperandField);
  const brgemm::Tiling tiling = choose_tiling(form.method, rows, runs.back().extent);
  const double in_runs =
      tiling.step_cycles * steps * count / static_cast<double>(runs.back().extent) +
      (gathers ? kTransposedItem * depth * count : 0);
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

}  // namespace fibril::cpu
