#include "cpu/runtime/step_runner.hpp"

#include <fmt/core.h>

#include "cpu/nest/nest_step.hpp"
#include "cpu/product/in_place.hpp"
#include "cpu/product/product_runner.hpp"
#include "cpu/region/region_runner.hpp"
#include "cpu/runtime/conversion_runner.hpp"
#include "cpu/scan/scan_runner.hpp"
#include "cpu/select/selection_runner.hpp"
#include "cpu/stencil/pipeline_runner.hpp"

namespace fibril::cpu {

std::unique_ptr<StepRunner> make_runner(const Setting& setting, const plan::Step& step,
                                        Call& call) {
  if (const auto* conversion = std::get_if<plan::Conversion>(&step)) {
    return std::make_unique<ConversionRunner>(setting, *conversion, call);
  }
  if (const auto* stencil = std::get_if<plan::Stencil>(&step)) {
    return std::make_unique<PipelineRunner>(setting, *stencil);
  }
  if (const auto* region = std::get_if<plan::Region>(&step)) {
    return std::make_unique<RegionRunner>(setting, *region, call);
  }
  if (const auto* selection = std::get_if<plan::Selection>(&step)) {
    return std::make_unique<SelectionRunner>(setting, *selection, call);
  }
  const plan::Nest& nest = std::get<plan::Nest>(step);
  if (nest.scan) {
    return std::make_unique<ScanRunner>(setting, nest);
  }
  if (nest.product && nest.product->kind == plan::Product::Kind::InPlace) {
    return std::make_unique<InPlaceRunner>(setting, nest);
  }
  if (nest.product) {
    return std::make_unique<ProductRunner>(setting, nest, call);
  }
  return std::make_unique<NestStep>(setting, nest, call);
}

std::string explain_code(const ir::Function& function, Stage stage) {
  if (stage == Stage::Loops) {
    return ir::print(function);
  }
  return stage == Stage::Llvm ? jit::llvm_text(function) : jit::assembly_text(function);
}

std::string comment(Stage stage, std::string_view text) {
  return fmt::format("{} {}\n", stage == Stage::Assembly ? '#' : ';', text);
}

}  // namespace fibril::cpu
