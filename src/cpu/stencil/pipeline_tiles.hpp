#pragma once

#include "cpu/runtime/call.hpp"
#include "cpu/stencil/pipeline.hpp"
#include "jit/jit.hpp"

namespace fibril::cpu {

/// What the tiles of one run of a pipeline share.
struct PipelineRun {
  const stencil::Pipeline& pipeline;
  const Call& call;  ///< with the outputs, which are contiguous
  std::span<const std::shared_ptr<const jit::Code>> passes;
  std::vector<const std::byte*> tables;
  stencil::Offset extra;  ///< the most of any pass
};

/// One thread's line buffers. Kernels move whole vectors without masks, so a line of an input or an
/// output goes through a buffer too where a vector would leave the tensor, or its items have gaps.
class TileWorker {
 public:
  explicit TileWorker(const PipelineRun& shared);

  /// Writes the outputs' cells from `begin` to below `end`, which is at most a strip further.
  void run(stencil::Offset begin, stencil::Offset end);

 private:
  /// Lines in scratch memory, which are reused in turn.
  struct Ring {
    std::int64_t start = 0;  ///< in bytes, as is the pitch
    std::int64_t pitch = 0;
    std::int64_t lines = 1;

    [[nodiscard]] std::int64_t slot(std::int64_t row) const;
  };

  /// A stream in its tensor's memory. Places and strides count items.
  struct Layout {
    std::byte* values = nullptr;
    std::int64_t item_bytes = 0;
    std::int64_t cell_items = 0;
    std::int64_t start = 0;  ///< of row 0 and column 0 of the tensor
    stencil::Subscript row;
    std::int64_t rows = 1;  ///< of the tensor, as are the columns
    std::int64_t columns = 0;
    std::int64_t columns_per_cell = 0;
    stencil::Offset strides;
    std::vector<std::int64_t> inner{0};  ///< the places of a column's items
    bool has_gaps = false;
    std::int64_t lowest = 0;  ///< of any entry of the tensor
    std::int64_t highest = 0;
    Ring ring;
    std::vector<std::int64_t> held;  ///< by slot: the row of the grid that is there

    [[nodiscard]] std::int64_t tensor_row(std::int64_t step) const {
      return row.step * step + row.first;
    }
    /// A cell of the grid, or the nearest entry of the tensor.
    [[nodiscard]] const std::byte* nearest(std::int64_t step, std::int64_t cell) const;
  };

  Ring add_ring(std::int64_t lines, std::int64_t line_bytes);
  [[nodiscard]] Layout layout_of(const stencil::Stream& stream) const;
  [[nodiscard]] std::byte* line_of(const Ring& ring, std::int64_t row) const;
  const std::byte* input_line(int input, std::int64_t row);
  /// Null if the tensor has no such row.
  [[nodiscard]] std::byte* output_line(int output, std::int64_t row, std::int64_t column) const;
  void find_lines(int pass, std::int64_t row);
  void skip(std::int64_t cells, bool buffers_outputs);
  void run_pass(int pass, std::int64_t row, std::int64_t column, std::int64_t count);
  void copy_outputs(std::int64_t row, std::int64_t direct);
  void run_last_pass(std::int64_t row);

  const PipelineRun& shared_;
  const stencil::Pipeline& pipeline_;
  std::vector<Ring> buffers_;
  std::vector<Layout> inputs_;
  std::vector<Layout> outputs_;
  std::int64_t whole_cells_;  // how many of a row lie inside every output
  std::int64_t scratch_bytes_ = 0;
  Buffer scratch_;
  std::vector<const std::byte*> lines_;
  std::int64_t left_ = 0;  // of the tile
  std::int64_t width_ = 0;
};

}  // namespace fibril::cpu
