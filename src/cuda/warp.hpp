#pragma once

// The layer between the kernels and what runs them. A kernel is one thread's code, and is a
// template on a `Thread`: `GpuThread` in gpu_thread.cuh, or the tests' model of a warp.
//
//   index(), block()             the thread's place in its block, and the block's in the grid
//   barrier()                    for the whole block
//   shuffle(value, lane)         these four need all the lanes of the warp
//   ballot(predicate)
//   load_matrices<transposed>(row)
//   mma(type, a, b, c)           m16n8k16: a * b + c, in the fragment layouts of the PTX manual
//   load_vector, store_vector    16 aligned bytes
//   start_copy(to, from, exists) 16 aligned bytes to shared memory, or zeros if they do not exist
//   close_copies()               ends a group of those
//   await_copies<open>()         until only that many of the thread's groups are under way
//   prefetch(address)            into the second-level cache
//   peek, post, take_ticket      relaxed atomic load, store and increment, seen by the whole GPU
//   pause()                      between polls
//   count_bits(mask)

#include <array>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define FIBRIL_DEVICE __device__ __forceinline__
// Arrays stay in registers only if every subscript is a constant.
#define FIBRIL_UNROLL _Pragma("unroll")
#else
#define FIBRIL_DEVICE inline
#define FIBRIL_UNROLL
#endif

namespace fibril::cuda {

inline constexpr int kLanes = 32;
inline constexpr int kVectorBytes = 16;

/// The operand types of `mma`.
struct Float16 {};
struct BFloat16 {};
struct UInt8 {};

template <int Count>
using Registers = std::array<std::uint32_t, Count>;

template <class T>
using Quad = std::array<T, 4>;

template <class T>
using Vector = std::array<T, kVectorBytes / sizeof(T)>;

template <class To, class From>
FIBRIL_DEVICE To reinterpret(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

FIBRIL_DEVICE bool is_vector_aligned(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % kVectorBytes == 0;
}

constexpr std::int64_t pieces_of(std::int64_t whole, std::int64_t piece) {
  return (whole + piece - 1) / piece;
}

template <class Thread>
FIBRIL_DEVICE int lane_of(const Thread& thread) {
  return thread.index() % kLanes;
}

/// The same in every lane, bit for bit.
template <class Thread, class T>
FIBRIL_DEVICE T warp_sum(Thread& thread, T value) {
  FIBRIL_UNROLL
  for (int distance = 1; distance < kLanes; distance *= 2) {
    value += thread.shuffle(value, lane_of(thread) ^ distance);
  }
  return value;
}

}  // namespace fibril::cuda
