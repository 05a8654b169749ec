// What `fibril._files` calls.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"
#include "options.hpp"

namespace fibril::python {
namespace {

using namespace nb::literals;

/// Bytes that are not UTF-8 survive as they do in the names of files.
nb::list to_texts(const std::vector<std::string>& all) {
  nb::list texts;
  for (const std::string& bytes : all) {
    texts.append(
        nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape")));
  }
  return texts;
}

std::optional<std::string> optional_text(nb::handle text, std::string_view what) {
  return text.is_none() ? std::nullopt : std::optional(to_string(text, what));
}

std::optional<bool> optional_flag(nb::handle flag, const std::string& what) {
  if (!flag.is_none() && !nb::isinstance<nb::bool_>(flag)) {
    throw Error(ErrorKind::Type, what + " must be True or False, not " + nb::repr(flag).c_str());
  }
  return flag.is_none() ? std::nullopt : std::optional(flag.is(Py_True));
}

ReadOptions read_options(const nb::dict& given) {
  ReadOptions options{
      .format = optional_text(given["format"], "format"),
      .file_format = optional_text(given["file_format"], "file_format"),
      .undirected = optional_flag(given["undirected"], "undirected").value_or(false),
      .base = optional_integer<std::int64_t>(given["base"], "base"),
      .renumber = optional_flag(given["renumber"], "renumber").value_or(false),
      .header = optional_flag(given["header"], "header"),
      .decimal = optional_text(given["decimal"], "decimal"),
      .keep_empty_rows =
          optional_flag(given["keep_empty_rows"], "keep_empty_rows").value_or(false)};
  if (const auto rule = optional_text(given["duplicates"], "duplicates")) {
    options.duplicates = parse_duplicates(*rule);
  }
  options.dtype = given["dtype"].is_none() ? options.dtype : to_dtype(given["dtype"]);
  options.shape = given["shape"].is_none() ? options.shape : to_shape(given["shape"]);
  options.fill = given["fill"].is_none() ? options.fill : to_scalar(given["fill"]);
  return options;
}

/// The tensor, its names or None, and the notices.
nb::tuple read_file(nb::handle name, const nb::dict& given, bool wants_names, nb::handle progress) {
  const std::filesystem::path path = to_path(name);
  ReadOptions options = read_options(given);
  std::vector<std::string> notices;
  std::optional<std::vector<std::string>> names;
  options.notice = [&](const std::string& notice) { notices.push_back(notice); };
  if (wants_names) {
    options.names = [&](std::vector<std::string> found) { names = std::move(found); };
  }
  if (given.contains("part")) {
    options.part = [part = nb::handle(given["part"])](const EdgeListLayout& layout) {
      const nb::gil_scoped_acquire acquired;
      part(layout.has_header, layout.may_be_other_format, layout.columns, layout.decimal);
    };
  }
  options.progress = [progress](double share) {
    const nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) {
      throw nb::python_error();
    }
    progress(share);
  };
  Handle handle{released([&] { return read(path, options); })};
  return nb::make_tuple(std::move(handle), names ? nb::object(to_texts(*names)) : nb::none(),
                        to_texts(notices));
}

void write_file(nb::handle name, nb::handle object, nb::handle file_format) {
  const std::filesystem::path path = to_path(name);
  const WriteOptions options{optional_text(file_format, "file_format")};
  const Tensor tensor = operand(object);
  if (const nb::handle printed = PySys_GetObject("stdout");
      is_standard_output(path) && printed && !printed.is_none()) {
    printed.attr("flush")();
  }
  released([&] { write(path, tensor, options); });
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def("read", &read_file, "path"_a.none(), "options"_a, "wants_names"_a, "progress"_a);
  module.def("write", &write_file, "path"_a, "tensor"_a.none(), nb::kw_only(),
             "file_format"_a = nb::none(),
             "Write in the format that the name ends with, or in `file_format`.\n\n"
             "`-` is standard output. A failure leaves the old file whole.");
}

}  // namespace fibril::python
