// The cores under a static schedule. Each does many cycles in one call. An `Item` is a `Word`, or
// a `Shadow` where there is something to check.

#pragma once

#include <algorithm>

#include "onyx/machine/generator.hpp"
#include "onyx/machine/static_machine.hpp"

namespace fibril::onyx {

/// The most cycles of a stretch. The words of all the cores in so many stay in cache.
inline constexpr int kLongestStretch = 512;

/// Some cycles of a launch. The operands are what the core's inputs carried one cycle before each,
/// except in a store DMA, which takes a word at once. One that is not connected is its constant.
/// A result is null where nothing reads that output.
template <class Item>
struct Stretch {
  int first = 0;
  int cycles = 0;
  std::array<const Item*, kInputs> operands{};
  std::array<Item*, 2> results{};
};

/// Its errors do not name it: the machine does that.
template <class Item>
class StaticCore {
 public:
  StaticCore() = default;
  StaticCore(const StaticCore&) = delete;
  StaticCore& operator=(const StaticCore&) = delete;
  virtual ~StaticCore() = default;

  /// Before a launch.
  virtual void restart() {}
  virtual void run(const Stretch<Item>& stretch) = 0;

  std::int64_t busy = 0;
  std::array<std::int64_t, 2> tokens{};  ///< by output; a store DMA counts what it takes
};

/// An operand that the register file samples once in each period.
template <class Item>
class Sampler {
 public:
  Sampler(int port, const Holding& holding)
      : port_(port), holding_(holding), file_(holding.words()), given_(kLongestStretch) {}

  // A stretch has each word one cycle late.
  void restart() {
    next_write_ = holding_.sample + 1;
    next_read_ = next_write_ + holding_.delay;
    writes_ = reads_ = 0;
  }

  /// Replaces its operand. Returns the accesses.
  int hold(Stretch<Item>& stretch) {
    const int end = stretch.first + stretch.cycles;
    const int before = writes_ + reads_;
    for (int cycle = stretch.first; cycle < end;) {
      if (cycle == next_read_) {
        word_ = file_[reads_++ % file_.size()];
        next_read_ += holding_.period;
      }
      if (cycle == next_write_) {
        file_[writes_++ % file_.size()] = stretch.operands[port_][cycle - stretch.first];
        next_write_ += holding_.period;
      }
      const int next = std::min({end, next_read_, next_write_});
      std::fill_n(given_.begin() + (cycle - stretch.first), next - cycle, word_);
      cycle = next;
    }
    stretch.operands[port_] = given_.data();
    return writes_ + reads_ - before;
  }

 private:
  int port_;
  Holding holding_;
  std::vector<Item> file_;
  std::vector<Item> given_;
  Item word_ = 0;
  int next_write_ = 0;
  int next_read_ = 0;
  int writes_ = 0;
  int reads_ = 0;
};

/// A holding without a period is a plain delay, which the machine adds to that of the tracks.
template <class Item>
class StaticAlu final : public StaticCore<Item> {
 public:
  StaticAlu(const Chip& chip, const Core& core, Readings readings, Activity& counts)
      : chip_(chip),
        instruction_(core.instruction),
        readings_(std::move(readings)),
        counts_(counts) {
    for (int port = 0; port < std::ssize(core.holdings); ++port) {
      const Holding& holding = core.holdings[port];
      if (holding.period > 0) {
        samplers_.emplace_back(port, holding);
      } else if (holding.delay > 0) {
        accesses_in_cycle_ += 2;
      }
    }
  }

  void restart() override { std::ranges::for_each(samplers_, &Sampler<Item>::restart); }

  void run(const Stretch<Item>& stretch) override {
    Stretch<Item> held = stretch;
    for (Sampler<Item>& sampler : samplers_) {
      counts_.register_file_accesses += sampler.hold(held);
    }
    const BurstOf<Item> burst{held.cycles, held.operands, held.results[0], held.results[1]};
    if constexpr (std::same_as<Item, Shadow>) {
      execute_burst(chip_, instruction_, readings_, burst);
    } else {
      execute_burst(chip_, instruction_, burst);
    }
    counts_.register_file_accesses += accesses_in_cycle_ * stretch.cycles;
    counts_.operations[static_cast<std::size_t>(instruction_.opcode)] += stretch.cycles;
    this->busy += stretch.cycles;
    this->tokens = {this->busy, this->busy};
  }

 private:
  const Chip& chip_;
  Instruction instruction_;
  Readings readings_;
  Activity& counts_;
  std::vector<Sampler<Item>> samplers_;
  std::int64_t accesses_in_cycle_ = 0;
};

template <class Item>
class StaticRom final : public StaticCore<Item> {
 public:
  StaticRom(const Chip& chip, const Core& core, Activity& counts)
      : words_(core.rom), line_words_(chip.mem.line_words), counts_(counts) {}

  void run(const Stretch<Item>& stretch) override {
    for (int at = 0; at < stretch.cycles; ++at) {
      const auto address = static_cast<Word>(stretch.operands[0][at]);
      const bool is_inside = address < words_.size();
      if (is_inside && address / line_words_ != cached_line_) {
        cached_line_ = address / line_words_;
        ++counts_.sram_reads;
      }
      if (stretch.results[0] != nullptr) {
        stretch.results[0][at] =
            shadow_entry(is_inside ? words_[address] : 0, stretch.operands[0][at]);
      }
    }
    counts_.mem_steps += stretch.cycles;
    this->busy += stretch.cycles;
    this->tokens[0] = this->busy;
  }

 private:
  std::vector<Word> words_;
  int line_words_;
  Activity& counts_;
  int cached_line_ = -1;
};

template <class Item>
class StaticDma final : public StaticCore<Item> {
 public:
  /// A store takes its words by `reading`.
  StaticDma(const Chip& chip, Mode mode, Reading reading, GlobalBuffer& buffer, Activity& counts)
      : chip_(chip),
        is_load_(mode == Mode::Load),
        reading_(reading),
        buffer_(buffer),
        counts_(counts.buffer) {}

  void restart() override {
    generator_ = {};
    line_ = -1;
  }

  /// After `restart`, it stays at rest without this. Returns the words that it may touch, and
  /// refuses a transfer beyond the chip's limits.
  Region start(const Transfer& transfer) {
    const Controller& controller = transfer.controller;
    check_controller(controller, is_load_ ? chip_.buffer.load_levels : chip_.buffer.store_levels,
                     is_load_ ? "buffer.load_levels" : "buffer.store_levels", "it");
    Region region{transfer.tile, controller.address, 1};
    for (const Controller::Loop& loop : controller.loops) {
      const std::int64_t span = std::int64_t{loop.addresses} * (loop.extent - 1);
      region.address += std::min<std::int64_t>(span, 0);
      region.words += std::abs(span);
    }
    buffer_.words(region);
    words_ = buffer_.words({transfer.tile, 0, region.address + region.words});
    tile_ = transfer.tile;
    generator_ = Generator(controller, static_cast<int>(words_.size()));
    // As in a MEM, a loop has one register for its extent and one for its deltas.
    buffer_.count_register_writes(kDmaRegisters + 2 * std::ssize(controller.loops));
    return region;
  }

  void run(const Stretch<Item>& stretch) override {
    for (int at = 0; at < stretch.cycles; ++at) {
      if (generator_.cycle() == stretch.first + at) {
        Shadow& word = access(stretch.first + at);
        if (is_load_) {
          link_ = word;
        } else {
          word = take(stretch.operands[0][at], reading_);
        }
      }
      if (stretch.results[0] != nullptr) {
        stretch.results[0][at] = link_;
      }
    }
  }

 private:
  /// The DMA's FIFO hides a wait for the bank, so the access counts in its own cycle.
  Shadow& access(int cycle) {
    const int address = generator_.fire();
    if (address / chip_.buffer.line_words != line_) {
      line_ = address / chip_.buffer.line_words;
      buffer_.try_access(tile_, address, cycle);
      ++(is_load_ ? counts_.line_reads : counts_.line_writes);
    }
    ++counts_.dma_words;
    this->tokens[0] = ++this->busy;
    return words_[address];
  }

  const Chip& chip_;
  bool is_load_;
  Reading reading_;
  GlobalBuffer& buffer_;
  BufferActivity& counts_;
  int tile_ = 0;
  std::span<Shadow> words_;
  Generator generator_;
  int line_ = -1;
  Item link_ = 0;
};

}  // namespace fibril::onyx
