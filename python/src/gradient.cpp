// The derivation behind `fibril.gradient`.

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
  fields["sizing"] = derived.sizing;
  fields["fill_varies"] = derived.fill_varies;
  return fields;
}

}  // namespace

void bind_gradient(nb::module_& module) {
  module.def("derive_gradient", &derive);
  module.def(
      "as_operand",
      [](const std::string& name, nb::handle value) { return to_operand(name, value); }, "name"_a,
      "value"_a.none());
  module.def("stored_entries", &stored_entries);
  module.def("shaped_like", &shaped_like, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace fibril::python
