#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

/// These throw.
void require(bool condition, std::string_view failure);
void require(cudaError_t status);

template <class T>
std::shared_ptr<T> allocate(std::size_t count) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, count * sizeof(T)));
  return {static_cast<T*>(memory), cudaFree};
}

template <class T>
std::shared_ptr<T> upload(const std::vector<T>& items) {
  std::shared_ptr<T> copy = allocate<T>(items.size());
  require(cudaMemcpy(copy.get(), items.data(), items.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

template <class T>
std::vector<T> download(const std::shared_ptr<T>& items, std::size_t count) {
  std::vector<T> copy(count);
  require(cudaMemcpy(copy.data(), items.get(), count * sizeof(T), cudaMemcpyDeviceToHost));
  return copy;
}

/// Each of -1, 0 and 1 as likely, so that sums are exact in any order, and results can be compared.
std::vector<int> random_signs(std::size_t count, unsigned seed);

/// Each contender's median seconds on the default stream, interleaved, after a warm-up.
std::vector<double> race(const std::vector<std::function<void()>>& contenders);

void time_scans();
void time_products();
