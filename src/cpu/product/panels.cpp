#include "cpu/product/panels.hpp"

#include <algorithm>

namespace fibril::cpu {
namespace {

/// Between packed panels, so that those written together fall in different sets of the cache.
constexpr std::int64_t kGapWords = 16;

}  // namespace

PanelBlock::PanelBlock(const Columns& columns, std::int64_t panels, std::int64_t steps,
                       std::size_t word_bytes, Arena& arena)
    : columns_(columns),
      table_(arena.take<std::int64_t>(panels * columns.tiling.width *
                                      std::ssize(columns.axes[0].strides))),
      panels_(arena.take<Panel>(panels)),
      line_groups_(arena.take<brgemm::LineGroup>(
          columns.packer ? panels * columns.tiling.width / columns.tiling.lanes : 0)),
      packed_(arena.take<std::byte>(
          columns.packer ? panels * (columns.tiling.width * steps + kGapWords) * word_bytes : 0)) {}

void PanelBlock::select(std::int64_t begin, std::int64_t end, std::int64_t steps, Sweep& sweep) {
  if (std::exchange(selected_, {begin, end, steps}) == std::array{begin, end, steps}) {
    return;
  }
  const brgemm::Tiling& tiling = columns_.tiling;
  const std::int64_t per_run = tiling.all_panels();
  const std::int64_t count = columns_.first_column(end) - columns_.first_column(begin);
  tabulate(columns_.axes, columns_.first_column(begin), count, table_);
  sweep.columns = table_;
  sweep.column_count = count;
  sweep.panels = panels_;
  sweep.all_panels = end - begin;
  sweep.whole_panels = end - begin - (tiling.ragged > 0 ? end / per_run - begin / per_run : 0);

  Panel* whole = panels_;
  Panel* ragged = panels_ + sweep.whole_panels;
  std::int64_t column = 0;
  std::int64_t& word = words_ = 0;
  line_group_count_ = 0;
  for (std::int64_t panel = begin, in_run = begin % per_run; panel < end; ++panel) {
    const bool is_whole = in_run < tiling.panels;
    const brgemm::Tile tile{0, is_whole ? tiling.width : tiling.ragged, tiling.lanes};
    *(is_whole ? whole : ragged)++ = {columns_.packer ? word : table_[column],
                                      columns_.scatters ? 0 : table_[kResultField * count + column],
                                      column};
    for (int vector = 0; columns_.packer && vector < tile.vectors(); ++vector) {
      const std::span<const std::int64_t> lines(table_ + column + vector * tile.lanes,
                                                table_ + count);
      line_groups_[line_group_count_++] = columns_.packer->line_group(
          lines, tile.columns_in(vector), word + vector * tile.lanes, tile.width());
    }
    column += tile.columns;
    word += steps * tile.width() + kGapWords;
    in_run = in_run + 1 == per_run ? 0 : in_run + 1;
  }
  if (columns_.packer && columns_.packer->goes_across()) {
    chain_line_groups();
  }
}

/// Leaves only the first of the line groups that follow each other in the source from run to run.
void PanelBlock::chain_line_groups() {
  const auto per_run =
      static_cast<std::size_t>(ceil_divide(run_length(columns_.tiling), columns_.tiling.lanes));
  for (std::size_t next = line_group_count_; next-- > per_run;) {
    brgemm::LineGroup& before = line_groups_[next - per_run];
    if (line_groups_[next].lines[0] == before.lines[0] + 1) {
      before.repeats += std::exchange(line_groups_[next].repeats, 0);
      before.pitch = line_groups_[next].target - before.target;
    }
  }
  line_group_count_ =
      std::remove_if(line_groups_, line_groups_ + line_group_count_,
                     [](const brgemm::LineGroup& line_group) { return line_group.repeats == 0; }) -
      line_groups_;
}

void PanelBlock::pack_into(std::byte* target, const std::byte* source, std::int64_t depth,
                           std::int64_t first_step) const {
  columns_.packer->pack({line_groups_, line_group_count_}, source, depth, target, first_step);
}

}  // namespace fibril::cpu
