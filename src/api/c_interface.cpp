// The functions of <fibril/brgemm.h>, <fibril/scan.h> and <fibril/common.h>.

#include <algorithm>
#include <cstdio>
#include <new>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "base/function_ref.hpp"
#include "brgemm/standalone.hpp"
#include "fibril/brgemm.h"
#include "fibril/scan.h"
#include "fibril/scan.hpp"

namespace fibril {
namespace {

static_assert(FIBRIL_INTERNAL_ERROR ==
              FIBRIL_INVALID_VALUE + static_cast<int>(ErrorKind::Internal));

/// Of a fixed size, so that it can report a lack of memory.
thread_local std::array<char, 512> last_error{};

fibril_status record_error(ErrorKind kind, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return static_cast<fibril_status>(FIBRIL_INVALID_VALUE + static_cast<int>(kind));
}

/// Runs `action` for a C caller: what it throws becomes a status and this thread's last error.
fibril_status status_of(FunctionRef<void()> action) noexcept {
  try {
    action();
    return FIBRIL_OK;
  } catch (const Error& error) {
    return record_error(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return record_error(ErrorKind::Memory, "out of memory");
  } catch (const std::exception& error) {
    return record_error(ErrorKind::Internal, error.what());
  }
}

constexpr int kAxis = 1;

Shape shape_of(const fibril_scan_description* description) {
  if (description == nullptr || description->size != sizeof *description) {
    fail(ErrorKind::Value, "scan: the description must come from fibril_scan_describe");
  }
  Shape shape{description->outer, description->length, description->inner};
  if (std::ranges::min(shape) < 0) {
    fail(ErrorKind::Value, "scan: the sizes are {}, and none may be negative",
         describe_shape(shape));
  }
  return shape;
}

Tensor view(std::string_view name, const void* data, fibril_type type, const Shape& shape) {
  if (type > FIBRIL_COMPLEX128) {
    fail(ErrorKind::Type, "scan: {} is not a fibril_type", static_cast<int>(type));
  }
  const auto dtype = static_cast<DType>(type);
  const std::int64_t bytes = saturating_multiply(saturating_product(shape), size_of(dtype));
  if (data == nullptr && bytes > 0) {
    fail(ErrorKind::Value, "scan: {} is null", name);
  }
  if (bytes == kMaxInt64) {
    fail(ErrorKind::Value, "scan: no array can be {}", describe_shape(shape));
  }
  return Tensor::view(dtype, shape, Buffer(const_cast<void*>(data), bytes));
}

void run_scan(const fibril_scan_description* description, const void* x, const bool* segments,
              void* out) {
  constexpr std::array kScans{scan::cumsum, scan::cumprod, scan::cummax, scan::cummin};
  const Shape shape = shape_of(description);
  if (description->operation >= kScans.size()) {
    fail(ErrorKind::Value, "scan: {} is not a fibril_scan_operation",
         static_cast<int>(description->operation));
  }
  scan::Options options{kAxis, description->exclusive, description->reverse, std::nullopt,
                        view("out", out, description->out_type, shape)};
  if (segments != nullptr) {
    options.segments = view("segments", segments, FIBRIL_BOOL, {1, shape[kAxis], 1});
  }
  kScans[description->operation](view("x", x, description->type, shape), options);
}

void run_linear(const fibril_scan_description* description, const void* a, const void* b,
                const void* initial, void* out) {
  const Shape shape = shape_of(description);
  if (description->operation != FIBRIL_SCAN_SUM || description->exclusive || description->reverse) {
    fail(ErrorKind::Value, "scan: a recurrence takes no operation, exclusive or reverse");
  }
  const fibril_type type = description->type;
  scan::LinearOptions options{kAxis, std::nullopt, view("out", out, description->out_type, shape)};
  if (initial != nullptr) {
    options.initial = view("initial", initial, type, {shape.front(), shape.back()});
  }
  scan::linear(view("a", a, type, shape), view("b", b, type, shape), options);
}

}  // namespace
}  // namespace fibril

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
  return fibril::status_of([&] {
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

fibril_scan_description fibril_scan_describe(int64_t length, fibril_type type) {
  return {sizeof(fibril_scan_description), 1, length, 1, type, type};
}

fibril_status fibril_scan(const fibril_scan_description* description, const void* x,
                          const bool* segments, void* out) {
  return fibril::status_of([&] { fibril::run_scan(description, x, segments, out); });
}

fibril_status fibril_scan_linear(const fibril_scan_description* description, const void* a,
                                 const void* b, const void* initial, void* out) {
  return fibril::status_of([&] { fibril::run_linear(description, a, b, initial, out); });
}

const char* fibril_last_error() {
  return fibril::last_error.data();
}
