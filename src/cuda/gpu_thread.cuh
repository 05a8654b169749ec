#pragma once

#include "cuda/warp.hpp"

namespace fibril::cuda {

/// The layer of warp.hpp on a GPU: each member is one instruction.
struct GpuThread {
  static constexpr unsigned kAllLanes = 0xffffffff;
  /// Longer pauses spare the cache, and see a result later.
  static constexpr unsigned kPauseNanoseconds = 100;

  FIBRIL_DEVICE int index() const { return static_cast<int>(threadIdx.x); }
  FIBRIL_DEVICE std::int64_t block() const { return blockIdx.x; }
  FIBRIL_DEVICE void barrier() { __syncthreads(); }
  FIBRIL_DEVICE void pause() { __nanosleep(kPauseNanoseconds); }
  FIBRIL_DEVICE int count_bits(std::uint32_t mask) { return __popc(mask); }

  template <class T>
  FIBRIL_DEVICE T shuffle(T value, int lane) {
    return __shfl_sync(kAllLanes, value, lane);
  }

  FIBRIL_DEVICE std::uint32_t ballot(bool predicate) { return __ballot_sync(kAllLanes, predicate); }

  template <class T>
  FIBRIL_DEVICE Vector<T> load_vector(const T* address) {
    // Copied straight from memory, it would be loaded in pieces.
    const uint4 whole = *reinterpret_cast<const uint4*>(address);
    return reinterpret<Vector<T>>(whole);
  }

  template <class T>
  FIBRIL_DEVICE void store_vector(T* address, const Vector<T>& items) {
    *reinterpret_cast<uint4*>(address) = reinterpret<uint4>(items);
  }

  FIBRIL_DEVICE void start_copy(void* to, const void* from, bool exists) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(static_cast<std::uint32_t>(__cvta_generic_to_shared(to))), "l"(from),
                   "r"(exists ? kVectorBytes : 0)
                 : "memory");
  }

  FIBRIL_DEVICE void close_copies() { asm volatile("cp.async.commit_group;" : : : "memory"); }

  template <int Open>
  FIBRIL_DEVICE void await_copies() {
    asm volatile("cp.async.wait_group %0;" : : "n"(Open) : "memory");
  }

  FIBRIL_DEVICE void prefetch(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
  }

  FIBRIL_DEVICE std::uint64_t peek(const std::uint64_t* address) {
    std::uint64_t word;
    asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(word) : "l"(address) : "memory");
    return word;
  }

  FIBRIL_DEVICE void post(std::uint64_t* address, std::uint64_t word) {
    asm volatile("st.relaxed.gpu.u64 [%0], %1;" : : "l"(address), "l"(word) : "memory");
  }

  FIBRIL_DEVICE std::uint64_t take_ticket(std::uint64_t* counter) {
    return atomicAdd(reinterpret_cast<unsigned long long*>(counter), 1);
  }

  template <bool Transposed>
  FIBRIL_DEVICE Registers<4> load_matrices(const std::uint16_t* row) {
    const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(row));
    Registers<4> r;
    if constexpr (Transposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                   : "r"(address)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                   : "r"(address)
                   : "memory");
    }
    return r;
  }

  FIBRIL_DEVICE Quad<float> mma(Float16, Registers<4> a, Registers<2> b, Quad<float> c) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
    return c;
  }

  FIBRIL_DEVICE Quad<float> mma(BFloat16, Registers<4> a, Registers<2> b, Quad<float> c) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
    return c;
  }

  FIBRIL_DEVICE Registers<4> mma(UInt8, Registers<2> a, std::uint32_t b, Registers<4> c) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.s32.u8.u8.s32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(b));
    return c;
  }
};

}  // namespace fibril::cuda
