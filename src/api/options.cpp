#include "api/options.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace fibril::api {
namespace {

std::vector<int> outputs_of(const lang::Program& program, const std::vector<std::string>& names) {
  std::vector<int> outputs;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(program.tensors, name, &lang::Symbol::name);
    if (found == program.tensors.end() || found->statement < 0) {
      fail(ErrorKind::Value, "outputs names {}, which no statement of the program defines", name);
    }
    if (std::ranges::count(names, name) > 1) {
      fail(ErrorKind::Value, "outputs names {} twice", name);
    }
    outputs.push_back(static_cast<int>(found - program.tensors.begin()));
  }
  return outputs.empty() ? std::vector{program.statements.back().tensor} : outputs;
}

/// One string may hold several names: between commas or blanks, or else a letter each.
std::vector<std::string> split_order(const std::string& text, const std::set<std::string>& known) {
  const bool is_list = text.find_first_of(", ") != std::string::npos || known.contains(text);
  std::vector<std::string> names(1);
  for (const char letter : text) {
    const bool separates = letter == ',' || letter == ' ';
    const bool continues = (static_cast<unsigned char>(letter) & 0xc0) == 0x80;
    if (separates || (!is_list && !continues)) {
      names.emplace_back();
    }
    names.back().append(separates ? 0 : 1, letter);
  }
  std::erase(names, "");
  return names;
}

std::vector<std::string> order_of(const lang::Program& program,
                                  const std::vector<std::string>& given) {
  std::set<std::string> known;
  for (const lang::Index& index : program.indices) {
    if (index.sized_tensor < 0) {
      known.insert(index.name);
    }
  }
  std::vector<std::string> order = given.size() == 1 ? split_order(given[0], known) : given;
  for (const std::string& name : order) {
    if (!known.contains(name)) {
      fail(ErrorKind::Value, "order names {}, which is not an index of the program ({})", name,
           join(known, ", "));
    }
    if (std::ranges::count(order, name) > 1) {
      fail(ErrorKind::Value, "order names {} twice", name);
    }
  }
  return order;
}

}  // namespace

plan::Request request_of(const lang::Program& program, const Options& options) {
  plan::Request request{outputs_of(program, options.outputs), std::nullopt,
                        order_of(program, options.order), options.fuse};
  request.prunes = options.prune;
  if (options.format && options.format != kAnyOrder) {
    const int last = program.tensors[std::ranges::max(request.outputs)].statement;
    request.format =
        Format::parse(*options.format, static_cast<int>(program.statements[last].indices.size()));
  }
  return request;
}

std::vector<std::string_view> names_of(const Operands& operands) {
  const auto names = std::views::keys(operands);
  return {names.begin(), names.end()};
}

std::vector<std::string> tensor_names(const lang::Program& program,
                                      const std::vector<int>& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const int tensor : tensors) {
    names.push_back(program.tensors[tensor].name);
  }
  return names;
}

std::vector<const Tensor*> arrange(const std::vector<std::string>& inputs,
                                   const Operands& operands) {
  std::vector<const Tensor*> arranged(inputs.size());
  for (const auto& [name, tensor] : operands) {
    const auto input = std::ranges::find(inputs, name);
    if (input == inputs.end()) {
      fail(ErrorKind::Value, "{} is not an input of the program, whose inputs are: {}", name,
           join(inputs, ", "));
    }
    arranged[input - inputs.begin()] = &tensor;
  }
  return arranged;
}

void refuse_missing(const lang::Program& program, std::size_t input) {
  const lang::Symbol& symbol = program.tensors[program.inputs[input]];
  lang::refuse_at(
      program.text, {symbol.place},
      fmt::format("unknown name {}: it is neither a function, an earlier statement nor an "
                  "operand that was given",
                  symbol.name));
}

Job::Job(std::string_view text, const Operands& operands, const Options& options)
    : program(lang::read_program(text, names_of(operands))),
      request(request_of(program, options)),
      inputs(arrange(tensor_names(program, program.inputs), operands)) {
  if (const auto missing = std::ranges::find(inputs, nullptr); missing != inputs.end()) {
    refuse_missing(program, missing - inputs.begin());
  }
  checked = lang::check(program, inputs, checks_of(options));
}

}  // namespace fibril::api
