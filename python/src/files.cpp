// What `fibril._files` calls.

#include "options.hpp"

namespace fibril::python {
namespace {

/// Bytes that are not UTF-8 survive as they do in the names of files.
nb::list to_texts(const std::vector<std::string>& all) {
  nb::list texts;
  for (const std::string& bytes : all) {
    texts.append(from_utf8(bytes, "surrogateescape"));
  }
  return texts;
}

ReadOptions read_options(const nb::dict& given) {
  const auto text = [&](const char* name) { return unless_none(given[name], to_string, name); };
  const auto flag = [&](const char* name) { return unless_none(given[name], to_flag, name); };
  ReadOptions options{.format = text("format"),
                      .dtype = unless_none(given["dtype"], to_dtype),
                      .shape = unless_none(given["shape"], to_shape),
                      .fill = unless_none(given["fill"], to_scalar),
                      .file_format = text("file_format"),
                      .undirected = flag("undirected").value_or(false),
                      .base = unless_none(given["base"], to_integer<std::int64_t>, "base"),
                      .renumber = flag("renumber").value_or(false),
                      .header = flag("header"),
                      .decimal = text("decimal"),
                      .keep_empty_rows = flag("keep_empty_rows").value_or(false)};
  if (const auto rule = text("duplicates")) {
    options.duplicates = parse_duplicates(*rule);
  }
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
  options.progress = to_progress(progress);
  Handle handle{released([&] { return read(path, options); })};
  return nb::make_tuple(std::move(handle), names ? nb::object(to_texts(*names)) : nb::none(),
                        to_texts(notices));
}

void write_file(nb::handle name, nb::handle object, nb::handle file_format) {
  const std::filesystem::path path = to_path(name);
  const WriteOptions options{unless_none(file_format, to_string, "file_format")};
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
