#pragma once

// What the commands print: lines for people, or one JSON object.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "arguments.hpp"
#include "fibril/report.hpp"

namespace fibril::cli {

struct Result {
  std::string name;
  Tensor tensor;
  std::optional<std::string> file;
};

/// In seconds.
struct Times {
  double read = 0;
  double compile = 0;
  double run = 0;
  double write = 0;
};

/// If the command writes a file to standard output, all else is printed to standard error from
/// here on. Refuses two such files.
void keep_summary_apart(const Arguments& arguments);

void print_text(std::string_view text);
void print_run(std::span<const Result> results, const Times& times, bool json);
void print_simulation(std::span<const Result> results, const Simulation& simulation,
                      const Times& times, bool json);
void print_exploration(const Exploration& exploration, bool json);
/// To standard error.
void print_notices(std::span<const std::string> notices);
void print_chip(const Chip& chip);
void print_area(const Chip& chip, bool json);
void print_file(const std::string& file, const Tensor& tensor, bool json,
                std::string_view picture = "");
void print_stage(std::string_view stage, std::string_view text, bool json);

}  // namespace fibril::cli
