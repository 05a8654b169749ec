// The C interface, from C.

#include "fibril/brgemm.h"

/// Returns the number of the first check that failed, or 0.
int check_brgemm_from_c(void) {
  const float a[2][2][3] = {{{1, 2, 3}, {4, 5, 6}}, {{1, 0, 0}, {0, 1, 0}}};
  const float b[2][3][1] = {{{1}, {1}, {1}}, {{10}, {20}, {30}}};
  const float bias[1] = {-20};
  float c[2] = {0};
  fibril_brgemm_description description = fibril_brgemm_describe(2, 1, 3, FIBRIL_FLOAT32);
  description.has_bias = true;
  description.activation = FIBRIL_RELU;
  fibril_brgemm* kernel = 0;
  if (fibril_brgemm_create(&description, &kernel) != FIBRIL_OK) {
    return 1;
  }
  const fibril_brgemm_arguments arguments = {.a = a, .b = b, .c = c, .count = 2, .bias = bias};
  fibril_brgemm_get_function(kernel)(&arguments);
  fibril_brgemm_destroy(kernel);
  if (c[0] != 0 || c[1] != 15) {
    return 2;
  }
  description.lda = 2;
  return fibril_brgemm_create(&description, &kernel) == FIBRIL_INVALID_VALUE && kernel == 0 ? 0 : 3;
}
