#pragma once

// A layered drawing of a graph without cycles, which flows from top to bottom.

#include <span>
#include <vector>

namespace fibril::report {

// In pixels.
inline constexpr double kBoxWidth = 132;
inline constexpr double kBoxHeight = 36;

struct Point {
  double x = 0;
  double y = 0;
};

/// `from` is less than `to`.
struct Arc {
  int from = 0;
  int to = 0;
};

struct Layout {
  double width = 0;
  double height = 0;
  std::vector<Point> centres;  ///< of the boxes
  /// By arc: where it leaves one layer and where it enters the next, for each gap that it crosses.
  std::vector<std::vector<Point>> routes;
};

Layout lay_out(int boxes, std::span<const Arc> arcs);

}  // namespace fibril::report
