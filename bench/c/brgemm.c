// Calls Fibril's batch-reduce GEMM in a loop, so that no Python overhead is timed.
#include "fibril/brgemm.h"

#include <stddef.h>

// Returns null on failure, and `fibril_last_error` says why.
fibril_brgemm* create(int m, int n, int k, fibril_type a_type, fibril_type b_type, int beta) {
  fibril_brgemm_description description = fibril_brgemm_describe(m, n, k, a_type);
  description.b_type = b_type;
  description.batch = FIBRIL_BATCH_STRIDE;
  description.stride_a = (int64_t)m * k;
  description.stride_b = (int64_t)k * n;
  description.beta = beta;
  fibril_brgemm* kernel = NULL;
  fibril_brgemm_create(&description, &kernel);
  return kernel;
}

void repeat_batched(int repeats, const fibril_brgemm* kernel, int count, const void* a,
                    const void* b, void* c) {
  fibril_brgemm_function function = fibril_brgemm_get_function(kernel);
  fibril_brgemm_arguments arguments = {.a = a, .b = b, .c = c, .count = count};
  for (int repeat = 0; repeat < repeats; ++repeat) {
    function(&arguments);
  }
}

// One call for each pair of blocks. The first overwrites C, and the others add to it.
void repeat_separate(int repeats, const fibril_brgemm* overwriting, const fibril_brgemm* adding,
                     int a_block_bytes, int b_block_bytes, int count, const char* a, const char* b,
                     void* c) {
  fibril_brgemm_function overwrite = fibril_brgemm_get_function(overwriting);
  fibril_brgemm_function add = fibril_brgemm_get_function(adding);
  fibril_brgemm_arguments arguments = {.c = c, .count = 1};
  for (int repeat = 0; repeat < repeats; ++repeat) {
    arguments.a = a;
    arguments.b = b;
    overwrite(&arguments);
    for (int block = 1; block < count; ++block) {
      arguments.a = a + block * a_block_bytes;
      arguments.b = b + block * b_block_bytes;
      add(&arguments);
    }
  }
}
