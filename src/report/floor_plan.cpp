#include <fmt/core.h>

#include <algorithm>

#include "report/estimates.hpp"
#include "report/layout.hpp"
#include "report/page.hpp"
#include "report/text.hpp"

namespace fibril::report {
namespace {

// In pixels.
constexpr double kPitch = 42;
constexpr double kTileSide = 20;
constexpr double kGutter = 20;      // for the numbers of the rows and columns
constexpr double kWidestLane = 11;  // from the line between two tiles' centres
constexpr double kRegisterSide = 4;

Point centre_of(int x, int y) {
  return {kGutter + (x + 0.5) * kPitch, kGutter + (y + 0.5) * kPitch};
}

/// From pale at no tokens to dark at the most.
std::string track_colour(int bits, double share) {
  return fmt::format("hsl({},75%,{:.0f}%)", bits == 1 ? 300 : 215, 78 - 53 * share);
}

/// The unused tiles of a column are the dashes of one wide line, so a large array stays a small
/// file.
std::string draw_array(const ChipReport& chip) {
  std::string svg;
  for (int x = 0; x < chip.columns; ++x) {
    const Point top = centre_of(x, 1);
    svg += fmt::format(
        R"(<text x="{0}" y="12">{1}</text><path class="{2}" d="M{0} {3}v{4}" stroke-width="{5}" )"
        R"(stroke-dasharray="{5} {6}"/>)"
        "\n",
        top.x, x, (x + 1) % chip.mem_period == 0 ? "spare-mem" : "spare-pe", top.y - kTileSide / 2,
        chip.rows * kPitch, kTileSide, kPitch - kTileSide);
  }
  for (int y = 0; y <= chip.rows; ++y) {
    svg += fmt::format(R"(<text x="10" y="{}">{}</text>)", centre_of(0, y).y + 3,
                       y == 0 ? "IO" : std::to_string(y));
  }
  return svg + "\n";
}

/// Tracks meet at the tiles' centres. Between them each bows out to its right, the further the
/// higher its number.
std::string draw_track(const RoutedTrack& track, int tracks, std::int64_t most_tokens) {
  const Point from = centre_of(track.x, track.y);
  const Point along{static_cast<double>(track.to_x - track.x),
                    static_cast<double>(track.to_y - track.y)};
  const double lane = kWidestLane * (track.number + (track.bits == 1 ? 1 : 0.5)) / tracks;
  const auto at = [&](double progress, double aside) {
    return Point{from.x + progress * kPitch * along.x - aside * along.y,
                 from.y + progress * kPitch * along.y + aside * along.x};
  };
  const Point start = at(0.25, lane);
  const Point end = at(0.75, lane);
  const Point to = at(1, 0);
  const double share =
      share_of(static_cast<double>(track.tokens), static_cast<double>(most_tokens));
  std::string svg = fmt::format(
      R"(<g class="track{}"><title>{}-bit track {} from ({}, {}) to ({}, {}){}: {}</title>)"
      R"(<path d="M{} {}L{:.1f} {:.1f} {:.1f} {:.1f} {} {}" stroke="{}"/>)",
      track.bits == 1 ? " bit" : "", track.bits, track.number, track.x, track.y, track.to_x,
      track.to_y, track.is_registered ? ", with a register" : "", count_of(track.tokens, "token"),
      from.x, from.y, start.x, start.y, end.x, end.y, to.x, to.y, track_colour(track.bits, share));
  if (track.is_registered) {
    const Point mark = at(0.4, lane);
    svg += fmt::format(R"(<rect x="{0:.1f}" y="{1:.1f}" width="{2}" height="{2}"/>)",
                       mark.x - kRegisterSide / 2, mark.y - kRegisterSide / 2, kRegisterSide);
  }
  return svg + "</g>\n";
}

std::string draw_shape(std::string_view kind, Point centre, double load) {
  const double corner = kind == "io" ? kTileSide / 2 : kind == "pe" ? 5 : 0;
  return fmt::format(
      R"(<rect class="{0}" x="{1}" y="{2}" width="{3}" height="{3}" rx="{4}" fill="{5}"/>)",
      escape_html(kind), centre.x - kTileSide / 2, centre.y - kTileSide / 2, kTileSide, corner,
      colour_of(load));
}

std::string draw_tile(const PlacedTile& tile, const FloorPlan& plan) {
  const Point centre = centre_of(tile.x, tile.y);
  const double load = std::min(
      share_of(static_cast<double>(tile.busy), static_cast<double>(plan.running_cycles)), 1.0);
  // The lanes of a static schedule share their tiles.
  const std::string copy = plan.is_static ? "" : std::to_string(tile.copy);
  return fmt::format(R"(<g class="tile"><title>{}{}{}, at ({}, {}): {:.0f}% busy</title>)"
                     R"({}<text x="{}" y="{}">{}</text></g>)"
                     "\n",
                     escape_html(tile.name), plan.is_static ? "" : ", of copy ", copy, tile.x,
                     tile.y, 100 * load, draw_shape(tile.kind, centre, load), centre.x,
                     centre.y + 3.5, copy);
}

std::string draw_key(std::int64_t most_tokens, bool shows_copies) {
  std::string html = R"(<div class="legend">)";
  const auto add = [&](std::string_view group, const std::string& mark, std::string_view meaning) {
    html += fmt::format(R"(<span><svg class="{}" width="26" height="24">{}</svg> {}</span>)", group,
                        mark, meaning);
  };
  const auto line = [](int bits, double share) {
    return fmt::format(R"(<path d="M0 12h26" stroke="{}"/>)", track_colour(bits, share));
  };
  for (const auto& [kind, meaning] : {std::pair{"pe", "PE"}, {"mem", "MEM"}, {"io", "IO"}}) {
    add("tile", draw_shape(kind, {13, 12}, 0), meaning);
  }
  add("track", line(17, 0), "no tokens");
  add("track", line(17, 1), count_of(most_tokens, "token"));
  add("track bit", line(1, 0.5), "1-bit network");
  add("track", line(17, 0.5) + R"(<rect x="11" y="10" width="4" height="4"/>)", "register");
  return fmt::format(
      "{}<span>{}Tracks keep to the right. Point at a tile or a track for more.</span></div>\n",
      html, shows_copies ? "A tile shows the number of its copy. " : "");
}

}  // namespace

std::string draw_floor_plan(const ChipReport& chip, const FloorPlan& plan) {
  std::int64_t most_tokens = 0;
  for (const RoutedTrack& track : plan.tracks) {
    most_tokens = std::max(most_tokens, track.tokens);
  }
  std::string svg = fmt::format(
      R"(<svg class="floor" role="img" aria-label="The floor plan" width="{0}" )"
      R"(viewBox="0 0 {0} {1}">)"
      "\n{2}",
      kGutter + chip.columns * kPitch, kGutter + (chip.rows + 1) * kPitch, draw_array(chip));
  for (const RoutedTrack& track : plan.tracks) {
    svg += draw_track(track, chip.tracks, most_tokens);
  }
  for (const PlacedTile& tile : plan.tiles) {
    svg += draw_tile(tile, plan);
  }
  return draw_key(most_tokens, !plan.is_static) + svg + "</svg>\n";
}

}  // namespace fibril::report
