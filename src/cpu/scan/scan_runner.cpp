#include "cpu/scan/scan_runner.hpp"

#include <array>

#include "base/arithmetic.hpp"
#include "base/key.hpp"
#include "cpu/runtime/memory.hpp"
#include "scan/driver.hpp"

namespace fibril::cpu {
namespace {

constexpr std::size_t kScanKernels = 64;
constexpr std::int64_t kChunksInCache = 8;

}  // namespace

ScanRunner::ScanRunner(const plan::Plan& plan, const plan::Nest& nest,
                       std::atomic<double>& compile_seconds)
    : plan_(plan),
      nest_(nest),
      axes_(plan, nest),
      compile_seconds_(compile_seconds),
      kernels_(kScanKernels) {}

std::shared_ptr<const CompiledKernel> ScanRunner::kernel(const scan::Form& form,
                                                         scan::Pass pass) const {
  Key key;
  key << pass << form.lanes << form.tile << form.ragged;
  return kernels_.get(key.bytes(), [&] {
    const Stopwatch stopwatch(compile_seconds_);
    return std::make_shared<const CompiledKernel>(compile(lower_scan(plan_, nest_, form, pass)));
  });
}

Tensor ScanRunner::run(const Call& call, const Tensor* out) const {
  Tensor result = out != nullptr ? *out : make_dense_result(plan_, nest_, nest_.tensor, call);
  scan::Extents extents{1, extent_of(call, axes_.line), extent_of(call, axes_.time),
                        extent_of(call, axes_.channel), axes_.lines_are_inner};
  for (const int index : axes_.outer) {
    extents.outer = saturating_multiply(extents.outer, extent_of(call, index));
  }
  if (result.nnz() == 0) {
    return result;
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
  return result;
}

}  // namespace fibril::cpu
