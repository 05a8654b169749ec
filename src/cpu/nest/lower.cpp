#include "cpu/nest/lower.hpp"

#include "cpu/nest/append.hpp"
#include "cpu/nest/coiterate.hpp"
#include "cpu/nest/list.hpp"
#include "cpu/nest/long_nest.hpp"
#include "cpu/nest/store.hpp"
#include "ir/polls.hpp"

namespace fibril::cpu {

Kernel lower(const plan::Plan& plan, const plan::Nest& nest, const Schedule& schedule, Pass pass) {
  Emitter emitter(plan, nest, schedule);
  emitter.reads_values = pass == Pass::Fill;
  emit_start(emitter, [&](Scope& start) {
    if (nest.assembly == plan::Assembly::Append) {
      emit_append(emitter, start, pass);
    } else if (nest.assembly == plan::Assembly::List) {
      emit_list(emitter, start, pass);
    } else {
      emit_in_place(emitter, start);
    }
  });
  Kernel kernel = emitter.finish();
  kernel.streams = schedule.streams;
  if (is_long(plan, nest)) {
    kernel.function = ir::with_polls(kernel.function, ir::OpenLoops::Short);
  }
  return kernel;
}

}  // namespace fibril::cpu
