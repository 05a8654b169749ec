// Reads the code for each instruction set, whether or not this processor can run it.

#include <gtest/gtest.h>

#include <algorithm>
#include <regex>
#include <sstream>

#include "brgemm/standalone.hpp"
#include "brgemm/tile.hpp"
#include "jit/generate.hpp"

extern "C" {
void LLVMInitializeAArch64TargetInfo();
void LLVMInitializeAArch64Target();
void LLVMInitializeAArch64TargetMC();
void LLVMInitializeAArch64AsmPrinter();
}

namespace fibril::brgemm {
namespace {

struct Expectation {
  std::string_view unit;
  const char* processor;
  fibril_type a;
  fibril_type b;
  std::string_view instruction;
};

/// The blocks that jump back to their own start, which are the innermost loops.
std::vector<std::string> inner_loops(const std::string& assembly) {
  std::vector<std::string> loops;
  std::istringstream lines(assembly);
  std::string label;
  std::string block;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(".LBB")) {
      label = line.substr(0, line.find(':'));
      block.clear();
    } else if (!label.empty() && line.ends_with(label)) {
      loops.push_back(block);
    }
    block += line + '\n';
  }
  return loops;
}

void check(const char* triple, const Expectation& expected) {
  const VectorUnit& unit = *std::ranges::find(vector_units(), expected.unit, &VectorUnit::name);
  const DType sum = require_sum_type(from_c(expected.a), from_c(expected.b));
  const Method method = choose_method(unit, from_c(expected.a), from_c(expected.b), sum);
  for (const int vectors : {1, 2, 3, 4, 5, 6}) {
    const int n = vectors * method.lanes();
    const int m = choose_tiling(method, 840, n).row_panels.height;
    const Description description{.size = sizeof(Description),
                                  .m = m,
                                  .n = n,
                                  .k = 128,
                                  .a_type = expected.a,
                                  .b_type = expected.b,
                                  .c_type = to_c(sum),
                                  .stride_a = 4096,
                                  .stride_b = 16384,
                                  .alpha = 1};
    const std::vector<std::string> loops = inner_loops(jit::assembly_for(
        standalone_function(checked(description), unit), {triple, expected.processor, ""}));
    EXPECT_FALSE(loops.empty());
    for (const std::string& loop : loops) {
      SCOPED_TRACE(::testing::Message()
                   << expected.processor << ", " << name_of(method.a) << ", " << m << " x " << n);
      EXPECT_NE(loop.find(expected.instruction), std::string::npos) << loop;
      EXPECT_TRUE(unit.bytes < 64 || loop.find("%zmm") != std::string::npos) << loop;
      EXPECT_TRUE(loop.find("%rsp") == std::string::npos && loop.find("[sp") == std::string::npos)
          << "a spill:\n"
          << loop;
    }
  }
}

#if defined(__x86_64__)
TEST(Assembly, X86UsesTheIntendedInstructionAndSpillsNothing) {
  for (const Expectation& expected : {
           Expectation{"baseline", "x86-64", FIBRIL_FLOAT32, FIBRIL_FLOAT32, "mulps"},
           {"avx2", "haswell", FIBRIL_FLOAT32, FIBRIL_FLOAT32, "vfmadd"},
           {"avx2", "znver3", FIBRIL_FLOAT64, FIBRIL_FLOAT64, "vfmadd"},
           {"avx2", "znver3", FIBRIL_FLOAT16, FIBRIL_FLOAT16, "vcvtph2ps"},
           {"avx2", "znver3", FIBRIL_UINT8, FIBRIL_INT8, "vpmaddwd"},
           {"avx512", "skylake-avx512", FIBRIL_FLOAT32, FIBRIL_FLOAT32, "vfmadd"},
           {"avx512-vnni", "cascadelake", FIBRIL_UINT8, FIBRIL_INT8, "vpdpbusd\t"},
           {"avx512-vnni", "znver4", FIBRIL_INT8, FIBRIL_INT8, "vpdpwssd\t"},
           {"avx512-bf16", "sapphirerapids", FIBRIL_BFLOAT16, FIBRIL_BFLOAT16, "vdpbf16ps"},
       }) {
    check("x86_64-linux-gnu", expected);
  }
}

/// Rows that lie a pitch apart, by a packed panel, while the next panel is fetched.
ir::Function tile_that_fetches_ahead(const Method& method, int vectors) {
  using ir::kInt64;
  using ir::kPointer;
  ir::Builder builder({kPointer, kInt64, kPointer, kPointer, kInt64, kPointer});
  const Tiling tiling = choose_tiling(method, 840, vectors * method.lanes());
  const Tile tile{tiling.row_panels.height, tiling.width, tiling.lanes};
  const Sums sums(builder, method, tile);
  Pair pair{
      {method.a}, Block::packed(method, builder.parameter(2), tiling.width), builder.parameter(3)};
  for (int row = 0; row < tile.rows; ++row) {
    pair.a.lines.push_back(offset(builder.parameter(0), builder.parameter(1) * row, 1));
  }
  sums.add_batch(0, 1, builder.parameter(4), [&](const Value&) { return pair; });
  for (int sum = 0; sum < tile.rows * tile.vectors(); ++sum) {
    store(offset(builder.parameter(5), sum, method.unit.bytes),
          sums.at(sum / tile.vectors(), sum % tile.vectors()).get());
  }
  return builder.finish();
}

TEST(Assembly, ATileThatFetchesAheadSpillsNoVector) {
  const VectorUnit& unit = *std::ranges::find(vector_units(), "avx512", &VectorUnit::name);
  const Method method = choose_method(unit, DType::Float32, DType::Float32, DType::Float32);
  const std::regex spill(R"(%rsp\), %zmm|%zmm\d+, -?\d*\(%rsp)");
  for (const char* processor : {"skylake-avx512", "znver4"}) {
    for (const int vectors : {2, 3, 4, 5}) {
      const std::vector<std::string> loops = inner_loops(jit::assembly_for(
          tile_that_fetches_ahead(method, vectors), {"x86_64-linux-gnu", processor, ""}));
      EXPECT_FALSE(loops.empty());
      for (const std::string& loop : loops) {
        EXPECT_FALSE(std::regex_search(loop, spill))
            << processor << ", " << vectors << " vectors:\n"
            << loop;
      }
    }
  }
}
#endif

TEST(Assembly, NeonUsesTheIntendedInstructionAndSpillsNothing) {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  for (const Expectation& expected : {
           Expectation{"neon", "neoverse-n1", FIBRIL_FLOAT32, FIBRIL_FLOAT32, "fmla"},
           {"neon", "neoverse-v1", FIBRIL_FLOAT64, FIBRIL_FLOAT64, "fmla"},
           {"neon", "neoverse-n1", FIBRIL_INT8, FIBRIL_INT8, "mla"},
       }) {
    check("aarch64-linux-gnu", expected);
  }
}

}  // namespace
}  // namespace fibril::brgemm
