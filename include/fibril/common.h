// What the C interfaces share.

#ifndef FIBRIL_COMMON_H
#define FIBRIL_COMMON_H

// NOLINTBEGIN(modernize-use-using, modernize-deprecated-headers, performance-enum-size): this is C
#include <stdbool.h>
#include <stdint.h>

/// Marks what the shared library exports. All else, LLVM included, is hidden.
#define FIBRIL_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum fibril_status {
  FIBRIL_OK,
  FIBRIL_INVALID_VALUE,
  FIBRIL_INVALID_TYPE,
  FIBRIL_SYSTEM_ERROR,
  FIBRIL_OUT_OF_MEMORY,
  FIBRIL_INTERNAL_ERROR,
} fibril_status;

/// Numbered as `fibril::DType`.
typedef enum fibril_type {
  FIBRIL_BOOL,
  FIBRIL_INT8,
  FIBRIL_INT16,
  FIBRIL_INT32,
  FIBRIL_INT64,
  FIBRIL_UINT8,
  FIBRIL_UINT16,
  FIBRIL_UINT32,
  FIBRIL_UINT64,
  FIBRIL_FLOAT16,
  FIBRIL_BFLOAT16,
  FIBRIL_FLOAT32,
  FIBRIL_FLOAT64,
  FIBRIL_COMPLEX64,
  FIBRIL_COMPLEX128,
} fibril_type;
// NOLINTEND(modernize-use-using, modernize-deprecated-headers, performance-enum-size)

/// Why this thread's last failed call failed. Valid until its next failure.
FIBRIL_API const char* fibril_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
