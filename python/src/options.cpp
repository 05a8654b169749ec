#include "options.hpp"

#include <algorithm>

namespace fibril::python {
namespace {

std::vector<std::string> to_names(nb::handle names, std::string_view what) {
  if (PyUnicode_Check(names.ptr())) {
    return {to_string(names, what)};
  }
  std::vector<std::string> list;
  for (const nb::handle name : interop("as_tuple", names)) {
    list.push_back(to_string(name, "each name in " + std::string(what)));
  }
  return list;
}

void read_option(std::string_view name, nb::handle value, Keywords& read) {
  Options& options = read.options;
  if (name == "format") {
    options.format = to_string(value, name);
  } else if (name == "dtype") {
    options.dtype = to_dtype(value);
  } else if (name == "extents") {
    options.extents = to_sizes(value, name);
  } else if (name == "order") {
    options.order = to_names(value, name);
  } else if (name == "outputs") {
    options.outputs = to_names(value, name);
    read.returns_tuple = !PyUnicode_Check(value.ptr());
  } else if (name == "constant") {
    options.constant = to_names(value, name);
  } else if (name == "prune") {
    options.prune = to_flag(value, name);
  } else {
    options.fuse = to_flag(value, name);
  }
}

[[noreturn]] void refuse_keyword(std::string_view name, const std::vector<std::string>& inputs) {
  std::string message =
      std::string(name) + " is neither an option nor an input of the program, whose inputs are:";
  for (const std::string& input : inputs) {
    message += (&input == inputs.data() ? " " : ", ") + input;
  }
  throw Error(ErrorKind::Value, message);
}

}  // namespace

nb::object from_results(std::vector<Tensor> results, bool as_tuple) {
  return as_tuple ? nb::tuple(nb::cast(std::move(results))) : nb::cast(std::move(results[0]));
}

std::string_view view_of(nb::handle text) {
  Py_ssize_t length = 0;
  const char* bytes =
      PyUnicode_Check(text.ptr()) ? PyUnicode_AsUTF8AndSize(text.ptr(), &length) : nullptr;
  if (bytes == nullptr) {
    PyErr_Clear();
    throw Error(ErrorKind::Type,
                std::string("expected text, and got ") + nb::inst_name(text).c_str());
  }
  return {bytes, static_cast<std::size_t>(length)};
}

std::filesystem::path to_path(nb::handle name) {
  std::filesystem::path path;
  if (!nb::try_cast(name, path)) {
    throw Error(ErrorKind::Type,
                std::string("expected a file's path, and got ") + nb::repr(name).c_str());
  }
  return path;
}

Handle to_operand(const std::string& name, nb::handle value, bool is_for_one_call) {
  try {
    return to_handle(value, is_for_one_call);
  } catch (const Error& error) {
    throw Error(error.kind(), "operand " + name + ": " + error.what());
  } catch (const nb::python_error& error) {
    if (error.matches(nb::module_::import_("fibril._errors").attr("Error"))) {
      error.value().attr("args") =
          nb::make_tuple("operand " + name + ": " + nb::str(error.value()).c_str());
    }
    throw;
  }
}

decltype(Options::extents) to_sizes(nb::handle value, std::string_view name) {
  if (!nb::hasattr(value, "items")) {
    const std::string own(name);
    throw Error(ErrorKind::Type,
                own + " must map index names to sizes, as in " + own + "={'i': 10}");
  }
  decltype(Options::extents) sizes;
  for (const nb::handle item : value.attr("items")()) {
    sizes[to_string(item[0], "an index name")] = to_shape(nb::make_tuple(item[1]))[0];
  }
  return sizes;
}

std::vector<std::string_view> names_of(const nb::dict& keywords) {
  std::vector<std::string_view> names;
  names.reserve(keywords.size());
  for (const auto [name, value] : keywords) {
    names.push_back(view_of(name));
  }
  return names;
}

std::vector<std::string> inputs_of(nb::handle program, const nb::dict& keywords) {
  return cached_kernel(view_of(program), names_of(keywords)).inputs();
}

Operands operands_among(const nb::dict& keywords, const std::vector<std::string>& inputs) {
  Operands operands;
  for (const std::string& name : inputs) {
    if (const nb::str key(name.data(), name.size()); keywords.contains(key)) {
      operands.emplace(name, to_operand(name, keywords[key]).tensor);
    }
  }
  return operands;
}

void Keywords::refuse_out() const {
  if (out) {
    throw Error(ErrorKind::Value, "out belongs to a call of a kernel, or to compute");
  }
}

Keywords read_keywords(const nb::dict& keywords, const std::vector<std::string>& inputs) {
  constexpr std::array<std::string_view, 8> kOptions{"format",  "dtype",    "extents", "order",
                                                     "outputs", "constant", "fuse",    "prune"};
  Keywords read;
  for (const auto [key, value] : keywords) {
    const std::string_view name = view_of(key);
    if (std::ranges::count(inputs, name) > 0) {
      continue;
    }
    if (name == "out") {
      read.out = value.is_none() ? nb::handle() : value;
    } else if (std::ranges::count(kOptions, name) == 0) {
      refuse_keyword(name, inputs);
    } else if (!value.is_none()) {
      read_option(name, value, read);
      read.has_options = true;
    }
  }
  return read;
}

}  // namespace fibril::python
