#pragma once

// What the kernels' tests run on: model_device.cpp, or gpu_device.cpp for `./dev gpu`.

#include <algorithm>
#include <memory>
#include <vector>

#include "fibril/cuda.hpp"

namespace fibril::cuda::device {

/// Memory that both sides can use, aligned to 16 bytes.
std::shared_ptr<void> allocate(std::size_t bytes);

/// These wait for the result. On the model, each call has another schedule.
void cumsum(const Array& x, const Array& out);
void brgemm(const Array& as, const Array& bs, const Array& c, float alpha, float beta);

/// Whether large cases are quick.
bool is_gpu();

/// A copy of some items, `offset` items past an aligned address.
template <class T>
class Items {
 public:
  explicit Items(const std::vector<T>& items, int offset = 0)
      : memory_(allocate(sizeof(T) * (items.size() + offset))),
        data_(static_cast<T*>(memory_.get()) + offset),
        count_(items.size()) {
    std::ranges::copy(items, data_);
  }

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] std::vector<T> read() const { return {data_, data_ + count_}; }

 private:
  std::shared_ptr<void> memory_;
  T* data_;
  std::size_t count_;
};

}  // namespace fibril::cuda::device
