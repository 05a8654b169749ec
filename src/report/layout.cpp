#include "report/layout.hpp"

#include <algorithm>
#include <cmath>

namespace fibril::report {
namespace {

// In pixels.
constexpr double kLayerGap = 34;
constexpr double kSideGap = 14;
constexpr double kPortGap = 16;
constexpr double kMargin = 10;

/// Passes down and up the layers. More of them cost time, and seldom change the picture.
constexpr int kSweeps = 12;

/// A box, or the place where an arc passes through a layer, which keeps boxes out of its way.
struct Slot {
  int layer = 0;
  double width = 0;
  double x = 0;
  std::vector<int> above;
  std::vector<int> below;
};

/// Each box lies below all that feed it. One that feeds more than feed it sinks as far as it can.
std::vector<int> layers_of(int boxes, std::span<const Arc> arcs) {
  std::vector<std::vector<int>> targets(boxes);
  std::vector<std::size_t> sources(boxes);
  for (const Arc& arc : arcs) {
    targets[arc.from].push_back(arc.to);
    ++sources[arc.to];
  }
  std::vector<int> layers(boxes);
  for (int box = 0; box < boxes; ++box) {
    for (const int target : targets[box]) {
      layers[target] = std::max(layers[target], layers[box] + 1);
    }
  }
  for (int box = boxes - 1; box >= 0; --box) {
    if (targets[box].size() > sources[box]) {
      layers[box] = layers[std::ranges::min(targets[box], {}, [&](int to) { return layers[to]; })];
      --layers[box];
    }
  }
  return layers;
}

class Drawing {
 public:
  Drawing(int boxes, std::span<const Arc> arcs) : boxes_(boxes) {
    for (const int layer : layers_of(boxes, arcs)) {
      add_slot(layer, kBoxWidth);
    }
    for (const Arc& arc : arcs) {
      add_chain(arc);
    }
  }

  Layout finish() {
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      std::ranges::for_each(rows_, [&](auto& row) { settle(row, sweep > 0); });
      std::for_each(rows_.rbegin(), rows_.rend(), [&](auto& row) { settle(row, true); });
    }
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      std::ranges::for_each(chains_, [&](const auto& chain) { straighten(chain); });
    }
    Layout layout{.width = align_left(), .height = top_of(std::ssize(rows_)) - kLayerGap + kMargin};
    for (int box = 0; box < boxes_; ++box) {
      layout.centres.push_back({slots_[box].x, top_of(slots_[box].layer) + kBoxHeight / 2});
    }
    for (std::size_t arc = 0; arc < chains_.size(); ++arc) {
      layout.routes.push_back(route(arc));
    }
    return layout;
  }

 private:
  static double top_of(std::ptrdiff_t layer) {
    return kMargin + static_cast<double>(layer) * (kBoxHeight + kLayerGap);
  }

  int add_slot(int layer, double width) {
    rows_.resize(std::max<std::size_t>(rows_.size(), layer + 1));
    rows_[layer].push_back(static_cast<int>(slots_.size()));
    slots_.push_back({.layer = layer, .width = width});
    return rows_[layer].back();
  }

  void add_chain(const Arc& arc) {
    std::vector<int> chain{arc.from};
    for (int layer = slots_[arc.from].layer + 1; layer < slots_[arc.to].layer; ++layer) {
      chain.push_back(add_slot(layer, 0));
    }
    chain.push_back(arc.to);
    for (std::size_t at = 1; at < chain.size(); ++at) {
      slots_[chain[at - 1]].below.push_back(chain[at]);
      slots_[chain[at]].above.push_back(chain[at - 1]);
    }
    chains_.push_back(std::move(chain));
  }

  /// Moves each slot to the mean of its neighbours, which both untangles and straightens arcs.
  void settle(std::vector<int>& row, bool by_below) {
    for (const int place : row) {
      Slot& slot = slots_[place];
      std::vector<int> neighbours = slot.above;
      if (by_below) {
        neighbours.insert(neighbours.end(), slot.below.begin(), slot.below.end());
      }
      double sum = 0;
      for (const int neighbour : neighbours) {
        sum += slots_[neighbour].x;
      }
      slot.x = neighbours.empty() ? slot.x : sum / static_cast<double>(neighbours.size());
    }
    std::ranges::stable_sort(row, {}, [&](int place) { return slots_[place].x; });
    separate(row);
  }

  /// Pushing to the right and pushing to the left both end overlaps, so their mean does too.
  void separate(const std::vector<int>& row) {
    std::vector<double> right;
    right.reserve(row.size());
    for (const int place : row) {
      right.push_back(slots_[place].x);
    }
    std::vector<double> left = right;
    const auto distance = [&](std::size_t at) {
      return (slots_[row[at - 1]].width + slots_[row[at]].width) / 2 + kSideGap;
    };
    for (std::size_t at = 1; at < row.size(); ++at) {
      right[at] = std::max(right[at], right[at - 1] + distance(at));
      const std::size_t back = row.size() - at;
      left[back - 1] = std::min(left[back - 1], left[back] - distance(back));
    }
    for (std::size_t at = 0; at < row.size(); ++at) {
      slots_[row[at]].x = (left[at] + right[at]) / 2;
    }
  }

  /// Lines a long arc up with the farthest point to which others pushed it, where there is room.
  void straighten(const std::vector<int>& chain) {
    const std::span<const int> passes = std::span(chain).subspan(1, chain.size() - 2);
    if (passes.empty()) {
      return;
    }
    const double middle = (slots_[chain.front()].x + slots_[chain.back()].x) / 2;
    const auto detour = [&](int place) { return std::abs(slots_[place].x - middle); };
    const double line = slots_[std::ranges::max(passes, {}, detour)].x;
    for (const int place : passes) {
      const std::vector<int>& row = rows_[slots_[place].layer];
      const auto own = std::ranges::find(row, place);
      double x = line;
      if (own != row.begin()) {
        x = std::max(x, slots_[own[-1]].x + slots_[own[-1]].width / 2 + kSideGap);
      }
      if (own + 1 != row.end()) {
        x = std::min(x, slots_[own[1]].x - slots_[own[1]].width / 2 - kSideGap);
      }
      slots_[place].x = x;
    }
  }

  /// Gives the width.
  double align_left() {
    double left = slots_.empty() ? 0 : slots_.front().x;
    double right = left;
    for (const Slot& slot : slots_) {
      left = std::min(left, slot.x - slot.width / 2);
      right = std::max(right, slot.x + slot.width / 2);
    }
    for (Slot& slot : slots_) {
      slot.x += kMargin - left;
    }
    return right - left + 2 * kMargin;
  }

  /// Where an arc meets a box. Those of one side are spread in the order of their other ends.
  [[nodiscard]] double port(std::size_t arc, bool is_start) const {
    const auto box_of = [&](std::size_t each) {
      return is_start ? chains_[each].front() : chains_[each].back();
    };
    const auto rank_of = [&](std::size_t each) {
      const std::vector<int>& chain = chains_[each];
      return std::pair(slots_[chain[is_start ? 1 : chain.size() - 2]].x, each);
    };
    double count = 0;
    double before = 0;
    for (std::size_t other = 0; other < chains_.size(); ++other) {
      if (box_of(other) == box_of(arc)) {
        count += 1;
        before += rank_of(other) < rank_of(arc) ? 1 : 0;
      }
    }
    const double gap = std::min(kPortGap, kBoxWidth / (count + 1));
    return slots_[box_of(arc)].x + gap * (before - (count - 1) / 2);
  }

  [[nodiscard]] std::vector<Point> route(std::size_t arc) const {
    const std::vector<int>& chain = chains_[arc];
    std::vector<Point> points;
    for (std::size_t at = 1; at < chain.size(); ++at) {
      const Slot& next = slots_[chain[at]];
      points.push_back({slots_[chain[at - 1]].x, top_of(next.layer) - kLayerGap});
      points.push_back({next.x, top_of(next.layer)});
    }
    points.front().x = port(arc, true);
    points.back().x = port(arc, false);
    return points;
  }

  int boxes_;
  std::vector<Slot> slots_;  // the boxes come first
  std::vector<std::vector<int>> rows_;
  std::vector<std::vector<int>> chains_;  // by arc, its slots
};

}  // namespace

Layout lay_out(int boxes, std::span<const Arc> arcs) {
  return Drawing(boxes, arcs).finish();
}

}  // namespace fibril::report
