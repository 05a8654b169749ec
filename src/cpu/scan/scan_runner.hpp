#pragma once

#include "base/lru_cache.hpp"
#include "cpu/runtime/launch.hpp"
#include "cpu/runtime/step_runner.hpp"
#include "cpu/scan/scan_nest.hpp"

namespace fibril::cpu {

/// A nest of a plan that is a scan.
class ScanRunner final : public StepRunner {
 public:
  ScanRunner(const Setting& setting, const plan::Nest& nest);

  void run(Call& call, Outs outs, Results results) const override;
  [[nodiscard]] std::string explain(Call& call, Stage stage) const override;

 private:
  [[nodiscard]] scan::Form form_for(const Call& call) const {
    return scan_form(plan_, nest_, extent_of(call, axes_.channel));
  }
  [[nodiscard]] std::int64_t extent_of(const Call& call, int index) const {
    return index < 0 ? 1 : call.extents[plan_.indices[index].origin];
  }
  [[nodiscard]] std::shared_ptr<const CompiledKernel> kernel(const scan::Form& form,
                                                             scan::Pass pass) const;

  const plan::Plan& plan_;
  const plan::Nest& nest_;
  ScanAxes axes_;
  std::atomic<double>& compile_seconds_;
  mutable LruCache<const CompiledKernel, std::pair<scan::Form, scan::Pass>> kernels_;
};

}  // namespace fibril::cpu
