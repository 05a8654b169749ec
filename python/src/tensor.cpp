// The `Tensor` class, and the functions that make one. `fibril._tensor` adds the operators.

#include <algorithm>
#include <functional>

#include "fibril/assign.hpp"
#include "fibril/picture.hpp"
#include "options.hpp"

namespace fibril::python {
namespace {

/// `make(handle.tensor)` without the GIL. The result is read-only if it shares read-only values.
template <class Make>
Handle derive(const Handle& handle, const Make& make) {
  const nb::gil_scoped_release released;
  Tensor tensor = std::invoke(make, handle.tensor);
  const bool is_copy = tensor.values().data() != handle.tensor.values().data();
  return {std::move(tensor), handle.writable || is_copy};
}

nb::object to_numpy(const Handle& self) {
  const Handle dense = self.tensor.is_dense() ? self : derive(self, &Tensor::to_dense);
  const Tensor& tensor = dense.tensor;
  return export_array(tensor.values(), tensor.dtype(), tensor.shape(), tensor.pattern()->strides,
                      dense.writable);
}

/// Read-only, since kernels trust the index arrays.
nb::object export_indices(const IndexArray& array, std::int64_t count) {
  return export_array(array.buffer, array.dtype, {count}, {1}, false);
}

/// The caller has checked that the arrays are equally long.
Entries entries_of(const nb::list& coordinates, const Handle& values, Shape shape) {
  const Tensor contiguous = values.tensor.to_dense();
  Entries entries{std::move(shape), contiguous.nnz(), {}, contiguous.dtype(), contiguous.values()};
  for (const nb::handle array : coordinates) {
    entries.coordinates.push_back(view_vector(array));
  }
  return entries;
}

nb::tuple entry_arrays(const Handle& self) {
  const Entries entries = self.tensor.to_entries();
  nb::list coordinates;
  for (const IndexArray& array : entries.coordinates) {
    coordinates.append(export_indices(array, entries.count));
  }
  return nb::make_tuple(coordinates,
                        export_array(entries.values, entries.dtype, {entries.count}, {1}, false));
}

/// Of a sparse tensor. One whose values may be written unseen keeps no copies.
nb::object stored_values(const Handle& self, bool writable) {
  const Tensor& tensor = self.tensor;
  return export_array(tensor.values(), tensor.dtype(), {tensor.nnz()}, {1},
                      writable && self.writable);
}

/// The pattern of a sparse tensor, over a vector of other values.
Handle with_values(const Handle& self, const Handle& values, nb::handle fill) {
  const Tensor own = values.tensor.to_dense();
  if (self.tensor.is_dense() || own.shape() != Shape{self.tensor.nnz()}) {
    throw Error(ErrorKind::Value, "the tensor stores " + std::to_string(self.tensor.nnz()) +
                                      " values, and the new ones are " +
                                      describe_shape(own.shape()));
  }
  return {{self.tensor.pattern(), own.values(), to_scalar(fill).cast(own.dtype())},
          values.writable};
}

/// The numbers of the entries that are not stored.
Handle assign(const Handle& self, const nb::list& coordinates, const Handle& values) {
  if (!self.writable) {
    throw Error(ErrorKind::Value, "this tensor is read-only; assign to its copy()");
  }
  const Entries entries = entries_of(coordinates, values, self.tensor.shape());
  announce_write(self.tensor);
  const Shape unstored = assign_stored(self.tensor, entries);
  return {Tensor::dense({std::ssize(unstored)}, unstored)};
}

nb::tuple compressed_arrays(const Handle& self, bool writable) {
  const Level& level = self.tensor.pattern()->levels.at(1);
  return nb::make_tuple(
      stored_values(self, writable),
      export_indices(level.coordinates, std::min(level.positions, level.coordinates.size())),
      export_indices(level.bounds, level.bounds.size()));
}

Handle as_format(const Handle& self, nb::handle format) {
  return derive(self, [text = to_string(format, "format")](const Tensor& own) {
    return own.as_format(text);
  });
}

bool share_values(const Tensor& a, const Tensor& b) {
  return a.values().data() == b.values().data();
}

Handle as_type(const Handle& self, nb::handle dtype, bool copy) {
  return derive(self, [type = to_dtype(dtype), copy](const Tensor& own) {
    const Tensor typed = own.as_type(type);
    return copy && type == own.dtype() ? typed.clone() : typed;
  });
}

/// Whether `tensor` is over the memory of `object`. Two copies would not have one address.
bool is_view_of(const Tensor& tensor, nb::handle object) {
  return tensor.nnz() == 0 || tensor.pattern()->borrowed || share_values(tensor, operand(object));
}

Handle make_tensor(nb::handle object, nb::handle format, nb::handle dtype, nb::handle fill,
                   nb::handle copy) {
  const Handle source = to_handle(object);
  Handle handle = source;
  // SciPy pads its diagonals with zeros, which beside another fill would become entries.
  if (!fill.is_none() && !to_scalar(fill).is_zero() && !nb::isinstance<Handle>(object) &&
      source.tensor.format().has(LevelKind::Diagonal)) {
    handle = as_format(handle, nb::str("csr"));
  }
  if (!dtype.is_none() && to_dtype(dtype) != source.tensor.dtype()) {
    interop("require_convertible", object, source, name_of(to_dtype(dtype)));
    handle = as_type(handle, dtype, false);
  }
  handle.tensor = handle.tensor.with_fill(fill.is_none() ? handle.tensor.fill() : to_scalar(fill));
  handle = format.is_none() ? handle : as_format(handle, format);
  const bool is_shared = share_values(handle.tensor, source.tensor) || handle.tensor.nnz() == 0;
  if (!copy.is_none() && !nb::bool_(copy) && !(is_shared && is_view_of(source.tensor, object))) {
    throw Error(ErrorKind::Value,
                std::string("copy=False, but the values of this ") + nb::inst_name(object).c_str() +
                    " must be converted; leave copy out, or pass an array, or a sorted CSR, CSC "
                    "or BSR matrix without duplicates, of the type and format that you want");
  }
  // Other libraries move a sparse matrix's values when they edit its indices.
  const bool may_move = !source.tensor.is_dense() && !nb::isinstance<Handle>(object);
  const bool clones = is_shared && (copy.is_none() ? may_move : bool(nb::bool_(copy)));
  return derive(handle, clones ? &Tensor::clone : &Tensor::with_own_pattern);
}

Handle from_entries(const nb::list& coordinates, const Handle& values, nb::handle shape,
                    nb::handle format, nb::handle fill, nb::handle duplicates) {
  const Entries entries = entries_of(coordinates, values, to_shape(shape));
  std::optional<Format> levels;
  if (!format.is_none()) {
    levels = Format::parse(to_string(format, "format"), static_cast<int>(entries.shape.size()));
  }
  const Scalar unstored = to_scalar(fill);
  const Duplicates rule = duplicates.is_none()
                              ? default_duplicates(unstored)
                              : parse_duplicates(to_string(duplicates, "duplicates"));
  const nb::gil_scoped_release released;
  return {combine_entries(entries, rule, levels, unstored)};
}

/// `dtype` names what the bits mean, where NumPy has no such type. `lender` is the PyTorch tensor
/// that the array views, or None.
Handle from_array(nb::handle array, const std::optional<std::string>& dtype, nb::handle lender) {
  std::optional<Handle> handle = view_array(array);
  if (!handle) {
    throw Error(ErrorKind::Type, "expected an aligned array of numbers");
  }
  if (dtype) {
    const Tensor& bits = handle->tensor;
    handle->tensor = Tensor(bits.pattern(), bits.values(), Scalar(0).cast(parse_dtype(*dtype)));
  }
  if (!lender.is_none()) {
    const Tensor& own = handle->tensor;
    handle->tensor = Tensor(own.pattern(), lent_by_torch(own.values(), lender), own.fill());
  }
  return *handle;
}

/// A dense tensor with the owner, type and fill of `self`, over a NumPy view of its bits.
Handle viewed_through(const Handle& self, nb::handle array) {
  const Tensor view = from_array(array, std::nullopt, nb::none()).tensor;
  const Buffer values(view.values().data(), view.values().bytes(), self.tensor.values().owner());
  return {{view.pattern(), values, self.tensor.fill()}, self.writable};
}

/// Checked, and with its own indices. `block` is empty but for BSR.
Handle from_compressed(nb::handle bounds, nb::handle coordinates, const Handle& values,
                       nb::handle shape, bool by_columns, nb::handle block) {
  CompressedArrays arrays{
      to_shape(shape),       by_columns, view_vector(bounds), view_vector(coordinates),
      values.tensor.dtype(), {},         to_shape(block)};
  return derive(values, [&](const Tensor& own) {
    arrays.values = own.to_dense().values();
    return Tensor::from_compressed(arrays).with_own_pattern();
  });
}

Handle joined(const nb::list& matrices, int mode) {
  std::vector<Tensor> parts;
  for (const nb::handle matrix : matrices) {
    parts.push_back(operand(matrix));
  }
  const nb::gil_scoped_release released;
  return {join_matrices(parts, mode)};
}

/// The same bits, as a type of the same size.
Handle viewed_as(const Handle& self, const std::string& name) {
  const DType dtype = parse_dtype(name);
  if (size_of(dtype) != size_of(self.tensor.dtype())) {
    throw Error(ErrorKind::Type, "a view needs a type of the same size, not " + name);
  }
  std::complex<double> bits;  // the largest item
  self.tensor.fill().store(&bits);
  return {{self.tensor.pattern(), self.tensor.values(), Scalar::load(dtype, &bits)}, self.writable};
}

Handle selected(const Handle& self, const std::vector<std::array<std::int64_t, 3>>& triples,
                const std::vector<int>& modes, const std::string& format, std::int64_t limit) {
  std::vector<ModeRange> ranges;
  ranges.reserve(triples.size());
  for (const auto& [start, step, count] : triples) {
    ranges.push_back({start, step, count});
  }
  return derive(self, [&](const Tensor& own) {
    return select(own, ranges, modes, Format::parse(format, static_cast<int>(modes.size())), limit);
  });
}

nb::object entry_at(const Handle& self, nb::handle coordinates) {
  return to_numpy({Tensor::full({}, self.tensor.at(to_shape(coordinates)))})[nb::tuple()];
}

/// Of the values and the index arrays. The last level of COO shares its coordinates with the tree.
std::size_t count_bytes(const Handle& self) {
  const Pattern& pattern = *self.tensor.pattern();
  std::size_t bytes = self.tensor.nnz() * size_of(self.tensor.dtype());
  for (const Level& level : pattern.levels) {
    bytes += level.bounds.buffer.bytes() + level.coordinates.buffer.bytes();
  }
  if (pattern.compressed) {
    for (const Level& level : pattern.compressed->levels) {
      bytes += level.bounds.buffer.bytes() + level.coordinates.buffer.bytes();
    }
    bytes -= pattern.levels.back().coordinates.buffer.bytes();
  }
  return bytes;
}

/// The buffer protocol. A NumPy view answers in the tensor's place, and keeps its memory alive.
int lend_buffer(PyObject* self, Py_buffer* view, int flags) noexcept {
  view->obj = nullptr;
  try {
    return PyObject_GetBuffer(interop("buffer_source", nb::handle(self)).ptr(), view, flags);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_BufferError, error.what());
  }
  return -1;
}

std::string describe(const Handle& self) {
  const Tensor& tensor = self.tensor;
  const std::string dtype(name_of(tensor.dtype()));
  if (tensor.rank() == 0) {
    return "Tensor(" + tensor.item().to_string() + ", " + dtype + ")";
  }
  return "Tensor(" + describe_shape(tensor.shape()) + ", " + dtype + ", format '" +
         tensor.format().to_string() + "', " + std::to_string(tensor.nnz()) + " entries" +
         (tensor.fill().is_zero() ? "" : ", fill " + tensor.fill().to_string()) + ")";
}

nb::object item(const Handle& self) {
  return from_scalar(self.tensor.item());
}

bool truth(const Handle& self) {
  const Shape& shape = self.tensor.shape();
  if (std::ranges::count(shape, 1) != std::ssize(shape)) {
    throw Error(ErrorKind::Type, "a tensor of " + describe_shape(shape) +
                                     " is neither true nor false; use any() or all()");
  }
  return !self.tensor.item().is_zero();
}

nb::object real_item(const Handle& self) {
  if (is_complex(self.tensor.dtype())) {
    throw Error(ErrorKind::Type, "this tensor is complex; use complex(), or real() in the program");
  }
  return item(self);
}

}  // namespace

void bind_tensor(nb::module_& module) {
  static const std::array<PyType_Slot, 2> slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(&lend_buffer)}, {0, nullptr}}};
  nb::class_<Handle>(module, "Tensor",
                     "A dense or sparse tensor. Make one with `tensor`, `from_coo` or `read`.",
                     nb::type_slots(slots.data()))
      .def_prop_ro("shape",
                   [](const Handle& self) { return nb::tuple(nb::cast(self.tensor.shape())); })
      .def_prop_ro("ndim", [](const Handle& self) { return self.tensor.rank(); })
      .def_prop_ro(
          "dtype",
          [](const Handle& self) { return interop("numpy_dtype", name_of(self.tensor.dtype())); })
      .def_prop_ro(
          "nnz", [](const Handle& self) { return self.tensor.nnz(); },
          "The number of stored entries.")
      .def_prop_ro(
          "format", [](const Handle& self) { return self.tensor.format().to_string(); },
          "The level string.")
      .def_prop_ro(
          "fill", [](const Handle& self) { return from_scalar(self.tensor.fill()); },
          "What unstored entries mean.")
      .def_prop_ro("_is_dense", [](const Handle& self) { return self.tensor.is_dense(); })
      .def_prop_ro("nbytes", &count_bytes, "The bytes of the stored values and their indices.")
      .def_prop_ro("_dtype_name", [](const Handle& self) { return name_of(self.tensor.dtype()); })
      .def("asformat", &as_format, "format"_a.none(), "The same values in another format.")
      .def("astype", &as_type, "dtype"_a, nb::kw_only(), "copy"_a = true,
           "The same entries, cast to a type. With `copy=False`, its own type makes no copy.")
      .def(
          "prune", [](const Handle& self) { return derive(self, &Tensor::prune); },
          "Without the stored entries that equal the fill.")
      .def("to_numpy", &to_numpy, "A dense array. Of a dense tensor, it is a view.")
      .def("item", &item, "The one entry of a scalar, as a Python number.")
      .def(
          "copy", [](const Handle& self) { return derive(self, &Tensor::clone); },
          "A tensor with its own values.")
      .def("_viewed_as", &viewed_as)
      .def("_selected", &selected)
      .def("_renamed",
           [](const Handle& self, const std::vector<int>& modes) {
             return derive(self, [&](const Tensor& own) { return rename_modes(own, modes); });
           })
      .def("_at", &entry_at)
      .def("_viewed_through", &viewed_through)
      .def("_announce_write", [](const Handle& self) { announce_write(self.tensor); })
      .def(
          "_svg", [](const Handle& self) { return sparsity_svg(self.tensor); },
          nb::call_guard<nb::gil_scoped_release>())
      .def("_entry_arrays", &entry_arrays)
      .def("_compressed_arrays", &compressed_arrays, "writable"_a = true)
      .def("_stored_values", &stored_values)
      .def("_with_values", &with_values)
      .def("_assign", &assign)
      .def("_become", [](Handle& self, const Handle& other) { self = other; })
      .def("__float__", [](const Handle& self) { return nb::float_(real_item(self)); })
      .def("__int__", [](const Handle& self) { return nb::int_(real_item(self)); })
      .def("__complex__",
           [](const Handle& self) {
             return from_scalar(self.tensor.item().cast(DType::Complex128));
           })
      .def("__bool__", &truth)
      .def("__str__", &describe);
  module.def(
      "tensor", &make_tensor, "obj"_a.none(), "format"_a = nb::none(), "dtype"_a = nb::none(),
      "fill"_a = nb::none(), nb::kw_only(), "copy"_a = nb::none(),
      "A tensor from NumPy, SciPy, PyTorch, pydata/sparse or nested lists.\n\n"
      "It is checked once. By default it views a dense array and copies a sparse one; `copy=True`\n"
      "always copies, and `copy=False` shares the values or refuses. `fill` is what unstored\n"
      "entries mean: by default the object's own, or else 0.");
  module.def("from_entries", &from_entries, "coordinates"_a, "values"_a, "shape"_a.none(),
             "format"_a.none(), "fill"_a.none(), "duplicates"_a.none());
  module.def("from_compressed", &from_compressed);
  module.def("join_matrices", &joined);
  module.def("operand", [](nb::handle object) { return to_handle(object); });
  module.def("from_array", &from_array, "array"_a, "dtype"_a = nb::none(), "lender"_a = nb::none());
}

}  // namespace fibril::python
