// The derivation behind `fibril.gradient`.

#include "fibril/gradient.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "options.hpp"

namespace fibril::python {
namespace {

nb::dict derive(nb::handle program, const nb::dict& objects, const std::vector<std::string>& wrt,
                const nb::kwargs& options) {
  const std::vector<std::string_view> names = names_of(objects);
  const Operands operands = operands_among(objects, {names.begin(), names.end()});
  const Gradient derived =
      gradient(view_of(program), operands, wrt, read_keywords(options, {}).options);
  nb::dict fields;
  fields["result"] = derived.result;
  fields["seed"] = derived.seed;
  fields["gradients"] = derived.gradients;
  fields["patterns"] = derived.patterns;
  fields["program"] = derived.program;
  fields["backward"] = derived.backward;
  fields["saved"] = nb::tuple(nb::cast(derived.saved));
  fields["fill_varies"] = derived.fill_varies;
  return fields;
}

}  // namespace

void bind_gradient(nb::module_& module) {
  module.def("derive_gradient", &derive);
  module.def(
      "as_operand",
      [](const std::string& name, nb::handle value) { return to_operand(name, value); },
      nb::arg("name"), nb::arg("value").none());
  module.def("stored_entries", [](const Handle& own) { return stored_entries(own.tensor); });
  module.def("shaped_like", [](const Handle& values, const Handle& operand) {
    const nb::gil_scoped_release released;
    return shaped_like(values.tensor, operand.tensor);
  });
}

}  // namespace fibril::python
