#include "cpu/scan/scan_runner.hpp"

#include <fmt/core.h>

#include <array>

#include "base/arithmetic.hpp"
#include "cpu/runtime/memory.hpp"
#include "scan/driver.hpp"

namespace fibril::cpu {
namespace {

constexpr std::size_t kScanKernels = 64;
constexpr std::int64_t kChunksInCache = 8;

}  // namespace

ScanRunner::ScanRunner(const Setting& setting, const plan::Nest& nest)
    : plan_(setting.plan),
      nest_(nest),
      axes_(plan_, nest),
      compile_seconds_(setting.compile_seconds),
      kernels_(kScanKernels) {}

std::shared_ptr<const CompiledKernel> ScanRunner::kernel(const scan::Form& form,
                                                         scan::Pass pass) const {
  return kernels_.get(std::pair(form, pass), [&] {
    const Stopwatch stopwatch(compile_seconds_);
    return std::make_shared<const CompiledKernel>(compile(lower_scan(plan_, nest_, form, pass)));
  });
}

std::string ScanRunner::explain(Call& call, Stage stage) const {
  const scan::Form form = form_for(call);
  return stage == Stage::Plan
             ? fmt::format("  on this processor: vectors of {} run {}\n", form.lanes,
                           form.is_along_time() ? "along the scan" : "across it")
             : explain_code(lower_scan(plan_, nest_, form, scan::Pass::Direct).function, stage);
}

void ScanRunner::run(Call& call, Outs outs, Results results) const {
  const Tensor& result = results[0].emplace(dense_result(plan_, nest_.tensor, call, outs[0]));
  scan::Extents extents{1, extent_of(call, axes_.line), extent_of(call, axes_.time),
                        extent_of(call, axes_.channel), axes_.lines_are_inner};
  for (const int index : axes_.outer) {
    extents.outer = saturating_multiply(extents.outer, extent_of(call, index));
  }
  if (result.nnz() == 0) {
    return;
  }
  const scan::Form form = form_for(call);
  std::array<std::shared_ptr<const CompiledKernel>, 4> kernels;
  std::array<std::vector<Slot>, 4> slots;
  const auto entry_of = [&](scan::Pass pass) {
    const auto number = static_cast<std::size_t>(pass);
    kernels[number] = kernel(form, pass);
    slots[number] = shared_slots(kernels[number]->kernel, call, result.values().data());
    return scan::Entry{kernels[number]->code->entry<const void*, const scan::Work*>(),
                       slots[number].data()};
  };
  const auto locate = [&](std::int64_t place, std::int64_t* coordinates) {
    for (std::size_t axis = axes_.outer.size(); axis-- > 0;
         place /= extent_of(call, axes_.outer[axis])) {
      coordinates[axis] = place % extent_of(call, axes_.outer[axis]);
    }
  };
  const scan::Limits limits{
      static_cast<std::int64_t>(plan_.target.task_cycles),
      std::min(plan_.target.cache_bytes / kChunksInCache, scan::Limits().chunk_bytes)};
  scan::drive(form, extents, limits, entry_of, locate);
}

}  // namespace fibril::cpu
