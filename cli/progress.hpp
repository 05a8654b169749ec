#pragma once

#include <chrono>
#include <csignal>
#include <cstdint>

namespace fibril::cli {

/// Ctrl-C, as an exception, so that an unfinished trace is removed on the way out.
struct Interrupted {};

/// While it lives, it counts a long simulation's cycles on the terminal, and catches Ctrl-C.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Throws `Interrupted` after Ctrl-C.
  void operator()(std::int64_t cycles);
  static void stop_if_interrupted();

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double due_;  // the seconds at which to draw next
  struct sigaction before_{};
};

}  // namespace fibril::cli
