// X(i,j) = S(i,j) * U(i,k) * V(j,k), vectorised by hand for 64 values of k.
// The row of U stays in registers, and X shares the pattern of S.
#include <stddef.h>

#include "vector.h"

#define DEPTH 64
#define VECTORS (DEPTH / LANES)

const int sddmm_depth = DEPTH;

void sddmm(int threads, int rows, const int* positions, const int* columns, const float* s,
           const float* u, const float* v, float* restrict x) {
  int chunk = rows / (32 * threads) + 1;
#pragma omp parallel for num_threads(threads) schedule(dynamic, chunk)
  for (int row = 0; row < rows; ++row) {
    Vector u_row[VECTORS];
    for (int k = 0; k < VECTORS; ++k) {
      u_row[k] = ((const Vector*)(u + (size_t)row * DEPTH))[k];
    }
    for (int p = positions[row], end = positions[row + 1]; p < end; ++p) {
      const Vector* v_row = (const Vector*)(v + (size_t)columns[p] * DEPTH);
      Vector even = u_row[0] * v_row[0];
      Vector odd = u_row[1] * v_row[1];
      for (int k = 2; k < VECTORS; k += 2) {
        even += u_row[k] * v_row[k];
        odd += u_row[k + 1] * v_row[k + 1];
      }
      x[p] = s[p] * sum_lanes(even + odd);
    }
  }
}
