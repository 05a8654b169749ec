#include "cpu/nest/bound_nest.hpp"

#include "base/interrupt.hpp"
#include "base/thread_pool.hpp"
#include "cpu/nest/partition.hpp"
#include "cpu/runtime/repeated_call.hpp"

namespace fibril::cpu {

BoundStep bind_nest(const NestRunner& runner, const Call& call) {
  const plan::Nest& nest = runner.nest;
  if (nest.assembly != plan::Assembly::Dense || !nest.cursors.empty() || nest.scatter ||
      runner.schedule.streams || nest.body->can_fail ||
      (nest.split_index >= 0 && runner.splits_a_reduction())) {
    return nullptr;
  }
  const CompiledKernel& compiled = runner.kernel(Pass::Fill);
  const std::span<const Argument> arguments = compiled.kernel.arguments;
  const int tasks = std::min(runner.count_tasks(), num_threads());
  std::vector<std::vector<Slot>> slots(tasks, shared_slots(compiled.kernel, call));
  return [arguments, entry = compiled.code->entry<Slot*, void*>(), slots = std::move(slots),
          starts = partition(runner.plan, nest, runner.schedule, call, tasks),
          results = plan::results_of(nest)](std::span<std::byte* const> values) mutable {
    parallel_for(std::ssize(slots), static_cast<int>(slots.size()), [&](std::int64_t task, int) {
      Slot* own = slots[task].data();
      move_operands(arguments, values, own);
      for (std::size_t at = 0; at < arguments.size(); ++at) {
        switch (arguments[at].kind) {
          case Argument::Kind::Begin: own[at].word = starts[task]; break;
          case Argument::Kind::End: own[at].word = starts[task + 1]; break;
          case Argument::Kind::ResultValues:
            own[at].word = std::bit_cast<std::int64_t>(values[results[arguments[at].id]]);
            break;
          default: break;
        }
      }
      if (entry(own, nullptr) != 0) {
        check_interrupt();
      }
    });
  };
}

}  // namespace fibril::cpu
