// The command `mine`.

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "chip.hpp"
#include "commands.hpp"
#include "fibril/error.hpp"
#include "fibril/mining.hpp"
#include "operands.hpp"
#include "print.hpp"
#include "program_file.hpp"

namespace fibril::cli {
namespace {

bool is_there(const std::string& path) {
  std::error_code ignored;  // a long formula is no valid name
  return std::filesystem::exists(path, ignored);
}

/// `NAME=OPERAND`. A formula such as `s=A(i)*B(i)` differs by its brackets.
bool is_operand(const std::string& word) {
  const auto end = std::ranges::find_if(word, [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '_' && letter < 0x80;
  });
  return end != word.begin() && end != word.end() && *end == '=' &&
         (word.find('(') == std::string::npos || is_there(std::string(end + 1, word.end())));
}

Workload workload_of(const std::string& word) {
  const bool is_file = word.find('=') == std::string::npos || is_there(word);
  return {word, is_file ? load_program(word) : word};
}

/// It goes to each earlier program that reads that name, and has none for it yet.
void give_operand(const std::string& word, const TensorFlags& flags,
                  std::vector<Workload>& workloads) {
  const std::string name = word.substr(0, word.find('='));
  const std::array<std::string_view, 1> names{name};
  const Tensor tensor = load_operand(name, word.substr(name.size() + 1), flags);
  bool is_taken = false;
  for (Workload& workload : workloads) {
    if (std::ranges::count(cached_kernel(workload.program, names).inputs(), name) > 0) {
      is_taken = workload.operands.emplace(name, tensor).second || is_taken;
    }
  }
  if (!is_taken) {
    throw Error(ErrorKind::Value,
                fmt::format("no program before {} needs an operand {}", word, name));
  }
}

}  // namespace

void mine(const Arguments& arguments) {
  const TensorFlags flags(arguments);
  std::vector<Workload> workloads;
  for (const std::string& word : arguments.operands) {
    if (is_operand(word)) {
      give_operand(word, flags, workloads);
    } else {
      workloads.push_back(workload_of(word));
    }
  }
  for (const auto& [name, dtype] : flags.dtypes) {
    if (std::ranges::none_of(workloads,
                             [&](const Workload& own) { return own.operands.contains(name); })) {
      throw UsageError(fmt::format("--dtype {}={} names no operand", name, dtype));
    }
  }
  Arguments start = arguments;
  start.chip = arguments.chip.value_or("amber");
  const Mining mining =
      fibril::mine(workloads, {chip_of(start), arguments.budget, arguments.support});
  for (const std::string& path : arguments.destinations) {
    save_chip(path, mining.chip);
  }
  print_text(arguments.json ? to_json(mining) + "\n" : to_text(mining));
}

}  // namespace fibril::cli
