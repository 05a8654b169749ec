// The stages from which `fibril.dask` makes its tasks.

#include "fibril/blocks.hpp"

#include "options.hpp"

namespace fibril::python {
namespace {

nb::tuple split_program(nb::handle text, const nb::dict& keywords,
                        const std::map<std::string, Grid>& grids) {
  const std::vector<std::string> inputs = inputs_of(text, keywords);
  const Keywords read = read_keywords(keywords, inputs);
  const BlockProgram split =
      split_in_blocks(view_of(text), operands_among(keywords, inputs), grids, read.options);
  return nb::make_tuple(split.stages, split.outputs, read.returns_tuple, split.inspected);
}

nb::tuple from_call(const BlockStage::Call& call) {
  const nb::dict numbers;
  for (const auto& [name, value] : call.numbers) {
    numbers[name.c_str()] = from_scalar(value);
  }
  return nb::make_tuple(call.program, numbers, call.windows);
}

bool vanishes(const BlockStage& stage, const nb::list& objects) {
  std::vector<std::optional<Scalar>> blanks;
  for (const nb::handle blank : objects) {
    blanks.push_back(unless_none(blank, to_scalar));
  }
  return stage.vanishes(blanks);
}

}  // namespace

void bind_blocks(nb::module_& module) {
  nb::class_<BlockStage::Read>(module, "BlockRead")
      .def_ro("tensor", &BlockStage::Read::tensor)
      .def_ro("operand", &BlockStage::Read::operand)
      .def_ro("grid", &BlockStage::Read::grid)
      .def_ro("is_padded", &BlockStage::Read::is_padded);
  nb::class_<BlockStage>(module, "BlockStage")
      .def_ro("name", &BlockStage::name)
      .def_ro("statement", &BlockStage::statement)
      .def_prop_ro("dtype", [](const BlockStage& self) { return name_of(self.dtype); })
      .def_ro("is_sparse", &BlockStage::is_sparse)
      .def_prop_ro(
          "fill",
          [](const BlockStage& self) { return self.fill ? from_scalar(*self.fill) : nb::none(); })
      .def_ro("grid", &BlockStage::grid)
      .def_ro("reduced", &BlockStage::reduced)
      .def_ro("operation", &BlockStage::operation)
      .def_ro("carried_axis", &BlockStage::carried_axis)
      .def_ro("has_totals", &BlockStage::has_totals)
      .def_ro("reads", &BlockStage::reads)
      .def("windows", &BlockStage::windows)
      .def("vanishes", &vanishes)
      .def("block", [](const BlockStage& self, const Shape& at,
                       bool is_carried) { return from_call(self.block(at, is_carried)); })
      .def("total",
           [](const BlockStage& self, const Shape& at) { return from_call(self.total(at)); });
  module.def("split_in_blocks", &split_program);
}

}  // namespace fibril::python
