#include "jit/jit.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "ir/builder.hpp"

namespace fibril::jit {
namespace {

namespace fs = std::filesystem;

/// Returns `start` plus the sum of its first `count` int32, four at a time with a masked tail.
ir::Function sum_function(int start) {
  ir::Builder builder({ir::kPointer, ir::kInt64});
  const ir::Value count = builder.parameter(1);
  const ir::Type four{DType::Int32, 4};
  const ir::Variable total = builder.variable(start);
  builder.for_range(0, count, 4, [&](const ir::Value& at) {
    const ir::Value real = builder.ramp(ir::kInt64.with_lanes(4)) < count - at;
    const ir::Value items = load_input(offset(builder.parameter(0), at, 4), four, real);
    for (int lane = 0; lane < 4; ++lane) {
      total.add(extract(items, lane));
    }
    std::ignore = items * items;
  });
  builder.return_if(true, total.get());
  return builder.finish();
}

std::int64_t run_sum(int start) {
  const std::vector<std::int32_t> items{1, 2, 3, 4, 5, 6};
  return compile(sum_function(start))->entry<const std::int32_t*, std::int64_t>()(items.data(), 6);
}

class Cache : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "fibril-cache-XXXXXX";
    folder = mkdtemp(name.data());
    setenv("FIBRIL_CACHE_DIR", folder.c_str(), 1);
    forget_compiled_code();
  }
  void TearDown() override { fs::remove_all(folder); }

  /// Runs the function as a new process would, and says whether LLVM had to make it.
  static bool recompiles() {
    forget_compiled_code();
    const std::int64_t before = counts().generated;
    EXPECT_EQ(run_sum(100), 121);
    return counts().generated > before;
  }

  [[nodiscard]] fs::path entry() const { return fs::directory_iterator(folder)->path(); }

  fs::path folder;
};

TEST(Ir, UnusedValuesAreRemoved) {
  const std::string text = ir::print(sum_function(0));
  EXPECT_NE(text.find("load_input"), std::string::npos);
  EXPECT_EQ(text.find("multiply"), std::string::npos);
}

TEST_F(Cache, KeepsCodeInMemoryAndOnDisk) {
  EXPECT_TRUE(recompiles());
  const Counts before = counts();
  EXPECT_EQ(run_sum(100), 121);
  EXPECT_EQ(counts().loaded + counts().generated, before.loaded + before.generated);
  EXPECT_FALSE(recompiles());
  EXPECT_EQ(run_sum(200), 221);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), fs::directory_iterator()), 2);
}

TEST_F(Cache, ReplacesADamagedEntry) {
  EXPECT_TRUE(recompiles());
  std::fstream(entry(), std::ios::in | std::ios::out | std::ios::binary).seekp(110) << "damage";
  EXPECT_TRUE(recompiles());
  fs::resize_file(entry(), 40);
  EXPECT_TRUE(recompiles());
  EXPECT_FALSE(recompiles());
}

TEST_F(Cache, IgnoresAnEntryThatOthersCouldHaveWritten) {
  EXPECT_TRUE(recompiles());
  fs::permissions(entry(), fs::perms::others_write, fs::perm_options::add);
  EXPECT_TRUE(recompiles());
}

TEST_F(Cache, WorksWhereNothingCanBeWritten) {
  std::ofstream(folder / "file") << "not a folder";
  setenv("FIBRIL_CACHE_DIR", (folder / "file").c_str(), 1);
  EXPECT_TRUE(recompiles());
  EXPECT_TRUE(recompiles());
}

}  // namespace
}  // namespace fibril::jit
