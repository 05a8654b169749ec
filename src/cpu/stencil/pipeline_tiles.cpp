#include "cpu/stencil/pipeline_tiles.hpp"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.hpp"
#include "base/interrupt.hpp"

namespace fibril::cpu {
namespace {

constexpr std::int64_t kRowsPerCheck = 32;  // for an interrupt

using namespace stencil;

constexpr std::int64_t kNoRow = kMaxInt64;

/// By a pass over `count` cells.
std::int64_t cells_read(std::int64_t count) {
  return round_up(count, kMostLanes) + kMostLanes;
}

template <std::size_t kBytes>
void gather(std::byte* line, const std::byte* column, std::int64_t count, std::int64_t stride,
            std::span<const std::int64_t> inner) {
  constexpr auto kStep = static_cast<std::int64_t>(kBytes);
  for (std::int64_t at = 0; at < count; ++at) {
    for (const std::int64_t place : inner) {
      std::memcpy(line, column + (at * stride + place) * kStep, kBytes);
      line += kBytes;
    }
  }
}

auto gather_for(std::int64_t item_bytes) {
  switch (item_bytes) {
    case 1: return gather<1>;
    case 2: return gather<2>;
    case 4: return gather<4>;
    default: return gather<8>;
  }
}

}  // namespace

std::int64_t TileWorker::Ring::slot(std::int64_t row) const {
  const std::int64_t rest = lines == 1 ? 0 : row % lines;
  return rest < 0 ? rest + lines : rest;
}

const std::byte* TileWorker::Layout::nearest(std::int64_t step, std::int64_t cell) const {
  const std::int64_t place = start +
                             std::clamp<std::int64_t>(tensor_row(step), 0, rows - 1) * strides.row +
                             std::min(cell * columns_per_cell, columns - 1) * strides.column;
  return values + place * item_bytes;
}

TileWorker::TileWorker(const PipelineRun& shared)
    : shared_(shared), pipeline_(shared.pipeline), whole_cells_(pipeline_.grid.column) {
  const std::int64_t cells = cells_read(pipeline_.strip + shared.extra.column);
  for (const LineBuffer& buffer : pipeline_.buffers) {
    const auto bytes = static_cast<std::int64_t>(size_of(pipeline_.graph.nodes[buffer.node].dtype));
    buffers_.push_back(add_ring(buffer.size.row, (cells + buffer.size.column) * bytes));
  }
  for (const Stream& stream : pipeline_.inputs) {
    Layout& input = inputs_.emplace_back(layout_of(stream));
    input.ring = add_ring(
        stream.high.row - stream.low.row + 1,
        (cells + stream.high.column - stream.low.column) * stream.items * input.item_bytes);
  }
  for (const Stream& stream : pipeline_.outputs) {
    Layout& output = outputs_.emplace_back(layout_of(stream));
    output.ring = add_ring(1, pipeline_.strip * stream.items * output.item_bytes);
    whole_cells_ = std::min(whole_cells_, output.columns / output.columns_per_cell);
  }
  // Lanes beyond a tile are computed and dropped. Zeros there keep float arithmetic quick.
  scratch_ = Buffer::allocate(scratch_bytes_, 1);
  std::memset(scratch_.data(), 0, scratch_bytes_);
}

/// An odd number of cache lines to a pitch spreads the lines over the cache's sets.
TileWorker::Ring TileWorker::add_ring(std::int64_t lines, std::int64_t line_bytes) {
  const Ring ring{scratch_bytes_, (ceil_divide(line_bytes, kCacheLine) | 1) * kCacheLine, lines};
  scratch_bytes_ += ring.pitch * lines;
  return ring;
}

TileWorker::Layout TileWorker::layout_of(const Stream& stream) const {
  const Tensor& tensor = *shared_.call.tensors[stream.tensor];
  Layout layout{.values = tensor.values().data(),
                .item_bytes = static_cast<std::int64_t>(size_of(tensor.dtype())),
                .cell_items = stream.items};
  for (int mode = 0; mode < tensor.rank(); ++mode) {
    const Subscript& subscript = stream.subscripts[mode];
    const std::int64_t size = tensor.shape()[mode];
    const std::int64_t stride = tensor.pattern()->strides[mode];
    (stride < 0 ? layout.lowest : layout.highest) += (size - 1) * stride;
    if (subscript.axis == stencil::Axis::Row) {
      layout.row = subscript;
      layout.rows = size;
      layout.strides.row = stride;
    } else if (subscript.axis == stencil::Axis::Column) {
      layout.columns = size;
      layout.columns_per_cell = subscript.step;
      layout.strides.column = stride;
    } else {
      layout.start += subscript.first * stride;
    }
  }
  for (const int mode : stream.inner) {
    std::vector<std::int64_t> places;
    for (const std::int64_t place : layout.inner) {
      for (std::int64_t at = 0; at < tensor.shape()[mode]; ++at) {
        places.push_back(place + at * tensor.pattern()->strides[mode]);
      }
    }
    layout.inner = std::move(places);
  }
  layout.has_gaps = layout.strides.column != std::ssize(layout.inner);
  for (std::int64_t item = 0; item < std::ssize(layout.inner); ++item) {
    layout.has_gaps = layout.has_gaps || layout.inner[item] != item;
  }
  return layout;
}

std::byte* TileWorker::line_of(const Ring& ring, std::int64_t row) const {
  return scratch_.data() + ring.start + ring.slot(row) * ring.pitch;
}

/// Cells outside the tensor may hold anything: the graph pads where that matters.
const std::byte* TileWorker::input_line(int number, std::int64_t row) {
  Layout& input = inputs_[number];
  const Stream& stream = pipeline_.inputs[number];
  const std::int64_t start =
      input.start +
      std::clamp<std::int64_t>(input.tensor_row(row), 0, input.rows - 1) * input.strides.row;
  if (input.columns == 0) {
    return input.values + start * input.item_bytes;
  }
  const std::int64_t left = left_ + stream.low.column;
  const std::int64_t right = left_ + cells_read(width_ + shared_.extra.column) + stream.high.column;
  if (!input.has_gaps && start + left * stream.items >= input.lowest &&
      start + right * stream.items - 1 <= input.highest) {
    return input.values + (start + left * stream.items) * input.item_bytes;
  }
  std::byte* line = line_of(input.ring, row);
  const std::int64_t first = std::max<std::int64_t>(left * input.columns_per_cell, 0);
  const std::int64_t count = std::min(right * input.columns_per_cell, input.columns) - first;
  if (std::exchange(input.held[input.ring.slot(row)], row) != row && count > 0) {
    const std::int64_t column_bytes = std::ssize(input.inner) * input.item_bytes;
    std::byte* to = line + (first - left * input.columns_per_cell) * column_bytes;
    const std::byte* from =
        input.values + (start + first * input.strides.column) * input.item_bytes;
    if (input.has_gaps) {
      gather_for(input.item_bytes)(to, from, count, input.strides.column, input.inner);
    } else {
      std::memcpy(to, from, count * column_bytes);
    }
  }
  return line;
}

std::byte* TileWorker::output_line(int number, std::int64_t row, std::int64_t column) const {
  const Layout& output = outputs_[number];
  const std::int64_t place =
      output.start + output.tensor_row(row) * output.strides.row + column * output.cell_items;
  return output.tensor_row(row) < output.rows ? output.values + place * output.item_bytes : nullptr;
}

/// Points `lines_` at the tile's first cell.
void TileWorker::find_lines(int pass, std::int64_t row) {
  const Pass& own = pipeline_.passes[pass];
  lines_.resize(own.lines.size());
  std::ranges::transform(own.lines, lines_.begin(), [&](const Line& line) -> const std::byte* {
    switch (line.of) {
      case Line::Of::Input: return input_line(line.id, row + line.row);
      case Line::Of::Buffer: return line_of(buffers_[line.id], row + line.row);
      case Line::Of::NextInput:
        return inputs_[line.id].nearest(row + line.row,
                                        left_ + width_ * own.first_part / kLineParts);
      default: break;
    }
    const std::byte* place = output_line(line.id, row, left_);
    return place != nullptr ? place : line_of(outputs_[line.id].ring, 0);
  });
}

/// Moves the last pass's `lines_` on by `cells`, or those of the outputs to their buffers.
void TileWorker::skip(std::int64_t cells, bool buffers_outputs) {
  for (std::size_t at = 0; at < lines_.size(); ++at) {
    const Line& line = pipeline_.passes[0].lines[at];
    if (line.of == Line::Of::Buffer) {
      lines_[at] += cells * size_of(pipeline_.graph.nodes[pipeline_.buffers[line.id].node].dtype);
    } else if (line.of == Line::Of::Output && buffers_outputs) {
      lines_[at] = line_of(outputs_[line.id].ring, 0);
    } else if (line.of != Line::Of::NextInput) {
      const Layout& layout = (line.of == Line::Of::Input ? inputs_ : outputs_)[line.id];
      lines_[at] += layout.columns == 0 ? 0 : cells * layout.cell_items * layout.item_bytes;
    }
  }
}

void TileWorker::run_pass(int pass, std::int64_t row, std::int64_t column, std::int64_t count) {
  using Pointers = const std::byte* const*;
  using Count = std::int64_t;
  shared_.passes[pass]->entry<Pointers, const Count*, Pointers, Count, Count, Count>()(
      lines_.data(), pipeline_.sizes.data(), shared_.tables.data(), row, column, count);
}

/// A last part of a vector is done as a whole one that overlaps the one before, if that fits.
void TileWorker::run_last_pass(std::int64_t row) {
  const int lanes = pipeline_.passes[0].lanes;
  const std::int64_t inside = std::clamp<std::int64_t>(whole_cells_ - left_, 0, width_);
  const std::int64_t direct = inside & -std::int64_t{lanes};
  find_lines(0, row);
  if (direct > 0) {
    run_pass(0, row, left_, direct);
  }
  if (direct == width_) {
    return;
  }
  const bool overlaps = direct > 0 && inside == width_;
  const std::int64_t skipped = overlaps ? width_ - lanes : direct;
  skip(skipped, !overlaps);
  run_pass(0, row, left_ + skipped, width_ - skipped);
  if (!overlaps) {
    copy_outputs(row, direct);
  }
}

/// From their buffers, which hold the tile's cells after the first `direct`.
void TileWorker::copy_outputs(std::int64_t row, std::int64_t direct) {
  for (int number = 0; number < std::ssize(outputs_); ++number) {
    const Layout& output = outputs_[number];
    const std::int64_t end =
        std::min((left_ + width_) * output.cell_items, output.columns * std::ssize(output.inner));
    const std::int64_t items = end - (left_ + direct) * output.cell_items;
    if (std::byte* to = items > 0 ? output_line(number, row, left_ + direct) : nullptr) {
      std::memcpy(to, line_of(output.ring, 0), items * output.item_bytes);
    }
  }
}

void TileWorker::run(Offset begin, Offset end) {
  left_ = begin.column;
  width_ = end.column - begin.column;
  for (Layout& input : inputs_) {
    input.held.assign(input.ring.lines, kNoRow);
  }
  for (std::int64_t row = begin.row - shared_.extra.row; row < end.row; ++row) {
    if (row % kRowsPerCheck == 0) {
      check_interrupt();
    }
    for (auto pass = static_cast<int>(pipeline_.passes.size()) - 1; pass > 0; --pass) {
      if (const Offset& extra = pipeline_.passes[pass].extra; row >= begin.row - extra.row) {
        find_lines(pass, row);
        run_pass(pass, row, left_, width_ + extra.column);
      }
    }
    if (row >= begin.row) {
      run_last_pass(row);
    }
  }
}

}  // namespace fibril::cpu
