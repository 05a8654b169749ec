#include "api/c_status.hpp"
#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "brgemm/standalone.hpp"
#include "fibril/brgemm.h"
#include "jit/jit.hpp"

namespace brgemm = fibril::brgemm;

struct fibril_brgemm {
  std::shared_ptr<const fibril::jit::Code> code;
};

fibril_brgemm_description fibril_brgemm_describe(int64_t m, int64_t n, int64_t k,
                                                 fibril_type type) {
  const bool is_known = type <= FIBRIL_COMPLEX128;
  const auto sum =
      is_known ? brgemm::sum_type(brgemm::from_c(type), brgemm::from_c(type)) : std::nullopt;
  return {.size = sizeof(fibril_brgemm_description),
          .m = m,
          .n = n,
          .k = k,
          .a_type = type,
          .b_type = type,
          .c_type = sum ? brgemm::to_c(*sum) : type,
          .stride_a = fibril::saturating_multiply(m, k),
          .stride_b = fibril::saturating_multiply(k, n),
          .alpha = 1};
}

fibril_status fibril_brgemm_create(const fibril_brgemm_description* description,
                                   fibril_brgemm** kernel) {
  return fibril::api::status_of([&] {
    if (kernel != nullptr) {
      *kernel = nullptr;
    }
    if (description == nullptr || kernel == nullptr) {
      fail(fibril::ErrorKind::Value,
           "brgemm: the description and the place for the kernel must not be null");
    }
    *kernel = new fibril_brgemm{fibril::jit::compile(
        brgemm::standalone_function(brgemm::checked(*description), fibril::vector_unit()))};
  });
}

fibril_brgemm_function fibril_brgemm_get_function(const fibril_brgemm* kernel) {
  return kernel == nullptr ? nullptr : kernel->code->entry<const fibril_brgemm_arguments*>();
}

void fibril_brgemm_destroy(fibril_brgemm* kernel) {
  delete kernel;
}
