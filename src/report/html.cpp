// A simulation as one page.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "fibril/report.hpp"
#include "io/streams/output.hpp"
#include "report/estimates.hpp"
#include "report/load.hpp"
#include "report/page.hpp"
#include "report/text.hpp"

namespace fibril {
namespace {

using report::escape_html;
using report::with_commas;

// The policy makes a browser run and fetch nothing, whatever a name holds.
constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Fibril: a simulation</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 1400px; margin: 0 auto; padding: 16px 24px; overflow-wrap: anywhere; }
h1 { font-size: 24px; margin: 8px 0; }
h2 { font-size: 18px; margin: 28px 0 4px; padding-top: 16px; border-top: 1px solid #d5d9de; }
p { margin: 6px 0; }
code { font-family: ui-monospace, monospace; }
.verdict { padding: 8px 12px; background: #fff4ec; border-left: 4px solid #b3261e; }
.notice { padding: 8px 12px; background: #fffbe6; border-left: 4px solid #b58900; }
.facts { display: grid; grid-template-columns: max-content 1fr; gap: 2px 16px; margin: 12px 0; }
.facts dt, .legend { color: #57606a; }
.facts dd { margin: 0; }
.facts code { padding: 0 4px; background: #eef1f4; border-radius: 3px; }
.legend { display: flex; flex-wrap: wrap; gap: 4px 20px; font-size: 13px; }
.legend i { padding: 1px 8px; font-style: normal; color: #1c2128; }
.stage { display: flex; flex-wrap: wrap; gap: 16px 40px; align-items: flex-start; margin-top: 12px; }
.stage > div { max-width: 100%; overflow-x: auto; }
.stream { fill: none; stroke: #57606a; stroke-width: 1.2; }
.crd { stroke: #1f63b5; stroke-dasharray: 6 3; }
.ref { stroke-width: 2.2; }
.val { stroke: #17753c; }
.repsig { stroke: #8250df; stroke-width: 1.6; stroke-dasharray: 1.5 3; }
.arrow { fill: #57606a; }
.block rect { stroke: #8c959f; }
.block text { font-size: 12px; text-anchor: middle; fill: #000; }
.block .load { font-size: 10px; }
.bottleneck { font-weight: 600; }
.bottleneck rect { stroke: #7a130d; stroke-width: 3; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 10px; text-align: right; border-bottom: 1px solid #e6e9ec;
         overflow-wrap: normal; }
th:first-child, td:first-child { text-align: left; }
)";

bool has_graphs(const Simulation& simulation) {
  return !simulation.chip || !std::ranges::all_of(simulation.chip->stages, &FloorPlan::is_static);
}

std::string legend(bool with_streams) {
  std::string html = R"(<div class="legend"><span>Share of cycles busy: )";
  for (const int percent : {0, 25, 50, 75, 100}) {
    html += fmt::format(R"(<i style="background:{}">{}%</i>)", report::colour_of(percent / 100.),
                        percent);
  }
  html += "</span>";
  if (!with_streams) {
    return html + "</div>\n";
  }
  for (const auto& [type, meaning] : {std::pair{"crd", "coordinates"},
                                      {"ref", "references"},
                                      {"val", "values"},
                                      {"repsig", "repeat signals"}}) {
    html += fmt::format(R"(<span><svg width="30" height="10">)"
                        R"(<path class="stream {}" d="M0 5h30"/></svg> {}</span>)",
                        type, meaning);
  }
  return html + "</div>\n";
}

std::string summary(const Simulation& simulation) {
  std::map<std::string, int> used = simulation.primitives;
  std::erase_if(used, [](const auto& item) { return item.second == 0; });
  const auto format = [](const auto& item) {
    return fmt::format("{}: <code>{}</code>", escape_html(item.first), escape_html(item.second));
  };
  const auto primitive = [](const auto& item) {
    return fmt::format("{} {}", item.second, escape_html(item.first));
  };
  const auto notice = [](const std::string& text) {
    return fmt::format("<p class=\"notice\">{}</p>\n", escape_html(text));
  };
  const std::string facts = fmt::format(
      "<dl class=\"facts\"><dt>Formats</dt><dd>{}</dd><dt>Primitives</dt><dd>{}</dd></dl>\n",
      join(simulation.formats, ", ", format), join(used, ", ", primitive));
  return fmt::format(
      "<h1>{} in {}</h1>\n<p class=\"verdict\">{}{}</p>\n{}{}",
      escape_html(join(simulation.names, ", ")), report::count_of(simulation.cycles, "cycle"),
      simulation.chip ? escape_html(report::describe_time(*simulation.chip)) + " " : "",
      escape_html(describe_bottleneck(simulation)), join(simulation.notices, "", notice),
      has_graphs(simulation) ? facts : "");
}

std::string table_of_blocks(const Simulation& simulation, int stage) {
  std::string html =
      "<table>\n<tr><th>Block</th><th>Load</th><th>Tokens</th><th>Busy</th><th>Stalled</th>"
      "<th>Deepest queue</th></tr>\n";
  const std::optional<int> bottleneck = report::bottleneck_of(simulation, stage);
  for (const int place : report::blocks_of(simulation, stage)) {
    const BlockReport& block = simulation.blocks[place];
    const double load = report::load_of(simulation, block);
    html += fmt::format(
        "<tr{}><td>{}</td><td style=\"background:{}\">{:.0f}%</td>"
        "<td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>\n",
        place == bottleneck ? " class=\"bottleneck\"" : "", escape_html(block.name),
        report::colour_of(load), 100 * load, with_commas(block.tokens), with_commas(block.busy),
        with_commas(block.stalled), with_commas(block.deepest_queue));
  }
  return html + "</table>";
}

std::string section_of(const Simulation& simulation, int stage) {
  const StageReport& report = simulation.stages[stage];
  const bool is_alone = simulation.stages.size() == 1;
  std::string remarks;
  if (!report.order.empty()) {
    remarks = fmt::format("The loop order is {}. ", join(report.order, ", "));
  }
  remarks += is_alone ? "" : report::describe_bottleneck(simulation, stage);
  const std::string graph =
      report::is_static(simulation, stage)
          ? ""
          : fmt::format("<div class=\"stage\">\n<div>{}</div>\n<div>{}</div>\n</div>\n",
                        report::draw_stage(simulation, stage), table_of_blocks(simulation, stage));
  return fmt::format("<h2>{}<code>{}</code></h2>\n<p>{}</p>\n{}{}",
                     is_alone ? "" : fmt::format("Stage {}: ", stage + 1),
                     escape_html(report.formula), escape_html(remarks),
                     simulation.chip ? report::present_floor_plan(*simulation.chip,
                                                                  simulation.chip->stages.at(stage))
                                     : "",
                     graph);
}

}  // namespace

std::string to_html(const Simulation& simulation) {
  std::string html = fmt::format("{}{}</style>\n</head>\n<body>\n{}{}", kHead,
                                 simulation.chip ? report::chip_style() : "", summary(simulation),
                                 legend(has_graphs(simulation)));
  html += simulation.chip ? report::present_estimates(*simulation.chip) : "";
  for (int stage = 0; stage < std::ssize(simulation.stages); ++stage) {
    html += section_of(simulation, stage);
  }
  return html + "</body>\n</html>\n";
}

void write_report(const std::filesystem::path& path, const Simulation& simulation) {
  io::Output output(path, /*may_compress=*/false);
  output.write(to_html(simulation));
  output.commit();
}

}  // namespace fibril
