#pragma once

#include <optional>

#include "base/arithmetic.hpp"
#include "brgemm/pack.hpp"
#include "cpu/product/axes.hpp"
#include "cpu/runtime/arena.hpp"

namespace fibril::cpu {

/// The columns of a product, as panels, with the way in which `b` is packed if it is.
struct Columns {
  Axes axes;
  brgemm::Tiling tiling;
  bool scatters = false;
  std::optional<brgemm::Packer> packer;

  [[nodiscard]] std::int64_t panels() const {
    return volume_of(axes) / run_length(tiling) * tiling.all_panels();
  }
  [[nodiscard]] std::int64_t first_column(std::int64_t panel) const {
    return panel / tiling.all_panels() * run_length(tiling) +
           panel % tiling.all_panels() * tiling.width;
  }
};

/// Some neighbouring panels, ready for a sweep.
class PanelBlock {
 public:
  /// With room for `panels` panels of `steps` packed steps.
  PanelBlock(const Columns& columns, std::int64_t panels, std::int64_t steps,
             std::size_t word_bytes, Arena& arena);

  /// Makes panels `begin` to `end` those of `sweep`, to be packed with `steps` steps each.
  void select(std::int64_t begin, std::int64_t end, std::int64_t steps, Sweep& sweep);

  /// Packs `depth` values of k from `source`, as the steps from `first_step` on.
  void pack(const std::byte* source, std::int64_t depth, std::int64_t first_step) const {
    pack_into(packed_, source, depth, first_step);
  }
  void pack_into(std::byte* target, const std::byte* source, std::int64_t depth,
                 std::int64_t first_step) const;

  /// The words of the selected panels.
  [[nodiscard]] std::int64_t words() const { return words_; }

  [[nodiscard]] std::byte* packed() const { return packed_; }

 private:
  void chain_line_groups();

  const Columns& columns_;
  std::int64_t* table_;
  Panel* panels_;
  brgemm::LineGroup* line_groups_;
  std::byte* packed_;
  std::size_t line_group_count_ = 0;
  std::int64_t words_ = 0;
  std::array<std::int64_t, 3> selected_{-1, -1, -1};
};

}  // namespace fibril::cpu
