#pragma once

// Python's objects as Fibril's, and back.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <limits>

#include "fibril/fibril.hpp"

namespace fibril::python {

namespace nb = nanobind;
using namespace nb::literals;

/// Python's `Tensor`.
struct Handle {
  Tensor tensor;
  bool writable = true;  ///< false if its values are a read-only array's
};

template <class... Arguments>
nb::object call_python(const char* module, const char* function, Arguments&&... arguments) {
  return nb::module_::import_(module).attr(function)(std::forward<Arguments>(arguments)...);
}

/// Calls a function of `fibril._interop`, which handles all that need not be fast.
template <class... Arguments>
nb::object interop(const char* function, Arguments&&... arguments) {
  return call_python("fibril._interop", function, std::forward<Arguments>(arguments)...);
}

/// An operand, used in place where it can be. A Python number is weak. See `CompressedArrays` for
/// `is_for_one_call`.
Handle to_handle(nb::handle object, bool is_for_one_call = false);

/// A tensor over the caller's own memory, never over a converted copy. It announces the write.
Tensor to_out(nb::handle object, const char* name = "out");

/// The same bytes, marked as those of a PyTorch tensor.
Buffer lent_by_torch(const Buffer& values, nb::handle tensor);

/// Drops the tensor's repacked copies. If the values are PyTorch's, tells autograd that they
/// change.
void announce_write(const Tensor& tensor);

/// Whether `object` is a NumPy array, and not of a subclass.
bool is_plain_array(nb::handle object);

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
bool to_flag(nb::handle flag, std::string_view what);

/// `errors` names Python's way to treat bytes that are not UTF-8.
inline nb::object from_utf8(std::string_view bytes, const char* errors) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), errors));
}

/// Says that `what` must be `expected`, and is `object`.
[[noreturn]] void refuse_argument(ErrorKind kind, std::string_view what, std::string_view expected,
                                  nb::handle object);

template <class Integer>
Integer to_integer(nb::handle number, std::string_view what) {
  using Limits = std::numeric_limits<Integer>;
  if (PyIndex_Check(number.ptr()) == 0) {
    refuse_argument(ErrorKind::Type, what, "a whole number", number);
  }
  Integer converted = 0;
  if (!nb::try_cast(number, converted)) {
    const std::string range = Limits::is_signed ? "one number under" : "from 0 to under";
    refuse_argument(ErrorKind::Value, what, range + " 2**" + std::to_string(Limits::digits),
                    number);
  }
  return converted;
}

/// `convert(object, rest...)`, or nothing for None.
template <class Convert, class... Rest>
auto unless_none(nb::handle object, const Convert& convert, const Rest&... rest) {
  return object.is_none() ? std::nullopt : std::optional(convert(object, rest...));
}

/// A NumPy array over `buffer`, which it keeps alive. Strides count items.
nb::object export_array(const Buffer& buffer, DType dtype, const Shape& shape, const Shape& strides,
                        bool writable);

void bind_tensor(nb::module_& module);
void bind_files(nb::module_& module);
void bind_kernel(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_gradient(nb::module_& module);
void bind_builder(nb::module_& module);
void bind_blocks(nb::module_& module);
void bind_brgemm(nb::module_& module);
void bind_scan(nb::module_& module);
void bind_cuda(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_simulation(nb::module_& module);
void bind_network(nb::module_& module);
void bind_mining(nb::module_& module);

}  // namespace fibril::python
