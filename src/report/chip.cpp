#include <fmt/core.h>

#include "base/text.hpp"
#include "report/estimates.hpp"
#include "report/page.hpp"
#include "report/text.hpp"

namespace fibril::report {
namespace {

constexpr std::string_view kStyle = R"(h3 { font-size: 15px; margin: 8px 0 4px; }
.totals { display: flex; flex-wrap: wrap; gap: 12px; margin: 12px 0; }
.totals div { padding: 8px 16px; background: #f3f5f7; border-radius: 6px; }
.totals dt { font-size: 13px; color: #57606a; }
.totals dd { margin: 0; font-size: 22px; }
.bar { width: 80px; }
.bar div { height: 10px; background: #1f63b5; }
summary { margin-top: 16px; font-weight: 600; cursor: pointer; }
.areas { columns: 260px; column-gap: 40px; margin: 8px 0; font-size: 13px; }
.areas div { display: flex; justify-content: space-between; gap: 12px; break-inside: avoid;
             padding: 3px 10px; border-bottom: 1px solid #e6e9ec; }
.areas dd { margin: 0; white-space: nowrap; }
.legend { align-items: center; }
.legend svg { vertical-align: middle; }
.floor { display: block; max-width: 100%; height: auto; margin: 4px 0 20px; }
.floor text { font-size: 10px; text-anchor: middle; fill: #57606a; }
.spare-pe { stroke: #f1f3f5; }
.spare-mem { stroke: #dfe5ea; }
.track path { fill: none; stroke-width: 1.5; stroke-linejoin: round; }
.track rect { fill: #1c2128; }
.bit path { stroke-dasharray: 3 2; }
.tile rect { stroke: #57606a; }
.tile .mem { stroke: #1c2128; stroke-width: 2; }
.tile text { fill: #000; }
.track:hover path, .tile:hover rect { stroke: #b3261e; stroke-width: 3; }
)";

std::string item(std::string_view term, std::string_view html) {
  return fmt::format("<dt>{}</dt><dd>{}</dd>", escape_html(term), html);
}

std::string boxed_item(std::string_view term, std::string_view html) {
  return "<div>" + item(term, html) + "</div>\n";
}

std::string breakdown(std::string_view title, const std::vector<Share>& parts, double whole,
                      std::string (*spell)(double)) {
  const auto row = [&](const Share& part) {
    return fmt::format(R"(<tr><td>{0}</td><td>{1}</td><td>{2:.1f}%</td>)"
                       R"(<td class="bar"><div style="width:{2:.1f}%"></div></td></tr>)",
                       escape_html(part.name), spell(part.value),
                       100 * share_of(part.value, whole));
  };
  return fmt::format("<div><h3>{}</h3>\n<table>\n{}\n</table></div>\n", title,
                     join(parts, "\n", row));
}

/// The areas whose names start with `group` and a colon, without that.
std::vector<Share> areas_in(const ChipReport& chip, std::string_view group) {
  const std::string prefix = fmt::format("{}: ", group);
  std::vector<Share> parts;
  for (const Share& part : chip.area) {
    if (part.name.starts_with(prefix)) {
      parts.push_back({part.name.substr(prefix.size()), part.value});
    }
  }
  return parts;
}

std::string areas_of_parts(const ChipReport& chip) {
  const auto area = [](const Share& part) { return boxed_item(part.name, as_area(part.value)); };
  std::string html = "<details><summary>Estimated area of one of each part</summary>\n";
  for (const auto& [group, title] : {std::pair{"tile", "Tiles"},
                                     {"part of a tile", "Parts of a tile"},
                                     {"controller", "Controllers"},
                                     {"operation", "PE operations"}}) {
    html += fmt::format("<h3>{}</h3>\n<dl class=\"areas\">\n{}</dl>\n", title,
                        join(areas_in(chip, group), "", area));
  }
  return html + "</details>\n";
}

/// The pairs of tiles of a huge tensor can be too many for an integer.
std::string spell_count(double count) {
  return count < 1e15 ? with_commas(static_cast<std::int64_t>(count))
                      : fmt::format("{:.3g}", count);
}

std::string totals(const Estimates& estimates) {
  return R"(<dl class="totals">)" + boxed_item("Estimated time", as_time(estimates.seconds)) +
         boxed_item("Estimated energy", as_energy(estimates.energy_pj)) +
         boxed_item("Estimated energy-delay product", as_energy_delay(estimates.energy_delay())) +
         boxed_item("Estimated area", as_area(estimates.area_um2)) + "</dl>\n";
}

}  // namespace

std::string_view chip_style() {
  return kStyle;
}

std::string present_estimates(const ChipReport& chip) {
  const Estimates estimates = estimates_of(chip);
  const std::string breakdowns =
      breakdown("Estimated time", chip.time, chip.seconds, as_time) +
      breakdown("Estimated energy", chip.energy, chip.energy_pj, as_energy) +
      breakdown("Estimated area", areas_in(chip, "die"), estimates.area_um2, as_area);
  return fmt::format(
      "<h2>Estimates for the chip <code>{}</code></h2>\n"
      "<p>A model gives these figures from counted activity. None was measured on a chip. "
      "The run uses {}, and its bitstream has {}.</p>\n{}<div class=\"stage\">\n{}</div>\n"
      "<p>The global buffer takes an estimated {} with clock gating, and {} without.</p>\n{}",
      escape_html(chip.chip), describe_tiles(chip), count_of(std::ssize(chip.bitstream), "byte"),
      totals(estimates), breakdowns, as_energy(chip.buffer_energy_pj),
      as_energy(chip.ungated_buffer_energy_pj), areas_of_parts(chip));
}

std::string present_floor_plan(const ChipReport& chip, const FloorPlan& plan) {
  const auto side = [](const auto& size) {
    return fmt::format("{}: {}", escape_html(size.first), size.second);
  };
  const std::string copies =
      plan.is_static
          ? item("Unroll", escape_html(describe_unroll(plan))) + item("Stored", describe_rate(plan))
          : item("Copies of the graph", std::to_string(plan.copies));
  const std::string skipped = plan.is_static ? ""
                                             : fmt::format("; {} skipped for an empty side",
                                                           spell_count(plan.skipped_launches));
  const std::string facts =
      copies +
      item("Estimated clock", fmt::format("{:.0f} MHz; the longest path takes {} ps",
                                          plan.megahertz, plan.critical_picoseconds)) +
      item(plan.is_static ? "Sides of a tile" : "Sides of a MEM tile",
           plan.tile_sizes.empty() ? "none" : join(plan.tile_sizes, ", ", side)) +
      item("Launches", fmt::format("{}, running for {}{}", with_commas(plan.launches),
                                   count_of(plan.running_cycles, "cycle"), skipped)) +
      item("Fillings of the global buffer", with_commas(plan.buffer_tiles));
  return fmt::format("<dl class=\"facts\">{}</dl>\n{}", facts, draw_floor_plan(chip, plan));
}

}  // namespace fibril::report
