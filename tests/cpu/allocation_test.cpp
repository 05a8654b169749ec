// Fails each allocation of a call in turn. The machine code is made beforehand and stays in the
// cache, since LLVM cannot survive a failed allocation.

#include <cstdlib>
#include <new>

#include "cpu/workloads.hpp"
#include "fibril/error.hpp"

namespace {

std::atomic<std::int64_t> live_blocks{0};
/// The allocation that finds this at 0 fails.
std::atomic<std::int64_t> countdown{-1};

void* allocate(std::size_t bytes) noexcept {
  if (countdown.fetch_sub(1, std::memory_order_relaxed) == 0) {
    return nullptr;
  }
  live_blocks.fetch_add(1, std::memory_order_relaxed);
  return std::malloc(std::max<std::size_t>(bytes, 1));
}

void release(void* block) noexcept {
  live_blocks.fetch_sub(block != nullptr ? 1 : 0, std::memory_order_relaxed);
  std::free(block);
}

}  // namespace

void* operator new(std::size_t bytes) {
  void* block = allocate(bytes);
  return block != nullptr ? block : throw std::bad_alloc();
}

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return allocate(bytes);
}

void operator delete(void* block) noexcept {
  release(block);
}

void operator delete(void* block, std::size_t /*bytes*/) noexcept {
  release(block);
}

namespace fibril {
namespace {

using testing::Workload;

/// Whether the allocation of that number was reached. Some, such as a sort's, may fail unnoticed.
bool fail_allocation(std::int64_t number, FunctionRef<Tensor()> call, const Tensor& expected) {
  std::optional<Tensor> result;
  ErrorKind kind = ErrorKind::Memory;
  countdown = number;
  try {
    result = call();
  } catch (const Error& error) {
    kind = error.kind();
  } catch (const std::bad_alloc&) {
    kind = ErrorKind::Memory;
  }
  const bool was_reached = countdown.exchange(-1) < 0;
  EXPECT_EQ(kind, ErrorKind::Memory) << "allocation " << number;
  EXPECT_TRUE(result.has_value() || was_reached) << "allocation " << number;
  EXPECT_TRUE(!result || testing::same_entries(*result, expected)) << "allocation " << number;
  return was_reached;
}

TEST(Allocation, EachFailureInACallIsAnErrorAndLeaksNothing) {
  for (const int count : {1, 3}) {
    const testing::ScopedThreads threads(count);
    for (const Workload& workload : testing::workloads()) {
      SCOPED_TRACE(workload.program);
      const auto kernel = workload.compile();
      const Tensor expected = workload.run(*kernel);
      const std::int64_t before = live_blocks;
      std::int64_t number = 0;
      while (fail_allocation(number, [&] { return workload.run(*kernel); }, expected)) {
        ASSERT_EQ(live_blocks, before) << "allocation " << number;
        ++number;
      }
      EXPECT_GT(number, 2);
    }
  }
}

/// FIBRIL_EVERY_ALLOCATION leaves out none of the many thousands.
TEST(Allocation, AFailureWhileCompilingLeaksNothingAndSpoilsNothing) {
  const testing::ScopedThreads threads(1);
  const bool takes_all = std::getenv("FIBRIL_EVERY_ALLOCATION") != nullptr;
  for (const Workload& workload : testing::workloads()) {
    SCOPED_TRACE(workload.program);
    const Tensor expected = workload.run(*workload.compile());
    // A call with no room for a repacked copy runs other code, which the first round leaves cached.
    for (const bool is_cached : {false, true}) {
      const std::int64_t before = live_blocks;
      bool was_reached = true;
      for (std::int64_t number = 0; was_reached; number += takes_all ? 1 : 1 + number / 16) {
        std::unique_ptr<cpu::Dispatcher> kernel;
        const auto first_call = [&] { return workload.run(*(kernel = workload.compile())); };
        was_reached = fail_allocation(number, first_call, expected);
        ASSERT_TRUE(!kernel || testing::same_entries(workload.run(*kernel), expected)) << number;
        kernel.reset();
        ASSERT_TRUE(!is_cached || live_blocks == before) << "allocation " << number;
      }
    }
  }
}

}  // namespace
}  // namespace fibril
