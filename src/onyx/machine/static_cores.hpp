// The cores under a static schedule. Each does many cycles in one call. An `Item` is a `Word`, or
// a `Shadow` where there is something to check.

#pragma once

#include "onyx/machine/routes.hpp"
#include "onyx/machine/static_machine.hpp"

namespace fibril::onyx {

class GlobalBuffer;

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

template <class Item>
class StaticDma : public StaticCore<Item> {
 public:
  /// After `restart`, it stays at rest without this. Returns the words that it may touch, and
  /// refuses a transfer beyond the chip's limits.
  virtual Region start(const Transfer& transfer) = 0;
};

/// A holding without a period is a plain delay, which the machine adds to that of the tracks.
template <class Item>
std::unique_ptr<StaticCore<Item>> make_static_alu(const Chip& chip, const Core& core,
                                                  const Readings& readings, Activity& counts);
template <class Item>
std::unique_ptr<StaticCore<Item>> make_static_rom(const Chip& chip, const Core& core,
                                                  Activity& counts);
template <class Item>
std::unique_ptr<StaticCore<Item>> make_dense_memory(const Chip& chip, const Core& core,
                                                    Activity& counts);
/// A store takes its words by `reading`.
template <class Item>
std::unique_ptr<StaticDma<Item>> make_static_dma(const Chip& chip, Mode mode, Reading reading,
                                                 GlobalBuffer& buffer, Activity& counts);

}  // namespace fibril::onyx
