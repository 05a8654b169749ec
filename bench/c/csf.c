// Plain loops over compressed sparse fiber (CSF) trees, left to the compiler to vectorise.
#include <stddef.h>
#include <string.h>

typedef struct {
  const int* positions;
  const int* coordinates;
} Level;

static int chunk_size(int count, int threads) {
  return count / (32 * threads) + 1;
}

// out = the sum over the fiber's entries of value * factor[coordinate, :]
static inline void sum_fiber(Level leaves, int fiber, const double* values, const double* factor,
                             int rank, double* restrict out) {
  for (int r = 0; r < rank; ++r) {
    out[r] = 0;
  }
  for (int p = leaves.positions[fiber]; p < leaves.positions[fiber + 1]; ++p) {
    const double* row = factor + (size_t)leaves.coordinates[p] * rank;
    for (int r = 0; r < rank; ++r) {
      out[r] += values[p] * row[r];
    }
  }
}

// out += the contribution of a node's children, which are at `levels`, `depth` above the leaves.
// Each factor's row is multiplied in once per node, not once per entry.
static void add_subtree(const Level* levels, int depth, int node, const double* values,
                        const double* const* factors, int rank, double* restrict out) {
  double below[rank];
  for (int p = levels->positions[node]; p < levels->positions[node + 1]; ++p) {
    if (depth == 1) {
      sum_fiber(levels[1], p, values, factors[1], rank, below);
    } else {
      memset(below, 0, sizeof below);
      add_subtree(levels + 1, depth - 1, p, values, factors + 1, rank, below);
    }
    const double* row = factors[0] + (size_t)levels->coordinates[p] * rank;
    for (int r = 0; r < rank; ++r) {
      out[r] += below[r] * row[r];
    }
  }
}

// The result's mode is the root, and factors[n] belongs to level n + 1. The order is at least 3.
void mttkrp(int threads, int order, const Level* levels, const double* values,
            const double* const* factors, int rows, int rank, double* out) {
  memset(out, 0, sizeof(double) * rows * rank);
  int slices = levels[0].positions[1];
#pragma omp parallel for num_threads(threads) schedule(dynamic, chunk_size(slices, threads))
  for (int slice = 0; slice < slices; ++slice) {
    double* row = out + (size_t)levels[0].coordinates[slice] * rank;
    add_subtree(levels + 1, order - 2, slice, values, factors, rank, row);
  }
}

// Contracts the last mode with a vector. The result shares the levels above it.
void ttv(int threads, int fibers, Level leaves, const double* values, const double* vector,
         double* restrict out) {
#pragma omp parallel for num_threads(threads) schedule(dynamic, chunk_size(fibers, threads))
  for (int fiber = 0; fiber < fibers; ++fiber) {
    double sum = 0;
    for (int p = leaves.positions[fiber]; p < leaves.positions[fiber + 1]; ++p) {
      sum += values[p] * vector[leaves.coordinates[p]];
    }
    out[fiber] = sum;
  }
}

// Contracts the last mode with a matrix. The result shares the levels above it.
void ttm(int threads, int fibers, Level leaves, const double* values, const double* matrix,
         int rank, double* out) {
#pragma omp parallel for num_threads(threads) schedule(dynamic, chunk_size(fibers, threads))
  for (int fiber = 0; fiber < fibers; ++fiber) {
    sum_fiber(leaves, fiber, values, matrix, rank, out + (size_t)fiber * rank);
  }
}

// Intersects positions [p, p_end) of level x with [q, q_end) of y, `depth` above the leaves.
static double merge(int depth, const Level* x, int p, int p_end, const double* x_values,
                    const Level* y, int q, int q_end, const double* y_values) {
  double sum = 0;
  while (p < p_end && q < q_end) {
    int i = x->coordinates[p];
    int j = y->coordinates[q];
    if (i == j && depth == 0) {
      sum += x_values[p] * y_values[q];
    } else if (i == j) {
      sum += merge(depth - 1, x + 1, x[1].positions[p], x[1].positions[p + 1], x_values, y + 1,
                   y[1].positions[q], y[1].positions[q + 1], y_values);
    }
    p += i <= j;
    q += j <= i;
  }
  return sum;
}

static int lower_bound(const int* coordinates, int end, int wanted) {
  int begin = 0;
  while (begin < end) {
    int middle = begin + (end - begin) / 2;
    if (coordinates[middle] < wanted) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

double inner(int threads, int order, const Level* x, const double* x_values, const Level* y,
             const double* y_values) {
  int x_slices = x->positions[1];
  int y_slices = y->positions[1];
  int chunk = chunk_size(x_slices, threads);
  double sum = 0;
#pragma omp parallel for num_threads(threads) schedule(dynamic) reduction(+ : sum)
  for (int p = 0; p < x_slices; p += chunk) {
    int p_end = p + chunk < x_slices ? p + chunk : x_slices;
    int q = lower_bound(y->coordinates, y_slices, x->coordinates[p]);
    sum += merge(order - 1, x, p, p_end, x_values, y, q, y_slices, y_values);
  }
  return sum;
}
