#include "onyx/dense/streams.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace fibril::onyx::dense {
namespace {

using std::int64_t;

/// Positions of the loops, from the start of a tile.
struct Box {
  std::vector<int64_t> first;
  std::vector<int64_t> counts;
};

/// A window whose axes have those linear forms as their coordinates. The last is the fastest.
Window window_over(std::span<const Affine> forms, const Box& box, int64_t stride) {
  Window window{.axes = std::vector<Window::Axis>(forms.size())};
  for (auto at = std::ssize(forms) - 1; at >= 0; --at) {
    Window::Axis& axis = window.axes[at] = {forms[at], 1, stride};
    for (int loop = 0; loop < std::ssize(box.counts); ++loop) {
      const int64_t factor = forms[at].factor(loop);
      const int64_t span =
          std::min(saturating_multiply(std::abs(factor), box.counts[loop] - 1), int64_t{1} << 48);
      axis.start.constant += factor * box.first[loop] - (factor < 0 ? span : 0);
      axis.count += span;
    }
    stride = saturating_multiply(stride, axis.count);
  }
  return window;
}

/// An axis for each loop that `is_used`. The subscripts may be any.
Window by_loops(const Read& read, const Box& box, int64_t stride, FunctionRef<bool(int)> is_used) {
  std::vector<Affine> forms(box.counts.size());
  for (int loop = 0; loop < std::ssize(forms); ++loop) {
    forms[loop] = is_used(loop) ? Affine::variable(loop) : Affine();
  }
  Window window = window_over(forms, box, stride);
  window.tensor = read.tensor;
  window.subscripts = read.subscripts;
  return window;
}

/// An axis for each subscript, so that I(y + r) has each entry once. None if one has a quotient.
std::optional<Window> by_subscripts(const Read& read, const Box& box) {
  std::vector<int> order(read.subscripts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](int mode) { return read.subscripts[mode].factors.size(); });
  std::vector<Affine> forms;
  std::vector<Affine> subscripts(order.size());
  for (const int mode : order) {
    const Affine& own = read.subscripts[mode];
    if (!own.quotients.empty()) {
      return std::nullopt;
    }
    const int64_t step = std::accumulate(own.factors.begin(), own.factors.end(), int64_t{0},
                                         std::gcd<int64_t, int64_t>);
    subscripts[mode] =
        Affine::variable(static_cast<int>(forms.size())) * step + Affine{own.constant};
    forms.push_back(divide(Affine{.factors = own.factors}, std::max<int64_t>(step, 1)));
  }
  Window window = window_over(forms, box, 1);
  window.tensor = read.tensor;
  window.subscripts = std::move(subscripts);
  return window;
}

/// Narrows numbers that fit once the tile does.
Controller walk(const Window& window, const Raster& raster, const Box& box) {
  Controller controller;
  std::uint64_t address = window.address;
  for (const Window::Axis& axis : window.axes) {
    address += static_cast<std::uint64_t>(axis.stride) *
               (Affine{.factors = axis.start.factors}.at(box.first) - axis.start.constant);
  }
  controller.address = static_cast<int>(address);
  for (auto loop = static_cast<int>(box.counts.size()) - 1; loop >= 0; --loop) {
    std::uint64_t step = 0;
    for (const Window::Axis& axis : window.axes) {
      step += static_cast<std::uint64_t>(axis.stride) * axis.start.factor(loop);
    }
    if (box.counts[loop] > 1) {
      controller.loops.push_back({static_cast<int>(box.counts[loop]),
                                  static_cast<int>(raster.strides[loop]), static_cast<int>(step)});
    }
  }
  return controller;
}

/// The tile in the loops of the reduction, or in the others.
Box part_of_tile(const Nest& nest, const Raster& raster, bool of_passes) {
  Box box{std::vector<int64_t>(raster.tiles.size()), raster.tiles};
  for (std::size_t loop = 0; loop < box.counts.size(); ++loop) {
    if ((nest.loops[loop].role == Loop::Role::Passes) != of_passes) {
      box.counts[loop] = 1;
    }
  }
  return box;
}

void add_loop(Controller& controller, int64_t extent, int64_t cycles, int64_t addresses) {
  if (extent > 1) {
    controller.loops.push_back(
        {static_cast<int>(extent), static_cast<int>(cycles), static_cast<int>(addresses)});
  }
}

}  // namespace

Stream stream_read(const Raster& raster, const Graph& graph, int node) {
  const Read& read = graph.reads[graph.nodes[node].source];
  const Bounds& bounds = raster.bounds[node];
  Box box;
  for (std::size_t loop = 0; loop < raster.tiles.size(); ++loop) {
    box.first.push_back(bounds.low[loop]);
    box.counts.push_back(raster.tiles[loop] + bounds.high[loop] - bounds.low[loop]);
  }
  Window window = by_loops(read, box, 1, [&](int loop) { return read.uses(loop); });
  if (auto other = by_subscripts(read, box); other && other->words() < window.words()) {
    window = std::move(*other);
  }
  const Controller controller = walk(window, raster, box);
  return {{std::move(window)}, controller};
}

Stream stream_held(const Nest& nest, const Raster& raster, const Graph& graph,
                   std::span<const int> nodes) {
  const Box box = part_of_tile(nest, raster, true);
  Stream stream;
  for (const int node : nodes) {
    const Read& read = graph.reads[graph.nodes[node].source];
    Window window = by_loops(read, box, std::ssize(nodes), [&](int loop) {
      return nest.loops[loop].role == Loop::Role::Passes || read.uses(loop);
    });
    window.address = std::ssize(stream.windows);
    stream.windows.push_back(std::move(window));
  }
  add_loop(stream.controller, std::ssize(nodes), 1, 1);
  add_loop(stream.controller, raster.passes, raster.period, std::ssize(nodes));
  return stream;
}

Stream stream_result(const Nest& nest, const Raster& raster, int tensor,
                     std::span<const Lane> lanes, int64_t address) {
  const Box box = part_of_tile(nest, raster, false);
  Stream stream;
  for (const Lane& lane : lanes) {
    const Read write{tensor, lane.subscripts};
    Window window = by_loops(write, box, 1, [&](int loop) { return write.uses(loop); });
    window.address = address + std::ssize(stream.windows) * window.words();
    stream.windows.push_back(std::move(window));
  }
  stream.controller = walk(stream.windows[0], raster, box);
  add_loop(stream.controller, std::ssize(lanes), raster.period, stream.windows[0].words());
  return stream;
}

}  // namespace fibril::onyx::dense
