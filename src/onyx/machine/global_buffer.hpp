// The global buffer's banks, and the clocks that dynamic gating leaves running.

#pragma once

#include <memory>

#include "onyx/chip/activity.hpp"
#include "onyx/chip/bitstream.hpp"
#include "onyx/chip/shadow.hpp"

namespace fibril::onyx {

/// Words of one tile of the global buffer. Addresses run through its banks in turn.
struct Region {
  int tile = 0;
  std::int64_t address = 0;
  std::int64_t words = 0;
};

/// An address and a length start a DMA.
inline constexpr int kDmaRegisters = 2;

class GlobalBuffer {
 public:
  GlobalBuffer(const Chip& chip, BufferActivity& counts);

  /// Refuses a region that is not inside a tile.
  std::span<Shadow> words(const Region& region);

  /// A DMA's access to the line of that address, in a cycle of the launch. False if the bank has
  /// one in that cycle: whoever asks first has priority.
  bool try_access(int tile, std::int64_t address, std::int64_t cycle);

  /// Counts the banks' clocks around the accesses of a launch, and forgets those.
  void end_launch();

  // The host's transfers, which take none of the array's time.
  void write(int tile, std::int64_t address, std::span<const Shadow> given);
  std::vector<Shadow> read(const Region& region);
  void count_register_writes(std::int64_t registers);

  /// Counts the entries' way from the host through the banks. Each tile's DMA sends those of its
  /// own columns, one a cycle. Returns the cycles of the slowest.
  std::int64_t configure(std::span<const Entry> entries);

 private:
  /// Its pages are cleared when they are first used, since a small run uses few.
  struct Tile {
    std::unique_ptr<Shadow[]> words;  // NOLINT(modernize-avoid-c-arrays): a vector would clear all
    std::vector<bool> is_cleared;
  };

  /// Returns the lines.
  std::int64_t count_host_transfer(const Region& region);

  const Chip& chip_;
  BufferActivity& counts_;
  std::int64_t bank_words_;
  std::vector<Tile> tiles_;
  std::vector<std::vector<std::int64_t>> accesses_;  // by bank: their cycles, in order
};

}  // namespace fibril::onyx
