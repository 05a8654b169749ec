// A nest that is a scan: the scan emitter, reading and writing through the nest's formula.

#pragma once

#include "cpu/nest/lower.hpp"
#include "scan/kernel.hpp"

namespace fibril::cpu {

/// The part that each of the nest's indices has in its kernel. One that is missing is -1.
struct ScanAxes {
  ScanAxes(const plan::Plan& plan, const plan::Nest& nest);

  int time;
  int channel = -1;
  int line = -1;
  std::vector<int> outer;  ///< whose coordinates `Work::outer` holds
  bool lines_are_inner = false;
};

scan::Form scan_form(const plan::Plan& plan, const plan::Nest& nest, std::int64_t channels);

Kernel lower_scan(const plan::Plan& plan, const plan::Nest& nest, const scan::Form& form,
                  scan::Pass pass);

}  // namespace fibril::cpu
