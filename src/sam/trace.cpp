#include "sam/trace.hpp"

#include <fmt/format.h>

#include <cctype>
#include <utility>

namespace fibril::sam {
namespace {

constexpr std::size_t kPieceBytes = 1 << 16;

std::string identifier(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

}  // namespace

Trace::Trace(std::span<const Graph* const> stages, std::function<void(std::string_view)> write)
    : write_(std::move(write)), text_("$timescale 1ns $end\n") {
  std::size_t wire = 0;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    text_ += fmt::format("$scope module stage{} $end\n", stage + 1);
    int number = 0;
    for (const Node& node : stages[stage]->nodes) {
      text_ += fmt::format("$scope module b{}_{} $end\n", number++,
                           identifier(stages[stage]->name(node)));
      for (std::size_t output = 0; output < node.outputs.size(); ++output) {
        text_ +=
            fmt::format("$var wire 2 k{0} {1}{2}_kind $end\n$var wire 64 d{0} {1}{2}_data $end\n",
                        wire++, name_of(node.outputs[output].type), output);
      }
      text_ += "$upscope $end\n";
    }
    text_ += "$upscope $end\n";
  }
  text_ += "$enddefinitions $end\n";
}

void Trace::start_stage() {
  first_wire_ += wires_.size();
  wires_.clear();
}

void Trace::record(const std::vector<BlockPointer>& blocks) {
  text_ += fmt::format("#{}\n", cycle_++);
  std::size_t number = 0;
  for (const BlockPointer& block : blocks) {
    for (const Outlet& outlet : block->out) {
      Wire& wire = number < wires_.size() ? wires_[number] : wires_.emplace_back();
      const bool is_driven = std::exchange(wire.tokens, outlet.tokens) != outlet.tokens;
      const Token& token = outlet.last;
      if (is_driven) {
        text_ += fmt::format(
            "b{1:b} k{0}\nb{2:b} d{0}\n", first_wire_ + number, static_cast<int>(token.kind),
            static_cast<std::uint64_t>(token.is_stop() ? token.level : token.payload));
      } else if (wire.is_driven) {
        text_ += fmt::format("bz k{0}\nbz d{0}\n", first_wire_ + number);
      }
      wire.is_driven = is_driven;
      ++number;
    }
  }
  if (text_.size() >= kPieceBytes) {
    write_(std::exchange(text_, {}));
  }
}

void Trace::finish() {
  write_(text_ + fmt::format("#{}\n", cycle_));
}

}  // namespace fibril::sam
