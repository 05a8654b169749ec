#pragma once

#include <bit>
#include <deque>
#include <vector>

#include "cuda/fiber.hpp"
#include "cuda/instructions.hpp"

namespace fibril::cuda::model {

/// What the threads of a launch share.
struct Traffic {
  struct Post {
    std::uint64_t* address;
    std::uint64_t word;
  };
  std::vector<Post> posts;  ///< made, and not yet visible
  std::int64_t pauses = 0;
  bool has_misaligned_vector = false;
};

/// The layer of warp.hpp on a CPU. At a warp-wide instruction a thread leaves a request and yields.
struct Thread {
  int place;
  const std::int64_t* block_number;
  Request* request;
  Traffic* traffic;
  Fiber* fiber;

  struct Copy {
    void* to;
    Vector<std::byte> bytes;
  };
  /// By group. Each spoils its place at once, and arrives only when it is awaited.
  std::deque<std::vector<Copy>> copies{1};

  [[nodiscard]] int index() const { return place; }
  [[nodiscard]] std::int64_t block() const { return *block_number; }
  void barrier() { issue({.instruction = Instruction::Barrier}); }
  void pause() { traffic->pauses += place % kLanes == 0 ? 1 : 0; }
  static int count_bits(std::uint32_t mask) { return std::popcount(mask); }

  template <class T>
  T shuffle(T value, int lane) {
    Request sent{.instruction = Instruction::Shuffle, .b = {static_cast<std::uint32_t>(lane)}};
    std::memcpy(sent.a.data(), &value, sizeof(T));
    std::memcpy(&value, issue(sent).data(), sizeof(T));
    return value;
  }

  std::uint32_t ballot(bool predicate) {
    return issue({.instruction = Instruction::Ballot, .a = {predicate}})[0];
  }

  template <class T>
  Vector<T> load_vector(const T* address) {
    traffic->has_misaligned_vector |= !is_vector_aligned(address);
    Vector<T> items;
    std::memcpy(items.data(), address, kVectorBytes);
    return items;
  }

  template <class T>
  void store_vector(T* address, const Vector<T>& items) {
    traffic->has_misaligned_vector |= !is_vector_aligned(address);
    std::memcpy(address, items.data(), kVectorBytes);
  }

  void start_copy(void* to, const void* from, bool exists) {
    traffic->has_misaligned_vector |= !is_vector_aligned(to) || !is_vector_aligned(from);
    std::memcpy(copies.back().emplace_back(to).bytes.data(), from, exists ? kVectorBytes : 0);
    std::memset(to, 0xff, kVectorBytes);
  }

  void close_copies() { copies.emplace_back(); }

  template <int Open>
  void await_copies() {
    for (; std::ssize(copies) > Open + 1; copies.pop_front()) {
      for (const Copy& copy : copies.front()) {
        std::memcpy(copy.to, copy.bytes.data(), kVectorBytes);
      }
    }
  }

  static void prefetch(const void* /*address*/) {}

  static std::uint64_t peek(const std::uint64_t* address) { return *address; }
  void post(std::uint64_t* address, std::uint64_t word) {
    traffic->posts.push_back({address, word});
  }
  static std::uint64_t take_ticket(std::uint64_t* counter) { return (*counter)++; }

  template <bool Transposed>
  Registers<4> load_matrices(const std::uint16_t* row) {
    return issue(
        {.instruction = Transposed ? Instruction::LoadTransposed : Instruction::LoadMatrices,
         .row = row});
  }

  Quad<float> mma(Float16 /*type*/, Registers<4> a, Registers<2> b, Quad<float> c) {
    return reinterpret<Quad<float>>(
        issue({Instruction::MmaFloat16, a, b, reinterpret<Registers<4>>(c)}));
  }

  Quad<float> mma(BFloat16 /*type*/, Registers<4> a, Registers<2> b, Quad<float> c) {
    return reinterpret<Quad<float>>(
        issue({Instruction::MmaBFloat16, a, b, reinterpret<Registers<4>>(c)}));
  }

  Registers<4> mma(UInt8 /*type*/, Registers<2> a, std::uint32_t b, Registers<4> c) {
    return issue({Instruction::MmaUInt8, {a[0], a[1]}, {b}, c});
  }

  Registers<4> issue(const Request& sent) {
    *request = sent;
    fiber->yield();
    return request->result;
  }
};

}  // namespace fibril::cuda::model
