// A netlist as it is being built.

#pragma once

#include <optional>

#include "onyx/layout/netlist.hpp"

namespace fibril::onyx {

class NetlistBuilder {
 public:
  using Inputs = std::vector<std::optional<Pin>>;

  /// `inputs` go by port. Returns its output 0.
  Pin add(std::string name, Core core, Inputs inputs = {}, Readings readings = {});

  /// For a hint, which runs backwards.
  void connect(const Pin& source, const Pin& sink);

  [[nodiscard]] int size() const { return static_cast<int>(cells_.size()); }
  [[nodiscard]] const Cell& cell(int number) const { return cells_[number]; }
  [[nodiscard]] const Inputs& inputs(int number) const { return inputs_[number]; }
  [[nodiscard]] int count(TileKind kind) const;

  /// Side by side, each a group. Cell c of copy n is number n * size() + c.
  [[nodiscard]] Netlist copies(int count) const;

 private:
  std::vector<Cell> cells_;
  std::vector<Inputs> inputs_;
};

}  // namespace fibril::onyx
