// Calls LIBXSMM's batch-reduce GEMM in a loop, so that no Python overhead is timed.
// LIBXSMM stores by columns, so it is asked for C' = B' A'.

// The linters also run where this peer is not installed.
#if __has_include(<libxsmm.h>)
#include <libxsmm.h>

typedef void (*Kernel)(const void* b, const void* a, void* c, const unsigned long long* count, ...);

const char* version(void) {
  return LIBXSMM_CONFIG_VERSION;
}

const char* instruction_set(void) {
  libxsmm_init();
  return libxsmm_get_target_arch();
}

// `unroll` is the promised count of blocks, or 0. Returns null if there is no such kernel.
Kernel create(int m, int n, int k, int item_bytes, int unroll) {
  int a_bytes = m * k * item_bytes;
  int b_bytes = k * n * item_bytes;
  int flags = LIBXSMM_GEMM_FLAG_NONE;
  int prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
  if (item_bytes == sizeof(float)) {
    float alpha = 1;
    float beta = 0;
    return (Kernel)libxsmm_smmdispatch_reducebatch_strd_unroll(
        n, m, k, b_bytes, a_bytes, unroll, NULL, NULL, NULL, &alpha, &beta, &flags, &prefetch);
  }
  double alpha = 1;
  double beta = 0;
  return (Kernel)libxsmm_dmmdispatch_reducebatch_strd_unroll(
      n, m, k, b_bytes, a_bytes, unroll, NULL, NULL, NULL, &alpha, &beta, &flags, &prefetch);
}

void repeat_batched(int repeats, Kernel kernel, int count, const void* a, const void* b, void* c) {
  unsigned long long blocks = count;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    kernel(b, a, c, &blocks);
  }
}
#endif
