// Configurations that are routed by hand.

#pragma once

#include <cctype>
#include <numeric>

#include "onyx/chip/bitstream.hpp"
#include "onyx/chip/shadow.hpp"

namespace fibril::onyx {

using Words = std::vector<Shadow>;

struct Board {
  Chip chip;
  Configuration configuration;

  Core& put(Site site, Mode mode, bool is_root = false) {
    return configuration.cores[site] = {.mode = mode, .is_root = is_root};
  }

  /// `moves` has a letter of the compass for each track, and a capital for one with a register.
  void wire(Terminal source, std::string_view moves, int port, int number = 0) {
    std::optional<Track> track;
    for (const char move : moves) {
      const auto side = static_cast<Side>(std::string_view("nesw").find(std::tolower(move)));
      const Driver driver{track ? std::optional(opposite(track->side)) : std::nullopt,
                          track ? 0 : source.port, std::isupper(move) != 0};
      track = track ? follow(chip, *track, side).value() : Track{source.site, side, number};
      configuration.drivers[*track] = driver;
    }
    configuration.taps[{end_of(*track), port}] = *track;
  }

  [[nodiscard]] std::vector<Entry> entries() const { return encode(chip, configuration); }
};

inline Words counting(int count) {
  Words words(count);
  std::iota(words.begin(), words.end(), 0);
  return words;
}

}  // namespace fibril::onyx
