// A MEM in dense mode: aggregators and transpose buffers around the wide single-port SRAM.

#pragma once

#include <utility>

#include "base/fail.hpp"
#include "onyx/machine/static_cores.hpp"

namespace fibril::onyx {

template <class Item>
class StaticMemory final : public StaticCore<Item> {
 public:
  StaticMemory(const Chip& chip, const DenseMemory& memory, Activity& counts)
      : line_words_(chip.mem.line_words), sizes_(chip), counts_(counts), sram_(chip.mem.bytes / 2) {
    // A stretch has each input one cycle late, just when it is in the aggregator.
    for (int number = 0; number < 2; ++number) {
      if (const auto& input = memory.inputs[number]) {
        inputs_.push_back(make_port(number, *input, sizes_.aggregator_words, {1, 0}));
      }
      if (const auto& output = memory.outputs[number]) {
        outputs_.push_back(make_port(number, *output, sizes_.transpose_words, {}));
      }
    }
    if (memory.delays && memory.outputs[0]) {
      inputs_.push_back(make_port(1, *memory.outputs[0], sizes_.transpose_words,
                                  {memory.delays->words + 1, memory.delays->lines}));
    }
    reads_.fill({nullptr, std::vector<Item>(line_words_)});
  }

  void restart() override {
    for (std::vector<Port>* ports : {&inputs_, &outputs_}) {
      for (Port& port : *ports) {
        port.words.restart();
        port.lines.restart();
        port.turn = 0;
      }
    }
    for (Read& read : reads_) {
      read.destination = nullptr;
    }
    last_access_ = -1;
  }

  void run(const Stretch<Item>& stretch) override {
    for (int at = 0; at < stretch.cycles; ++at) {
      const int cycle = stretch.first + at;
      Read& read = reads_[cycle % kReadCycles];
      if (read.destination != nullptr) {
        std::ranges::copy(read.line, std::exchange(read.destination, nullptr));
      }
      int steps = 0;
      for (Port& port : inputs_) {
        steps += take(port, cycle, stretch.operands[port.number][at]);
      }
      std::array<Item, 2> given{};
      for (Port& port : outputs_) {
        steps += give(port, cycle, read, given[port.number]);
      }
      if (stretch.results[0] != nullptr) {
        stretch.results[0][at] = given[0];
      }
      if (stretch.results[1] != nullptr) {
        stretch.results[1][at] = given[1];
      }
      counts_.dense_steps += steps;
      this->busy += steps > 0 ? 1 : 0;
    }
  }

 private:
  /// From a read of the SRAM until its line is in the transpose buffer.
  static constexpr int kReadCycles = 2;

  /// An aggregator or a transpose buffer, with its two controllers.
  struct Port {
    int number = 0;
    Generator words;
    Generator lines;
    std::vector<Item> buffer;
    std::size_t turn = 0;  ///< the first word of the line that moves next

    Item* next_line(int line_words) {
      Item* line = buffer.data() + turn;
      turn = turn + line_words == buffer.size() ? 0 : turn + line_words;
      return line;
    }
  };

  /// A line on its way out of the SRAM.
  struct Read {
    Item* destination = nullptr;
    std::vector<Item> line;
  };

  [[nodiscard]] Port make_port(int number, const DenseMemory::Port& controllers, int words,
                               const DenseMemory::Delays& delays) const {
    return {number, Generator(controllers.words, words, delays.words),
            Generator(controllers.lines, sizes_.sram_lines, delays.lines),
            std::vector<Item>(words)};
  }

  Item* access(Port& port, int cycle) {
    if (std::exchange(last_access_, cycle) == cycle) {
      fail(ErrorKind::Value, "its SRAM has one port, and two accesses in cycle {}", cycle);
    }
    return &sram_[static_cast<std::size_t>(port.lines.fire()) * line_words_];
  }

  // Each returns how many controllers fired.

  int take(Port& port, int cycle, Item word) {
    int steps = 0;
    if (port.words.cycle() == cycle) {
      port.buffer[port.words.fire()] = word;
      ++steps;
    }
    if (port.lines.cycle() == cycle) {
      std::copy_n(port.next_line(line_words_), line_words_, access(port, cycle));
      ++counts_.sram_writes;
      ++steps;
    }
    return steps;
  }

  int give(Port& port, int cycle, Read& read, Item& word) {
    int steps = 0;
    if (port.words.cycle() == cycle) {
      word = port.buffer[port.words.fire()];
      ++this->tokens[port.number];
      ++steps;
    }
    if (port.lines.cycle() == cycle) {
      std::copy_n(access(port, cycle), line_words_, read.line.begin());
      read.destination = port.next_line(line_words_);
      ++counts_.sram_reads;
      ++steps;
    }
    return steps;
  }

  int line_words_;
  MemorySizes sizes_;
  Activity& counts_;
  std::vector<Item> sram_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::array<Read, kReadCycles> reads_;
  int last_access_ = -1;
};

}  // namespace fibril::onyx
