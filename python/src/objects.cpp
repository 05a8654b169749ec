#include "objects.hpp"

#include <algorithm>
#include <numeric>

#include "dlpack.hpp"

namespace fibril::python {
namespace {

/// A buffer that Python has lent. It may be given back on any thread.
class Loan {
 public:
  explicit Loan(nb::handle object)
      : is_held_(PyObject_GetBuffer(object.ptr(), &view_, PyBUF_RECORDS_RO) == 0) {
    if (!is_held_) {
      PyErr_Clear();
    }
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (is_held_ && nb::is_alive()) {
      const nb::gil_scoped_acquire gil;
      PyBuffer_Release(&view_);
    }
  }

  [[nodiscard]] const Py_buffer& view() const { return view_; }

  /// None unless the items are numbers in this machine's byte order, and aligned.
  [[nodiscard]] std::optional<DType> dtype() const {
    if (!is_held_) {
      return std::nullopt;
    }
    const std::string_view code = view_.format;
    const auto is_one_of = [&](std::string_view letters) {
      return code.size() == 1 && letters.find(code[0]) != std::string_view::npos;
    };
    for (const DTypeInfo& info : kDTypes) {
      if (static_cast<Py_ssize_t>(info.bytes) == view_.itemsize &&
          (info.kind == DTypeKind::Complex
               ? code == "Zf" || code == "Zd"
               : is_one_of(kCodes[static_cast<std::size_t>(info.kind)]))) {
        return info.dtype;
      }
    }
    return std::nullopt;
  }

 private:
  static constexpr std::array<std::string_view, 4> kCodes{"?", "BHILQ", "bhilq", "efd"};  // by kind

  Py_buffer view_{};
  bool is_held_;
};

/// Never released, so that it is safe to use while Python shuts down.
nb::handle interned(const char* text) {
  return PyUnicode_InternFromString(text);
}

/// 0 for CSR and BSR, 1 for CSC, and -1 for anything else.
int compressed_axis(nb::handle object) {
  static const nb::handle format_name = interned("format");
  const nb::object format = nb::getattr(object, format_name, nb::none());
  if (!PyUnicode_Check(format.ptr()) || nb::isinstance<Handle>(object)) {
    return -1;
  }
  const std::string_view name = nb::borrow<nb::str>(format).c_str();
  // pydata/sparse has matrices with the same members, and a fill.
  static const nb::handle fill_name = interned("fill_value");
  if ((name == "csr" || name == "csc" || name == "bsr") && !nb::hasattr(object, fill_name)) {
    return name == "csc" ? 1 : 0;
  }
  return -1;
}

/// The items of a contiguous array, which they keep alive.
struct Items {
  IndexArray array;
  std::span<const Py_ssize_t> shape;
  bool writable;

  [[nodiscard]] bool are_indices() const {
    return shape.size() == 1 && (array.dtype == DType::Int32 || array.dtype == DType::Int64);
  }
};

std::optional<Items> view_items(nb::handle array) {
  auto loan = std::make_shared<Loan>(array);
  const std::optional<DType> dtype = loan->dtype();
  const Py_buffer& view = loan->view();
  if (!dtype || PyBuffer_IsContiguous(&view, 'C') == 0) {
    return std::nullopt;
  }
  return Items{{{view.buf, static_cast<std::size_t>(view.len), std::move(loan)}, *dtype},
               {view.shape, view.shape + view.ndim},
               view.readonly == 0};
}

std::optional<Handle> view_compressed(nb::handle matrix, int axis, bool is_for_one_call) {
  static const std::array names{interned("indptr"), interned("indices"), interned("data"),
                                interned("shape")};
  const auto part = [&](int number) { return nb::getattr(matrix, names[number], nb::none()); };
  std::optional<Items> bounds = view_items(part(0));
  std::optional<Items> coordinates = view_items(part(1));
  std::optional<Items> values = view_items(part(2));  // of BSR, a stack of blocks
  if (!bounds || !coordinates || !values || !bounds->are_indices() || !coordinates->are_indices() ||
      (values->shape.size() != 1 && values->shape.size() != 3)) {
    return std::nullopt;
  }
  Shape block(values->shape.begin() + 1, values->shape.end());
  const CompressedArrays arrays{to_shape(part(3)),        axis == 1,
                                std::move(bounds->array), std::move(coordinates->array),
                                values->array.dtype,      std::move(values->array.buffer),
                                std::move(block),         is_for_one_call};
  if (arrays.shape.size() != 2) {
    return std::nullopt;
  }
  return Handle{Tensor::from_compressed(arrays), values->writable};
}

/// A tensor without values that has the array's layout, or else an empty place for one. To make a
/// pattern takes longer than a small product. The interpreter's lock guards the places.
std::optional<Tensor>& recent_layout(const Py_buffer& view, DType dtype) {
  static std::array<std::optional<Tensor>, 61> places;
  const std::span shape(view.shape, view.ndim);
  const std::span strides(view.strides, view.ndim);
  std::size_t hash = 0;
  for (int mode = 0; mode < view.ndim; ++mode) {
    hash = (hash * 31 + shape[mode]) * 31 + strides[mode];
  }
  std::optional<Tensor>& place = places[hash % places.size()];
  const auto in_bytes = [&](std::int64_t stride) { return stride * view.itemsize; };
  if (place && (place->dtype() != dtype || !std::ranges::equal(place->shape(), shape) ||
                !std::ranges::equal(place->pattern()->strides, strides, {}, in_bytes))) {
    place.reset();
  }
  return place;
}

/// A dense tensor over `values`, if the view's strides are whole items.
std::optional<Handle> view_layout(const Py_buffer& view, DType dtype, Buffer values) {
  std::optional<Tensor>& known = recent_layout(view, dtype);
  if (!known) {
    Shape strides(view.ndim);
    for (int mode = 0; mode < view.ndim; ++mode) {
      if (view.strides[mode] % view.itemsize != 0) {
        return std::nullopt;
      }
      strides[mode] = view.strides[mode] / view.itemsize;
    }
    const Tensor whole =
        Tensor::view(dtype, Shape(view.shape, view.shape + view.ndim), values, std::move(strides));
    known.emplace(whole.pattern(), Buffer(), whole.fill());
  }
  return Handle{{known->pattern(), std::move(values), known->fill()}, view.readonly == 0};
}

/// The start of NumPy's `PyArrayObject`, which its C interface keeps from version to version.
struct ArrayObject {
  static constexpr int kAligned = 0x100;
  static constexpr int kWritable = 0x400;

  PyObject base;
  char* data;
  int rank;
  Py_ssize_t* shape;
  Py_ssize_t* strides;
  PyObject* owner;
  PyObject* dtype;
  int flags;
};

/// NumPy's own object for each type that it has, or null. Most arrays have that very object.
const std::array<nb::handle, kDTypes.size()>& numpy_dtypes() {
  static const auto all = [] {
    std::array<nb::handle, kDTypes.size()> objects;
    for (const DTypeInfo& info : kDTypes) {
      if (info.dtype != DType::BFloat16) {
        objects[static_cast<std::size_t>(info.dtype)] =
            call_python("numpy", "dtype", info.name).release();
      }
    }
    return objects;
  }();
  return all;
}

void release(PyObject* object) {
  if (nb::is_alive()) {
    const nb::gil_scoped_acquire gil;
    Py_DECREF(object);
  }
}

/// `view_array` for a plain NumPy array, in a third of the time that a loan of its buffer takes.
std::optional<Handle> view_plain_array(nb::handle object) {
  const auto& array = *reinterpret_cast<const ArrayObject*>(object.ptr());
  const auto* type = std::ranges::find(numpy_dtypes(), array.dtype, &nb::handle::ptr);
  const std::span shape(array.shape, array.rank);
  // The loan gives an axis of one item, or an empty array, its usual strides.
  if (type == numpy_dtypes().end() || (array.flags & ArrayObject::kAligned) == 0 ||
      std::ranges::any_of(shape, [](Py_ssize_t size) { return size < 2; })) {
    return view_array(object);
  }
  const auto dtype = static_cast<DType>(type - numpy_dtypes().begin());
  Py_buffer view{.itemsize = static_cast<Py_ssize_t>(size_of(dtype)),
                 .readonly = (array.flags & ArrayObject::kWritable) == 0 ? 1 : 0,
                 .ndim = array.rank,
                 .shape = array.shape,
                 .strides = array.strides};
  view.len = std::accumulate(shape.begin(), shape.end(), view.itemsize, std::multiplies());
  return view_layout(view, dtype,
                     {array.data, static_cast<std::size_t>(view.len),
                      std::shared_ptr<PyObject>(object.inc_ref().ptr(), release)});
}

bool has_type_name(nb::handle object, std::string_view name) {
  const auto own = nb::steal<nb::str>(PyType_GetName(Py_TYPE(object.ptr())));
  if (!own.is_valid()) {
    throw nb::python_error();
  }
  return own.c_str() == name;
}

/// A dense PyTorch tensor that autograd does not watch, and that NumPy can view. `fibril._interop`
/// takes the others, and says what is wrong with any.
std::optional<Handle> view_torch(nb::handle object) {
  static const std::array names{interned("layout"), interned("requires_grad"), interned("numpy"),
                                interned("_current_level")};
  static nb::handle type;
  static nb::handle strided;
  static nb::handle tangents;
  if (!type && has_type_name(object, "Tensor") &&
      nb::str(object.type().attr("__module__")).equal(nb::str("torch"))) {
    tangents = nb::module_::import_("torch.autograd.forward_ad").release();
    strided = nb::object(nb::module_::import_("torch").attr("strided")).release();
    type = object.type().inc_ref();
  }
  if (!object.type().is(type) || !object.attr(names[0]).is(strided) ||
      !object.attr(names[1]).is(nb::handle(Py_False)) ||
      !nb::getattr(tangents, names[3], nb::none()).equal(nb::int_(-1))) {
    return std::nullopt;
  }
  const nb::object array =
      nb::steal(PyObject_CallMethodObjArgs(object.ptr(), names[2].ptr(), nullptr));
  if (!array) {
    PyErr_Clear();
    return std::nullopt;
  }
  std::optional<Handle> handle = view_plain_array(array);
  if (handle) {
    const Tensor& own = handle->tensor;
    handle->tensor = Tensor(own.pattern(), lent_by_torch(own.values(), object), own.fill());
  }
  return handle;
}

bool is_python_number(nb::handle object) {
  PyObject* own = object.ptr();
  return PyFloat_CheckExact(own) || PyLong_CheckExact(own) || PyBool_Check(own) ||
         PyComplex_CheckExact(own);
}

/// Stands as the deleter of a buffer's owner, so that it is found from any tensor over the buffer.
struct TorchLender {
  std::shared_ptr<const void> owner;
  nb::handle tensor;  ///< counted

  void operator()(const void* /*data*/) const { release(tensor.ptr()); }
};

}  // namespace

bool is_plain_array(nb::handle object) {
  static const nb::handle type =
      nb::object(nb::module_::import_("numpy").attr("ndarray")).release();
  return object.type().is(type);
}

bool is_compressed_matrix(nb::handle object) {
  return compressed_axis(object) >= 0;
}

std::optional<Handle> view_array(nb::handle array) {
  auto loan = std::make_shared<Loan>(array);
  const std::optional<DType> dtype = loan->dtype();
  if (!dtype) {
    return std::nullopt;
  }
  const Py_buffer& view = loan->view();
  return view_layout(view, *dtype, {view.buf, static_cast<std::size_t>(view.len), std::move(loan)});
}

IndexArray view_vector(nb::handle array) {
  std::optional<Items> vector = view_items(array);
  if (!vector || vector->shape.size() != 1) {
    throw Error(ErrorKind::Type, "expected a contiguous vector of numbers");
  }
  return std::move(vector->array);
}

Handle to_handle(nb::handle object, bool is_for_one_call) {
  std::optional<Handle> handle;
  if (is_plain_array(object)) {
    handle = view_plain_array(object);
  } else if (nb::isinstance<Handle>(object)) {
    const auto& held = nb::cast<const Handle&>(object);
    if (!held.tensor.is_dense()) {  // each write is announced, and each loan of the values noted
      held.tensor.values().allow_copies();
    }
    return held;
  } else if (is_python_number(object)) {
    return {Tensor::number(to_scalar(object)), false};
  } else if (handle = view_torch(object); handle) {
    return std::move(*handle);
  } else if (const int axis = compressed_axis(object); axis >= 0) {
    handle = view_compressed(object, axis, is_for_one_call);
  }
  return handle ? std::move(*handle) : nb::cast<Handle>(interop("convert", object));
}

Tensor to_out(nb::handle object, const char* name) {
  std::optional<Handle> handle;
  if (is_plain_array(object)) {
    handle = view_plain_array(object);
  } else if (nb::isinstance<Handle>(object)) {
    handle = nb::cast<Handle>(object);
  } else if (handle = view_array(object); handle) {
    call_python("fibril._guards", "require_unmasked_out", object, name);
  }
  handle = handle ? handle : nb::cast<Handle>(interop("convert_out", object, name));
  if (!handle->writable) {
    throw Error(ErrorKind::Value, std::string(name) + " is read-only");
  }
  announce_write(handle->tensor);
  return handle->tensor;
}

Buffer lent_by_torch(const Buffer& values, nb::handle tensor) {
  return {
      values.data(), values.bytes(),
      std::shared_ptr<const void>(values.data(), TorchLender{values.owner(), tensor.inc_ref()})};
}

void announce_write(const Tensor& tensor) {
  tensor.values().drop_copies();
  if (const auto* lender = std::get_deleter<TorchLender>(tensor.values().owner())) {
    call_python("fibril._guards", "count_write", lender->tensor);
  }
}

Scalar to_scalar(nb::handle number) {
  if (PyBool_Check(number.ptr())) {
    return number.ptr() == Py_True;
  }
  if (PyFloat_Check(number.ptr())) {
    return PyFloat_AsDouble(number.ptr());
  }
  if (PyComplex_Check(number.ptr())) {
    return nb::cast<std::complex<double>>(number);
  }
  if (!PyLong_Check(number.ptr())) {
    return to_handle(number).tensor.item();
  }
  if (std::int64_t whole = 0; nb::try_cast(number, whole)) {
    return whole;
  }
  if (std::uint64_t large = 0; nb::try_cast(number, large)) {
    return large;
  }
  throw Error(ErrorKind::Value, "an integer must fit in 64 bits; pass a float instead");
}

double to_real(nb::handle number, const std::string& what) {
  // An array's `__float__` would drop an imaginary part, a mask or a gradient.
  const bool is_array = !PyFloat_Check(number.ptr()) && nb::hasattr(number, "dtype");
  double real = 0;
  if ((is_array && is_complex(to_handle(number).tensor.dtype())) || !nb::try_cast(number, real)) {
    refuse_argument(ErrorKind::Type, what, "real", number);
  }
  return real;
}

nb::object from_scalar(const Scalar& value) {
  switch (kind_of(value.dtype())) {
    case DTypeKind::Bool: return nb::bool_(!value.is_zero());
    case DTypeKind::Unsigned: return nb::int_(static_cast<std::uint64_t>(value.as_integer()));
    case DTypeKind::Signed: return nb::int_(value.as_integer());
    case DTypeKind::Float: return nb::float_(value.as_real());
    default: return nb::cast(value.as_complex());
  }
}

DType to_dtype(nb::handle dtype) {
  if (std::string_view name; nb::try_cast(dtype, name)) {
    if (const auto* info = std::ranges::find(kDTypes, name, &DTypeInfo::name);
        info != kDTypes.end()) {
      return info->dtype;
    }
  }
  return parse_dtype(nb::cast<std::string>(interop("dtype_name", dtype)));
}

std::string to_string(nb::handle text, std::string_view what) {
  std::string converted;
  if (!nb::try_cast(text, converted)) {
    throw Error(ErrorKind::Type,
                std::string(what) + " must be a string, not " + nb::inst_name(text).c_str());
  }
  return converted;
}

Shape to_shape(nb::handle shape) {
  const nb::object sizes =
      PyTuple_Check(shape.ptr()) ? nb::borrow(shape) : interop("as_tuple", shape);
  Shape converted;
  converted.reserve(nb::len(sizes));
  for (const nb::handle size : nb::borrow<nb::tuple>(sizes)) {
    if (!nb::try_cast(size, converted.emplace_back())) {
      refuse_argument(PyLong_Check(size.ptr()) ? ErrorKind::Value : ErrorKind::Type, "a size",
                      "an integer below 2^63", size);
    }
  }
  return converted;
}

bool to_flag(nb::handle flag, std::string_view what) {
  if (!PyBool_Check(flag.ptr()) && !flag.type().is(nb::module_::import_("numpy").attr("bool_"))) {
    refuse_argument(ErrorKind::Type, what, "True or False", flag);
  }
  return static_cast<bool>(nb::bool_(flag));
}

void refuse_argument(ErrorKind kind, std::string_view what, std::string_view expected,
                     nb::handle object) {
  throw Error(kind, std::string(what) + " must be " + std::string(expected) + ", not " +
                        nb::repr(object).c_str());
}

nb::object export_array(const Buffer& buffer, DType dtype, const Shape& shape, const Shape& strides,
                        bool writable) {
  if (writable) {
    buffer.forbid_copies();
  }
  const nb::capsule owner(new Buffer(buffer),
                          [](void* held) noexcept { delete static_cast<Buffer*>(held); });
  const std::vector<std::size_t> sizes(shape.begin(), shape.end());
  const auto wrap = [&]<class Array>(std::type_identity<Array>) {
    return nb::cast(Array(buffer.data(), sizes.size(), sizes.data(), owner, strides.data(),
                          dlpack_type(dtype == DType::BFloat16 ? DType::UInt16 : dtype)));
  };
  const nb::object array = writable ? wrap(std::type_identity<nb::ndarray<nb::numpy>>())
                                    : wrap(std::type_identity<nb::ndarray<nb::numpy, nb::ro>>());
  return dtype == DType::BFloat16 ? array.attr("view")(interop("numpy_dtype", "bfloat16")) : array;
}

}  // namespace fibril::python
