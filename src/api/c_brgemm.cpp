#include "api/c_status.hpp"
#include "base/fail.hpp"
#include "brgemm/standalone.hpp"
#include "fibril/brgemm.h"

namespace brgemm = fibril::brgemm;

struct fibril_brgemm {
  brgemm::Kernel kernel;
};

fibril_brgemm_description fibril_brgemm_describe(int64_t m, int64_t n, int64_t k,
                                                 fibril_type type) {
  const bool is_known = type <= FIBRIL_COMPLEX128;
  fibril_brgemm_description description =
      brgemm::describe(m, n, k, brgemm::from_c(is_known ? type : FIBRIL_BOOL));
  description.a_type = type;  // so that an unknown one is refused as such
  return description;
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
    *kernel = new fibril_brgemm{brgemm::Kernel(*description)};
  });
}

fibril_brgemm_function fibril_brgemm_get_function(const fibril_brgemm* kernel) {
  return kernel == nullptr ? nullptr : kernel->kernel.function();
}

void fibril_brgemm_destroy(fibril_brgemm* kernel) {
  delete kernel;
}
