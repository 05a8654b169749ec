#pragma once

// Python's objects as Fibril's, and back.

#include <nanobind/nanobind.h>

#include "fibril/fibril.hpp"

namespace fibril::python {

namespace nb = nanobind;

/// Python's `Tensor`.
struct Handle {
  Tensor tensor;
  bool writable = true;  ///< false if its values are a read-only array's
};

/// Calls a function of `fibril._interop`, which handles all that need not be fast.
template <class... Arguments>
nb::object interop(const char* function, Arguments&&... arguments) {
  return nb::module_::import_("fibril._interop")
      .attr(function)(std::forward<Arguments>(arguments)...);
}

/// An operand, used in place where it can be. A Python number is weak.
Handle to_handle(nb::handle object);

/// A tensor over the caller's own memory, never over a converted copy. It announces the write.
Tensor to_out(nb::handle object, const char* name = "out");

/// The same bytes, marked as those of a PyTorch tensor.
Buffer lent_by_torch(const Buffer& values, nb::handle tensor);

/// If the values are PyTorch's, tells autograd that they change.
void announce_write(const Tensor& tensor);

/// Whether `object` is a SciPy CSR, CSC or BSR matrix, whose arrays may change between calls.
bool is_compressed_matrix(nb::handle object);

/// A dense tensor over a NumPy array, if its type, byte order and alignment allow.
std::optional<Handle> view_array(nb::handle array);

/// The bytes of a contiguous vector, which they keep alive.
IndexArray view_vector(nb::handle array);

Scalar to_scalar(nb::handle number);
double to_real(nb::handle number, const std::string& what);
nb::object from_scalar(const Scalar& value);
DType to_dtype(nb::handle dtype);
std::string to_string(nb::handle text, std::string_view what);
Shape to_shape(nb::handle shape);

/// A NumPy array over `buffer`, which it keeps alive. Strides count items.
nb::object export_array(const Buffer& buffer, DType dtype, const Shape& shape, const Shape& strides,
                        bool writable);

void bind_tensor(nb::module_& module);
void bind_files(nb::module_& module);
void bind_kernel(nb::module_& module);
void bind_gradient(nb::module_& module);
void bind_matmul_scan(nb::module_& module);
void bind_brgemm(nb::module_& module);
void bind_scan(nb::module_& module);
void bind_cuda(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_recurrent(nb::module_& module);
void bind_attention(nb::module_& module);

}  // namespace fibril::python
