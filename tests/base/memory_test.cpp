#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/lru_cache.hpp"
#include "base/pages.hpp"
#include "support/refusals.hpp"

namespace fibril {
namespace {

TEST(Buffer, IsAlignedAndZeroedEvenWhenReused) {
  for (const std::int64_t bytes : {0, 1, 1000, 3 << 20, 3 << 20}) {
    const Buffer buffer = Buffer::zeroed(bytes, 1);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % Buffer::kAlignment, 0);
    EXPECT_EQ(std::ranges::count(buffer.as<char>(), 0), bytes);
    std::ranges::fill(buffer.as<char>(), 1);
  }
}

TEST(Buffer, RefusesWhatMemoryCannotHold) {
  for (const std::int64_t count : {std::int64_t{1} << 50, kMaxInt64}) {
    EXPECT_TRUE(testing::refuses(ErrorKind::Memory, "cannot allocate",
                                 [&] { Buffer::allocate(count, 8); }));
  }
}

TEST(Buffer, TruncationKeepsTheFirstBytes) {
  for (const std::int64_t kept : {0, 100, 3 << 20}) {
    const Buffer buffer = Buffer::allocate(9 << 20, 1);
    std::ranges::fill(buffer.as<char>(), 7);
    EXPECT_EQ(std::ranges::count(truncate(buffer, kept).as<char>(), 7), kept);
  }
}

TEST(Buffer, TruncatingOneByteLeavesItsPageAlone) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const Buffer whole = map_guarded_block(page, page);
  std::ranges::fill(whole.as<char>(), 7);
  EXPECT_EQ(truncate(Buffer(whole.data(), 1), 0).bytes(), 0);
  EXPECT_EQ(std::ranges::count(whole.as<char>(), 7), page);
}

TEST(LruCache, ForgetsTheLeastRecentlyUsed) {
  LruCache<int> cache(2);
  cache.put("a", std::make_shared<int>(1));
  cache.put("b", std::make_shared<int>(2));
  EXPECT_EQ(*cache.find("a"), 1);
  EXPECT_EQ(*cache.get("c", [] { return std::make_shared<int>(3); }), 3);
  EXPECT_EQ(cache.find("b"), nullptr);
  cache.put("a", std::make_shared<int>(4));
  EXPECT_EQ(*cache.find("a"), 4);
  EXPECT_EQ(*cache.find("c"), 3);
}

}  // namespace
}  // namespace fibril
