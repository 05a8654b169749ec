#include "cpu/stencil/pipeline.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/arithmetic.hpp"
#include "cpu/stencil/buffers.hpp"
#include "cpu/stencil/unroll.hpp"

namespace fibril::cpu::stencil {
namespace {

/// Whether a long sum has a bank of filters for a factor, which is work for batch-reduce GEMM.
bool has_filter_bank(const Source& source) {
  const lang::Checked& checked = source.checked;
  bool found = false;
  const auto see = [&](const Expr& sum) {
    if (!is_reduce(sum, Op::Add) || terms_of(*sum, checked.extents) <= kMostChannels) {
      return;
    }
    for (Expr factor : flatten(sum->operands[0], Op::Multiply)) {
      factor = is_call(factor, Op::Cast) ? factor->operands[0] : factor;
      found =
          found || (factor->kind == lang::Kind::Access && source.operands[factor->id] != nullptr &&
                    !(factor->free & sum->free).empty() && !sum->free.is_subset_of(factor->free));
    }
  };
  for (const lang::Statement* member : source.members) {
    visit(member->body, see);
  }
  return found;
}

/// One or two long modes, the last at least as long as the side of the smallest square that gets
/// code of its own.
bool suits_a_grid(const Shape& shape, DType dtype, const Target& target) {
  const std::vector<int> modes = long_modes(shape);
  const std::int64_t entries = saturating_product(shape);
  return !modes.empty() && modes.size() <= 2 && entries >= target.entries_to_specialize &&
         saturating_multiply(shape[modes.back()], shape[modes.back()]) >=
             target.entries_to_specialize &&
         static_cast<double>(entries) * static_cast<double>(size_of(dtype)) <= target.memory_bytes;
}

bool is_candidate(const lang::Checked& checked, const std::vector<int>& results,
                  const Request& request, const Target& target) {
  const auto is_empty = [](const Shape& shape) { return std::ranges::count(shape, 0) > 0; };
  const auto long_count = [&](int tensor) { return long_modes(checked.shapes[tensor]).size(); };
  const auto suits = [&](int tensor) {
    const Shape& shape = checked.shapes[tensor];
    const bool has_format = request.format && tensor == std::ranges::max(request.outputs);
    return suits_a_grid(shape, checked.tensors[tensor].dtype, target) &&
           long_count(tensor) == long_count(results[0]) && !checked.tensors[tensor].sparse &&
           std::ranges::count(results, tensor) == 1 &&
           (!has_format || *request.format == Format::row_major(static_cast<int>(shape.size())));
  };
  return !results.empty() && std::ranges::all_of(results, suits) &&
         std::ranges::none_of(checked.shapes, is_empty);
}

/// Nests would store a stage that is read through a window. With no such stage they are as good,
/// unless whole registers of the input are shuffled or computed on in narrow lanes.
bool gains(const Pipeline& pipeline, const Source& source, const std::set<int>& windowed,
           const Target& target) {
  const auto is_windowed = [&](int tensor) { return windowed.contains(tensor); };
  const auto has_gaps = [&](const Stream& stream) {
    return unit_stride_mode(*source.operands[stream.tensor]->pattern()) < 0;
  };
  const auto is_shuffled = [](const Stream& stream) { return stream.items > 1; };
  const auto is_narrow = [&](const Stream& stream) {
    return stream.low != stream.high && size_of(stream.dtype) <= 2 &&
           2 * pipeline.passes[0].lanes >= target.unit.bytes;
  };
  return std::ranges::any_of(pipeline.stages, is_windowed) ||
         (std::ranges::none_of(pipeline.inputs, has_gaps) &&
          (std::ranges::any_of(pipeline.inputs, is_shuffled) ||
           std::ranges::any_of(pipeline.outputs, is_shuffled) ||
           std::ranges::any_of(pipeline.inputs, is_narrow)));
}

std::string explain_pass(const Pipeline& pipeline, const lang::Program& program, int number) {
  const Pass& pass = pipeline.passes[number];
  std::map<int, std::pair<int, std::int64_t>> kept;  // by tensor: planes and lines
  for (const LineBuffer& buffer : pipeline.buffers) {
    if (buffer.pass == number) {
      auto& [planes, lines] = kept[pipeline.graph.nodes[buffer.node].tensor];
      ++planes;
      lines += buffer.size.row;
    }
  }
  std::string text =
      fmt::format("  pass {}: {} operations in {} lanes{}\n", std::ssize(pipeline.passes) - number,
                  pass.operations, pass.lanes, number == 0 ? "; writes the result" : "");
  for (const auto& [tensor, counts] : kept) {
    text += fmt::format("    keeps for {}: planes {}, lines {}\n", program.tensors[tensor].name,
                        counts.first, counts.second);
  }
  return text;
}

}  // namespace

std::set<int> windowed_tensors(const lang::Statement& statement) {
  std::set<int> tensors;
  visit(statement.body, [&](const Expr& node) {
    for (std::size_t mode = 0; mode < node->fits.size(); ++mode) {
      const lang::Fit fit = node->fits[mode];
      if ((fit == lang::Fit::Inside || fit == lang::Fit::Padded) &&
          !node->operands[mode]->free.empty()) {
        tensors.insert(node->id);
      }
    }
  });
  return tensors;
}

std::optional<Pipeline> plan_pipeline(Source& source, const std::vector<int>& results,
                                      const Request& request, const Target& target) {
  std::set<int> windowed;
  for (const lang::Statement* member : source.members) {
    windowed.merge(windowed_tensors(*member));
  }
  if (windowed.empty() || !is_candidate(source.checked, results, request, target) ||
      has_filter_bank(source)) {
    return std::nullopt;
  }
  for (Offset cell{1, 1};;) {
    try {
      Pipeline pipeline = unroll(source, results, cell);
      place_buffers(pipeline, target);
      return gains(pipeline, source, windowed, target) ? std::optional(std::move(pipeline))
                                                       : std::nullopt;
    } catch (const CellTooSmall& need) {
      (need.axis == Axis::Row ? cell.row : cell.column) *= need.factor;
    } catch (const Unsuitable&) {
      return std::nullopt;
    }
  }
}

std::string explain(const Pipeline& pipeline, const lang::Program& program) {
  const auto name = [&](int tensor) { return program.tensors[tensor].name; };
  std::string text = fmt::format(
      "  a grid of {} x {} cells, in tiles up to {} wide that are split over threads\n",
      pipeline.grid.row, pipeline.grid.column, std::min(pipeline.strip, pipeline.grid.column));
  for (const Table& table : pipeline.tables) {
    text += fmt::format("  reads {} as a table{}\n", name(table.tensor),
                        table.values ? ", computed once" : "");
  }
  for (auto pass = static_cast<int>(pipeline.passes.size()); pass-- > 0;) {
    text += explain_pass(pipeline, program, pass);
  }
  return text;
}

}  // namespace fibril::cpu::stencil
