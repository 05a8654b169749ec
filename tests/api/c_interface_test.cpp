#include <gtest/gtest.h>

#include "fibril/brgemm.hpp"
#include "support/refusals.hpp"

extern "C" int check_brgemm_from_c();

namespace fibril::testing {
namespace {

TEST(CInterface, RunsAProductAndReportsAFailure) {
  EXPECT_EQ(check_brgemm_from_c(), 0);
  EXPECT_STREQ(fibril_last_error(), "brgemm: lda is 2, less than the 3 items of a stored row");
  EXPECT_EQ(fibril_brgemm_create(nullptr, nullptr), FIBRIL_INVALID_VALUE);
}

TEST(CInterface, ItsClassThrows) {
  EXPECT_TRUE(refuses(ErrorKind::Type, "cannot multiply int64 by int64", [] {
    const BrgemmKernel kernel(fibril_brgemm_describe(1, 1, 1, FIBRIL_INT64));
  }));
}

}  // namespace
}  // namespace fibril::testing
