#include "onyx/machine/global_buffer.hpp"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"

namespace fibril::onyx {
namespace {

constexpr std::int64_t kWordBytes = sizeof(Word);
constexpr std::int64_t kEntryWords = sizeof(Entry) / sizeof(Word);
constexpr std::int64_t kPageWords = 2048;
constexpr int kRowsPerBusRegister = 8;  // of the configuration bus

}  // namespace

GlobalBuffer::GlobalBuffer(const Chip& chip, BufferActivity& counts)
    : chip_(chip),
      counts_(counts),
      bank_words_(chip.buffer.bank_bytes / kWordBytes),
      tiles_(chip.buffer.tiles),
      accesses_(tiles_.size() * chip.buffer.banks) {}

std::span<Shadow> GlobalBuffer::words(const Region& region) {
  const std::int64_t capacity = bank_words_ * chip_.buffer.banks;
  if (region.tile < 0 || region.tile >= chip_.buffer.tiles || region.address < 0 ||
      region.words < 0 || region.words > capacity - region.address) {
    fail(ErrorKind::Value,
         "{} words at address {} of tile {} are outside the global buffer, which has {} tiles of "
         "{} words",
         region.words, region.address, region.tile, chip_.buffer.tiles, capacity);
  }
  Tile& tile = tiles_[region.tile];
  if (!tile.words) {
    tile.is_cleared.resize(ceil_divide(capacity, kPageWords));
    // NOLINTNEXTLINE(modernize-avoid-c-arrays)
    tile.words = std::make_unique_for_overwrite<Shadow[]>(tile.is_cleared.size() * kPageWords);
  }
  for (std::int64_t page = region.address / kPageWords;
       page * kPageWords < region.address + region.words; ++page) {
    if (!tile.is_cleared[page]) {
      std::fill_n(&tile.words[page * kPageWords], kPageWords, 0);
      tile.is_cleared[page] = true;
    }
  }
  return {tile.words.get() + region.address, static_cast<std::size_t>(region.words)};
}

bool GlobalBuffer::try_access(int tile, std::int64_t address, std::int64_t cycle) {
  std::vector<std::int64_t>& cycles = accesses_[tile * chip_.buffer.banks + address / bank_words_];
  const auto place = cycles.empty() || cycles.back() < cycle
                         ? cycles.end()
                         : std::ranges::lower_bound(cycles, cycle);
  if (place != cycles.end() && *place == cycle) {
    return false;
  }
  cycles.insert(place, cycle);
  return true;
}

void GlobalBuffer::end_launch() {
  const std::int64_t window = 1 + chip_.buffer.gating_margin;
  for (std::vector<std::int64_t>& cycles : accesses_) {
    for (std::size_t at = 0; at < cycles.size(); ++at) {
      counts_.bank_cycles += at == 0 ? window : std::min(window, cycles[at] - cycles[at - 1]);
    }
    cycles.clear();
  }
}

// The host sends lines at its own pace, and a clock stops between two only if that is slow enough.
std::int64_t GlobalBuffer::count_host_transfer(const Region& region) {
  if (region.words == 0) {
    return 0;
  }
  const int line_words = chip_.buffer.line_words;
  const std::int64_t lines =
      ceil_divide(region.address + region.words, line_words) - region.address / line_words;
  const double window = 1 + chip_.buffer.gating_margin;
  const double pace = static_cast<double>(line_words * kWordBytes) /
                      chip_.processor.bytes_per_cycle * chip_.timing.megahertz /
                      chip_.processor.megahertz;
  const std::int64_t cycles =
      std::llround(static_cast<double>(lines - 1) * std::clamp(pace, 1.0, window) + window);
  counts_.host_bytes += region.words * kWordBytes;
  counts_.switch_cycles += cycles;
  counts_.bank_cycles += cycles;
  return lines;
}

void GlobalBuffer::write(int tile, std::int64_t address, std::span<const Shadow> given) {
  const Region region{tile, address, std::ssize(given)};
  std::ranges::copy(given, words(region).begin());
  counts_.line_writes += count_host_transfer(region);
}

std::vector<Shadow> GlobalBuffer::read(const Region& region) {
  const std::span<const Shadow> held = words(region);
  counts_.line_reads += count_host_transfer(region);
  return {held.begin(), held.end()};
}

void GlobalBuffer::count_register_writes(std::int64_t registers) {
  counts_.register_cycles += registers * (1 + chip_.buffer.gating_margin);
}

std::int64_t GlobalBuffer::configure(std::span<const Entry> entries) {
  std::map<int, std::int64_t> shares;
  for (const Entry& entry : entries) {
    ++shares[site_of(entry).x / 2 % chip_.links()];
  }
  std::int64_t slowest = 0;
  for (const auto& [tile, share] : shares) {
    const std::int64_t lines = ceil_divide(share * kEntryWords, chip_.buffer.line_words);
    const std::int64_t sending = std::max(share, lines);
    const std::int64_t cycles = 1 + sending + ceil_divide(chip_.array.rows, kRowsPerBusRegister);
    counts_.line_writes += count_host_transfer({tile, 0, share * kEntryWords});
    count_register_writes(kDmaRegisters);
    counts_.line_reads += lines;
    counts_.dma_words += share * kEntryWords;
    counts_.dma_cycles += cycles;
    counts_.bank_cycles += sending + chip_.buffer.gating_margin;
    slowest = std::max(slowest, cycles);
  }
  return slowest;
}

}  // namespace fibril::onyx
