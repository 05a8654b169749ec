#include <gtest/gtest.h>

#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace {

/// The code of each kernel whose mangled name holds `name`.
std::vector<std::string> kernels_named(const std::string& ptx, const std::string& name) {
  std::vector<std::string> kernels;
  for (std::size_t at = ptx.find(".entry"); at != std::string::npos;) {
    const std::size_t next = ptx.find(".entry", at + 1);
    if (ptx.find(name, at) < ptx.find('(', at)) {
      kernels.push_back(ptx.substr(at, next - at));
    }
    at = next;
  }
  return kernels;
}

void expect_instructions(const std::string& ptx, const std::string& name,
                         const std::vector<std::string>& instructions) {
  const std::vector<std::string> kernels = kernels_named(ptx, name);
  EXPECT_FALSE(kernels.empty()) << name;
  for (const std::string& kernel : kernels) {
    for (const std::string& instruction : instructions) {
      EXPECT_NE(kernel.find(instruction), std::string::npos) << name << " lacks " << instruction;
    }
    // A product keeps its totals in memory.
    const bool is_product = kernel.find("ProductKernel") < kernel.find('(');
    EXPECT_EQ(kernel.find(".local") != std::string::npos, is_product)
        << name << ": arrays in memory";
    EXPECT_EQ(kernel.find(".ftz"), std::string::npos) << name << " flushes subnormal numbers";
  }
}

TEST(Ptx, HasTheIntendedInstructions) {
  const std::string mma = "mma.sync.aligned.m16n8k16.row.col.";
  for (const std::string architecture : {"80", "90"}) {
    SCOPED_TRACE(architecture);
    std::ostringstream text;
    text << std::ifstream(FIBRIL_PTX_FOLDER "/kernels.compute_" + architecture + ".ptx").rdbuf();
    const std::string ptx = text.str();
    ASSERT_NE(ptx.find(".target sm_" + architecture), std::string::npos);
    expect_instructions(ptx, "FloatSplit", {mma + "f32.bf16.bf16.f32"});
    expect_instructions(ptx, "IntegerSplit", {mma + "s32.u8.u8.s32"});
    expect_instructions(ptx, "ScanKernel",
                        {"ld.relaxed.gpu", "st.relaxed.gpu", "ld.global.v4", "st.global.v4"});
    expect_instructions(ptx, "7Float16", {mma + "f32.f16.f16.f32"});
    expect_instructions(ptx, "8BFloat16", {mma + "f32.bf16.bf16.f32"});
    expect_instructions(ptx, "ProductKernel", {"ldmatrix"});
    // By whether the rows are aligned.
    expect_instructions(ptx, "Lb0E", {"ld.global.v4", "st.shared.v4"});
    expect_instructions(ptx, "Lb1E", {"cp.async.cg"});
  }
}

}  // namespace
