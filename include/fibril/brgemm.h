// Batch-reduce GEMM from C: describe a product, get a function for it, and call that.
//
//   C = activation(scale * (alpha * sum_i A_i * B_i + beta * C) + bias + residual)
//
// Each A_i is m x k, each B_i is k x n, and C is m x n. All are stored by rows.

#ifndef FIBRIL_BRGEMM_H
#define FIBRIL_BRGEMM_H

#include "fibril/common.h"

#if defined(__cplusplus) && __cplusplus >= 202002L
#include <compare>
#endif

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using, performance-enum-size): this is C

/// How a call says where its blocks are.
typedef enum fibril_batch {
  FIBRIL_BATCH_STRIDE,   ///< block i is `i * stride` items past the operand
  FIBRIL_BATCH_OFFSET,   ///< block i is `offsets[i]` items past the operand
  FIBRIL_BATCH_ADDRESS,  ///< the operand is an array of pointers to blocks
} fibril_batch;

/// The stride at which a block's rows follow those of the last, whatever the leading dimension.
#define FIBRIL_NEXT_BLOCK INT64_MIN

typedef enum fibril_activation {
  FIBRIL_IDENTITY,
  FIBRIL_RELU,
  FIBRIL_EXP,
  FIBRIL_TANH,
  FIBRIL_SIGMOID,
  FIBRIL_GELU,
} fibril_activation;

/// Start from `fibril_brgemm_describe`, and change what differs.
typedef struct fibril_brgemm_description {
  uint32_t size;  ///< of this struct, so that later versions can add fields
  int64_t m, n, k;
  int64_t lda, ldb, ldc;  ///< items from one stored row to the next; 0 means no gaps
  bool transpose_a;       ///< blocks of A are stored k x m
  bool transpose_b;       ///< blocks of B are stored n x k
  fibril_type a_type, b_type, c_type;
  fibril_batch batch;
  /// For FIBRIL_BATCH_STRIDE: any sign, 0 to repeat one block, or FIBRIL_NEXT_BLOCK.
  int64_t stride_a, stride_b;
  double alpha;
  double beta;           ///< if 0, C is never read
  bool factors_at_call;  ///< alpha and beta are those of the arguments
  bool has_scale, has_bias, has_residual;
  fibril_activation activation;
#if defined(__cplusplus) && __cplusplus >= 202002L
  auto operator<=>(const fibril_brgemm_description&) const = default;
#endif
} fibril_brgemm_description;

/// A function reads only the fields that its description needs, and writes only to `c`.
typedef struct fibril_brgemm_arguments {
  const void* a;
  const void* b;
  void* c;        ///< must not overlap a block
  int64_t count;  ///< of block pairs; may be 0
  const int64_t* a_offsets;
  const int64_t* b_offsets;
  const void* scale;     ///< n values, of the type in which the epilogue works
  const void* bias;      ///< n values, of that type too
  const void* residual;  ///< laid out and typed like C
  double alpha, beta;
} fibril_brgemm_arguments;

/// Returns 0. It allocates nothing, and any number of threads may be in it at once.
typedef int64_t (*fibril_brgemm_function)(const fibril_brgemm_arguments*);

typedef struct fibril_brgemm fibril_brgemm;

// NOLINTEND(modernize-use-using, performance-enum-size)

/// C = sum_i A_i * B_i, for blocks of `type` that follow each other without gaps. C has the type
/// of the sum: float32 for 16-bit floats, and int32 for 8-bit integers.
FIBRIL_API fibril_brgemm_description fibril_brgemm_describe(int64_t m, int64_t n, int64_t k,
                                                            fibril_type type);

/// Generates the code. On failure `*kernel` is null, and `fibril_last_error` says why.
FIBRIL_API fibril_status fibril_brgemm_create(const fibril_brgemm_description* description,
                                              fibril_brgemm** kernel);

/// Valid until the kernel is destroyed.
FIBRIL_API fibril_brgemm_function fibril_brgemm_get_function(const fibril_brgemm* kernel);

FIBRIL_API void fibril_brgemm_destroy(fibril_brgemm* kernel);

#ifdef __cplusplus
}
#endif

#endif
