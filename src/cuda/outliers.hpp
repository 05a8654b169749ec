#pragma once

// The floats that must not enter a tensor core are summed apart, in float64. To the outputs before
// the first of them that adds an exact zero, so those keep every bit.

#include "cuda/split.hpp"
#include "cuda/square.hpp"

namespace fibril::cuda {

FIBRIL_DEVICE double outlier_or_zero(float item) {
  return FloatSplit::is_outlier(item) ? item : 0.0F;
}

/// Whether any lane has one.
template <class Thread>
FIBRIL_DEVICE bool has_outliers(Thread& thread, const Square<float>& items) {
  bool found = false;
  FIBRIL_UNROLL
  for (int at = 0; at < 8; ++at) {
    found |= FloatSplit::is_outlier(items[at / 4][at % 4]);
  }
  return thread.ballot(found) != 0;
}

/// Puts zeros in their place, and gives their sum over the warp.
template <class Thread>
FIBRIL_DEVICE double remove_outliers(Thread& thread, Square<float>& items) {
  double sum = 0;
  FIBRIL_UNROLL
  for (int at = 0; at < 8; ++at) {
    float& item = items[at / 4][at % 4];
    sum += outlier_or_zero(item);
    item = FloatSplit::is_outlier(item) ? 0 : item;
  }
  return warp_sum(thread, sum);
}

/// Adds to each of `sums` the carry, and the outliers of `items` up to its position.
template <class Thread>
FIBRIL_DEVICE void add_outliers(Thread& thread, const Square<float>& items, double carry,
                                Square<float>& sums) {
  const int lane = lane_of(thread);
  FIBRIL_UNROLL
  for (int half = 0; half < 2; ++half) {
    double through = 0;
    FIBRIL_UNROLL
    for (int place = 0; place < 4; ++place) {
      through += outlier_or_zero(items[half][place]);
    }
    for (int distance = 1; distance < kLanes; distance *= 2) {
      const double earlier = thread.shuffle(through, (lane + kLanes - distance) % kLanes);
      through += lane >= distance ? earlier : 0;
    }
    const double before = thread.shuffle(through, (lane + kLanes - 1) % kLanes);
    double running = lane > 0 ? before : 0;
    FIBRIL_UNROLL
    for (int place = 0; place < 4; ++place) {
      running += outlier_or_zero(items[half][place]);
      sums[half][place] += static_cast<float>(carry + running);
    }
    carry += thread.shuffle(through, kLanes - 1);
  }
}

}  // namespace fibril::cuda
