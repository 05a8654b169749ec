#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include "fibril/interrupt.hpp"

namespace fibril::python {

/// For the library to call with the work done so far, without the GIL. `function` must outlive it.
inline auto to_progress(nanobind::handle function) {
  return [function](auto done) {
    const nanobind::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) {
      throw nanobind::python_error();
    }
    function(done);
  };
}

/// While it lives, other Python threads run, and so do signal handlers: what one raises, such as
/// KeyboardInterrupt, ends the call.
class Interruptible {
 private:
  /// Python runs handlers on its main thread alone, so others do not wait for the GIL.
  static void run_signal_handlers() {
    if (gettid() != getpid()) {
      return;
    }
    const nanobind::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) {
      throw nanobind::python_error();
    }
  }

  InterruptScope scope_{&run_signal_handlers};
  nanobind::gil_scoped_release released_;
};

}  // namespace fibril::python
