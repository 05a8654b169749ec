#include "harness.hpp"

#include <algorithm>
#include <random>
#include <stdexcept>
#include <string>

namespace {

constexpr int kRounds = 21;
/// Timed together, so that the cost of an event is small beside them.
constexpr int kCalls = 10;

using Event = std::shared_ptr<CUevent_st>;

Event make_event() {
  cudaEvent_t event = nullptr;
  require(cudaEventCreate(&event));
  return {event, cudaEventDestroy};
}

double seconds_of(const std::function<void()>& contender) {
  const Event start = make_event();
  const Event end = make_event();
  require(cudaEventRecord(start.get()));
  for (int call = 0; call < kCalls; ++call) {
    contender();
  }
  require(cudaEventRecord(end.get()));
  require(cudaEventSynchronize(end.get()));
  float milliseconds = 0;
  require(cudaEventElapsedTime(&milliseconds, start.get(), end.get()));
  return 1e-3 * milliseconds / kCalls;
}

}  // namespace

void require(bool condition, std::string_view failure) {
  if (!condition) {
    throw std::runtime_error(std::string(failure));
  }
}

void require(cudaError_t status) {
  require(status == cudaSuccess, cudaGetErrorString(status));
}

std::vector<int> random_signs(std::size_t count, unsigned seed) {
  std::mt19937 engine(seed);
  std::vector<int> signs(count);
  std::ranges::generate(signs, [&] { return static_cast<int>(engine() % 3) - 1; });
  return signs;
}

std::vector<double> race(const std::vector<std::function<void()>>& contenders) {
  std::ranges::for_each(contenders, seconds_of);
  std::vector<std::vector<double>> times(contenders.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t at = 0; at < contenders.size(); ++at) {
      times[at].push_back(seconds_of(contenders[at]));
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& own : times) {
    std::ranges::sort(own);
    medians.push_back(own[kRounds / 2]);
  }
  return medians;
}
