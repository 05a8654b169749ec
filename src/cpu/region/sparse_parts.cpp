#include "cpu/region/sparse_parts.hpp"

#include <algorithm>
#include <set>

#include "base/arithmetic.hpp"
#include "tensor/arrays.hpp"
#include "tensor/blocks.hpp"

namespace fibril::cpu {

std::vector<int> find_mask_inputs(const lang::Program& program) {
  std::set<int> tested;
  std::set<int> cancelling;
  for (const lang::Statement& statement : program.statements) {
    visit(statement.body, [&](const lang::Expr& node) {
      if (is_call(node, Op::Where)) {
        visit(node->operands[0], [&](const lang::Expr& part) {
          tested.insert(part->kind == lang::Kind::Access && part->operands.size() == 2 ? part->id
                                                                                       : -1);
        });
      }
      const bool cancels =
          node->kind == lang::Kind::Call &&
          (node->op == Op::Multiply || node->op == Op::Cast || is_division(node->op));
      for (const lang::Expr& operand : node->operands) {
        cancelling.insert(cancels && operand->kind == lang::Kind::Access ? operand->id : -1);
      }
    });
  }
  std::vector<int> places;
  for (int place = 0; place < std::ssize(program.inputs); ++place) {
    if (tested.contains(program.inputs[place]) && !cancelling.contains(program.inputs[place])) {
      places.push_back(place);
    }
  }
  return places;
}

bool has_sparse_rows(const Tensor& matrix) {
  static const Format kRows = Format::parse("csr", 2);
  const Format& format = matrix.format();
  return format == kRows || (format.is_blocked() && format == blocked_format(sides_of(format)));
}

bool fills_its_tiles(const Tensor& matrix) {
  // An entry costs about four times as much on its own as in a dense tile of this size.
  constexpr std::int64_t kCellsPerEntry = 4;
  constexpr std::int64_t kRows = 64;
  constexpr std::int64_t kColumns = 32;
  constexpr std::int64_t kSampledTiles = 3;
  constexpr std::int64_t kRowStep = 9;
  const Shape& shape = matrix.shape();
  std::int64_t entries = 0;
  std::int64_t cells = 0;
  for (std::int64_t sample = 0; sample < kSampledTiles; ++sample) {
    const std::int64_t top =
        share_start(shape[0], 2 * sample + 1, 2 * kSampledTiles) / kRows * kRows;
    std::set<std::int64_t> blocks;
    std::int64_t rows = 0;
    for (std::int64_t row = top; row < std::min(top + kRows, shape[0]); row += kRowStep, ++rows) {
      visit_stored(matrix, row, {0, shape[1]},
                   [&](std::int64_t column, std::int64_t, std::int64_t count) {
                     for (std::int64_t block = column / kColumns; block * kColumns < column + count;
                          ++block) {
                       blocks.insert(block);
                     }
                     entries += count;
                   });
    }
    cells += rows * std::ssize(blocks) * kColumns;
  }
  return entries > 0 && cells <= kCellsPerEntry * entries;
}

bool is_read_in_windows(const plan::Plan& plan, int tensor) {
  const auto reads_whole = [&](const plan::Step& step) {
    return std::ranges::count(operands_of(step), tensor) > 0;
  };
  return std::ranges::all_of(plan.steps, [&](const plan::Step& step) {
    const auto* region = std::get_if<plan::Region>(&step);
    if (region == nullptr || !region->mask) {
      return !reads_whole(step);
    }
    const auto is_too_large = [&](const plan::Region::Part& part) {
      return part.whole == tensor &&
             (part.modes.back() < 0 || std::ranges::count(part.modes, 0) == 0 ||
              std::ranges::count(part.modes, 1) == 0);
    };
    return std::ranges::none_of(region->operands, is_too_large) &&
           std::ranges::none_of(region->phases(), [&](const std::vector<plan::Step>* phase) {
             return std::ranges::any_of(*phase, reads_whole);
           });
  });
}

void visit_stored(const Tensor& matrix, std::int64_t row, Stretch columns,
                  FunctionRef<void(std::int64_t, std::int64_t, std::int64_t)> see) {
  const std::int64_t height = matrix.format().levels[0].scale;
  const std::int64_t width = matrix.format().levels[1].scale;
  const Level& level = matrix.pattern()->levels[1];
  visit_indices(level.coordinates, [&](auto all) {
    const auto fiber_end = all.begin() + level.bounds[row / height + 1];
    auto block = std::lower_bound(all.begin() + level.bounds[row / height], fiber_end,
                                  columns.begin / width);
    const auto end = std::lower_bound(block, fiber_end, ceil_divide(columns.end, width));
    while (block != end) {
      // Single entries whose columns rise by one are neighbours in memory too.
      const bool are_neighbours = height * width == 1 && end[-1] - *block == end - block - 1;
      const std::int64_t blocks = are_neighbours ? end - block : 1;
      const std::int64_t corner = *block * width;
      const std::int64_t column = std::max(corner, columns.begin);
      see(column, ((block - all.begin()) * height + row % height) * width + column - corner,
          std::min(corner + blocks * width, columns.end) - column);
      block += blocks;
    }
  });
}

void copy_sparse_part(const Tensor& matrix, Stretch rows, Stretch columns, const Tensor& tile) {
  fill_items(tile.values().data(), tile.nnz(), matrix.fill());
  visit_item(size_of(matrix.dtype()), [&]<class Item>(Item) {
    const Shape& strides = tile.pattern()->strides;
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      Item* line = tile.values().as<Item>().data() + (row - rows.begin) * strides[0];
      visit_stored(matrix, row, columns,
                   [&](std::int64_t column, std::int64_t position, std::int64_t count) {
                     const Item* source = matrix.values().as<Item>().data() + position;
                     const std::int64_t stride = strides[1];
                     Item* target = line + (column - columns.begin) * stride;
                     for (std::int64_t at = 0; at < count; ++at) {
                       target[at * stride] = source[at];
                     }
                   });
    }
  });
}

}  // namespace fibril::cpu
