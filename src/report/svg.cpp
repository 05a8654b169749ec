#include <fmt/core.h>

#include <algorithm>

#include "report/layout.hpp"
#include "report/load.hpp"
#include "report/page.hpp"
#include "report/text.hpp"

namespace fibril::report {
namespace {

/// The characters that fit in a box.
constexpr std::size_t kLongestLabel = 17;

/// Arcs end upright for the length of their arrowhead, in pixels.
constexpr double kArrowLength = 7;

std::string draw_arc(std::span<const Point> route, std::string_view type) {
  std::string path;
  for (std::size_t at = 0; at < route.size(); at += 2) {
    const Point from = route[at];
    const Point to = route[at + 1];
    const double end = at + 2 == route.size() ? to.y - kArrowLength : to.y;
    path += fmt::format("{0}{1:.1f} {2:.1f}C{1:.1f} {3:.1f} {4:.1f} {3:.1f} {4:.1f} {5:.1f}",
                        at == 0 ? 'M' : 'L', from.x, from.y, (from.y + end) / 2, to.x, end);
  }
  return fmt::format(R"(<path class="stream {}" d="{}"/>)"
                     R"(<path class="arrow" d="M{:.1f} {:.1f}l-3.5 -{}h7z"/>)"
                     "\n",
                     escape_html(type), path, route.back().x, route.back().y, kArrowLength);
}

std::string draw_box(const BlockReport& block, double load, Point centre, bool is_bottleneck) {
  return fmt::format(
      R"svg(<g class="block{}" transform="translate({:.1f} {:.1f})"><title>{}: {}</title>)svg"
      R"(<rect x="{}" y="{}" width="{}" height="{}" rx="6" fill="{}"/>)"
      R"(<text y="-2">{}</text><text class="load" y="12">{:.0f}% busy</text></g>)"
      "\n",
      is_bottleneck ? " bottleneck" : "", centre.x, centre.y, escape_html(block.name),
      count_of(block.tokens, "token"), -kBoxWidth / 2, -kBoxHeight / 2, kBoxWidth, kBoxHeight,
      colour_of(load), escape_html(shorten(block.name, kLongestLabel)), 100 * load);
}

}  // namespace

std::string colour_of(double load) {
  return fmt::format("hsl({:.0f},95%,{:.0f}%)", 50 - 36 * load, 97 - 35 * load);
}

std::string draw_stage(const Simulation& simulation, int stage) {
  const std::vector<int> places = blocks_of(simulation, stage);
  std::vector<Arc> arcs;
  std::vector<std::string_view> types;
  for (int box = 0; box < std::ssize(places); ++box) {
    for (const StreamReport& input : simulation.blocks[places[box]].inputs) {
      const auto from = std::ranges::find(places, input.source) - places.begin();
      if (from < box) {
        arcs.push_back({static_cast<int>(from), box});
        types.push_back(input.type);
      }
    }
  }
  const Layout layout = lay_out(static_cast<int>(places.size()), arcs);
  std::string svg = fmt::format(
      R"(<svg role="img" aria-label="The graph of stage {0}" width="{1:.0f}" height="{2:.0f}" )"
      R"(viewBox="0 0 {1:.0f} {2:.0f}">)"
      "\n",
      stage + 1, layout.width, layout.height);
  for (std::size_t arc = 0; arc < arcs.size(); ++arc) {
    svg += draw_arc(layout.routes[arc], types[arc]);
  }
  const std::optional<int> bottleneck = bottleneck_of(simulation, stage);
  for (std::size_t box = 0; box < places.size(); ++box) {
    const BlockReport& block = simulation.blocks[places[box]];
    svg +=
        draw_box(block, load_of(simulation, block), layout.centres[box], places[box] == bottleneck);
  }
  return svg + "</svg>";
}

}  // namespace fibril::report
