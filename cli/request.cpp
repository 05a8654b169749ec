#include "request.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fibril/error.hpp"

namespace fibril::cli {
namespace {

using Names = std::vector<std::string>;

void refuse_unbuilt(const Arguments& arguments) {
  if (arguments.target != "cpu") {
    throw Error(ErrorKind::Value,
                fmt::format("--target {} is not built yet; use --target cpu", arguments.target));
  }
  if (arguments.stage == "sam") {
    throw Error(ErrorKind::Value, "--stage sam is not built yet; use plan, loops, llvm or asm");
  }
  if (arguments.report) {
    throw Error(ErrorKind::Value, "--report is not built yet; it describes a simulation");
  }
}

void check_names(const Settings& settings, std::string_view flag, const Names& known) {
  for (const auto& [name, value] : settings) {
    if (std::ranges::count(known, name) > 0) {
      continue;
    }
    std::string choices;
    for (const std::string& choice : known) {
      choices += (choices.empty() ? "" : ", ") + choice;
    }
    if (name.empty()) {
      throw UsageError(fmt::format("{} {} needs a name, as in NAME={}; choose from: {}", flag,
                                   value, value, choices));
    }
    throw Error(ErrorKind::Value, fmt::format("{} {}={}: unknown name {}; choose from: {}", flag,
                                              name, value, name, choices));
  }
}

/// A value without a name is that of the only result.
void name_the_result(Settings& settings, std::string_view flag, const Names& results) {
  if (results.size() == 1 && settings.contains("")) {
    if (!settings.emplace(results[0], settings[""]).second) {
      throw UsageError(fmt::format("{} {} is given twice", flag, results[0]));
    }
    settings.erase("");
  }
}

Options options_of(const Arguments& arguments) {
  Options options{.order = arguments.order,
                  .fuse = arguments.fuse,
                  .outputs = arguments.outputs,
                  .constant = arguments.constant};
  for (const auto& [index, text] : parse_named_settings(arguments.extents, "--extents")) {
    const std::optional<std::int64_t> extent = parse_as<std::int64_t>(text);
    if (!extent) {
      throw UsageError(
          fmt::format("the extent of {} must be a whole number, not '{}'", index, text));
    }
    options.extents[index] = *extent;
  }
  return options;
}

}  // namespace

Request::Request(const Arguments& arguments)
    : program(arguments.program),
      sources(parse_named_settings(arguments.operands, "operand")),
      flags(arguments),
      options(options_of(arguments)),
      results(arguments.outputs),
      destinations(parse_settings(arguments.destinations, "-o")) {
  refuse_unbuilt(arguments);
  if (results.empty()) {
    std::vector<std::string_view> operands;
    for (const auto& [name, source] : sources) {
      operands.push_back(name);
    }
    results = cached_kernel(program, operands).outputs();
  }
  if (const auto dtype = flags.dtypes.extract("")) {
    options.dtype = parse_dtype(dtype.mapped());
  }
  name_the_result(flags.formats, "--format", results);
  name_the_result(destinations, "-o", results);
  if (results.size() == 1) {
    options.format = find_setting(flags.formats, results[0]);
  }
  Names names;
  for (const auto& [name, source] : sources) {
    names.push_back(name);
  }
  check_names(flags.dtypes, "--dtype", names);
  check_names(flags.shapes, "--shape", names);
  check_names(flags.fills, "--fill", names);
  check_names(destinations, "-o", results);
  names.insert(names.end(), results.begin(), results.end());
  check_names(flags.formats, "--format", names);
}

Operands Request::load_operands() const {
  Operands operands;
  for (const auto& [name, source] : sources) {
    operands.emplace(name, load_operand(name, source, flags));
  }
  return operands;
}

Kernel Request::compile(const Operands& operands) const {
  Kernel kernel = fibril::compile(program, operands, options);
  for (const std::string& input : kernel.inputs()) {
    if (!sources.contains(input)) {
      throw Error(ErrorKind::Value,
                  fmt::format("the program needs an operand {0}; give it as {0}=FILE", input));
    }
  }
  check_names(sources, "operand", kernel.inputs());
  return kernel;
}

}  // namespace fibril::cli
