#include "cpu/runtime/launch.hpp"

#include <bit>

#include "base/fork_guard.hpp"
#include "base/interrupt.hpp"
#include "base/spin.hpp"
#include "base/thread_pool.hpp"
#include "cpu/nest/hash_workspace.hpp"
#include "ir/polls.hpp"
#include "tensor/arrays.hpp"

namespace fibril::cpu {
namespace {

std::int64_t address(const void* pointer) {
  return std::bit_cast<std::int64_t>(pointer);
}

/// An argument that is the same for every task.
Slot shared_slot(const Argument& argument, const Kernel& kernel, const Call& call,
                 const Launch& launch) {
  const auto pattern = [&]() -> const Pattern& { return *call.tensors[argument.id]->pattern(); };
  const auto result = [&](IndexArray Level::* array) {
    return launch.levels.empty() ? 0 : address((launch.levels[argument.part].*array).buffer.data());
  };
  Slot slot{};
  switch (argument.kind) {
    case Argument::Kind::Values: return {address(call.tensors[argument.id]->values().data())};
    case Argument::Kind::Bounds:
      return {address(pattern().levels[argument.part].bounds.buffer.data())};
    case Argument::Kind::Coordinates:
      return {address(pattern().levels[argument.part].coordinates.buffer.data())};
    case Argument::Kind::Positions: return {pattern().levels[argument.part].positions};
    case Argument::Kind::Size: return {pattern().shape[argument.part]};
    case Argument::Kind::Stride: return {pattern().strides[argument.part]};
    case Argument::Kind::Extent: return {call.extents[argument.id]};
    case Argument::Kind::Function: return {address(kernel.functions[argument.id])};
    case Argument::Kind::Ahead: return {address(call.ahead)};
    case Argument::Kind::MostEntries: return {launch.most_entries};
    case Argument::Kind::ResultBounds: return {result(&Level::bounds)};
    case Argument::Kind::ResultCoordinates: return {result(&Level::coordinates)};
    case Argument::Kind::Constant: kernel.constants[argument.id].store(&slot); return slot;
    default: return slot;
  }
}

/// Throws if the kernel fails or is interrupted, and else gives its status.
std::int64_t enter(const CompiledKernel& compiled, const Call& call, Slot* slots) {
  const std::int64_t status = compiled.code->entry<Slot*, void*>()(slots, nullptr);
  if (compiled.kernel.streams) {
    finish_streams();
  }
  if (status == ir::kInterrupted) {
    check_interrupt();
  }
  if (status == kNotCanonical) {
    throw NotCanonical();
  }
  if (status > 0) {
    throw describe_failure(call.program, *compiled.kernel.failures[status - 1]);
  }
  return status;
}

/// One thread's arguments and scratch memory, made when it takes its first task.
class Worker {
 public:
  Worker(const CompiledKernel& compiled, const Call& call, Launch& launch)
      : compiled_(compiled), kernel_(compiled.kernel), call_(call), launch_(launch) {
    slots_.reserve(kernel_.arguments.size());
    for (const Argument& argument : kernel_.arguments) {
      slots_.push_back(argument.kind == Argument::Kind::Scratch
                           ? Slot{make_scratch(kernel_.scratch[argument.id])}
                           : shared_slot(argument, kernel_, call, launch));
    }
  }

  bool run(std::int64_t task) {
    if (is_spoiled_) {
      return true;  // an earlier task has ended the run, and left the scratch memory in use
    }
    for (std::size_t at = 0; at < slots_.size(); ++at) {
      set_task_slot(kernel_.arguments[at], task, slots_[at].word);
    }
    is_spoiled_ = true;
    const std::int64_t status = enter(compiled_, call_, slots_.data());
    is_spoiled_ = status != 0;
    for (const auto& workspace : hashes_) {
      workspace->check();
    }
    for (std::size_t at = 0; at < slots_.size(); ++at) {
      if (kernel_.arguments[at].kind == Argument::Kind::Entries) {
        entries_of(task, kernel_.arguments[at].part) = slots_[at].word;
      }
    }
    return status != kTooManyEntries;
  }

 private:
  std::int64_t make_scratch(const Scratch& scratch) {
    if (scratch.hash_levels > 0) {
      hashes_.push_back(std::make_unique<HashWorkspace>(scratch.hash_levels, scratch.initial));
      return address(hashes_.back()->port());
    }
    const std::int64_t extent = shared_slot(scratch.extent, kernel_, call_, launch_).word;
    const std::int64_t items = (extent >> scratch.shift) + 1 + kScratchSlack;
    arrays_.push_back(scratch.is_set ? filled_buffer(items, scratch.initial)
                                     : Buffer::allocate(items, size_of(scratch.initial.dtype())));
    return address(arrays_.back().data());
  }

  std::int64_t& entries_of(std::int64_t task, int level) {
    return launch_.entries[task * (std::ssize(launch_.entries) / launch_.tasks()) + level];
  }

  void set_task_slot(const Argument& argument, std::int64_t task, std::int64_t& word) {
    switch (argument.kind) {
      case Argument::Kind::Begin: word = launch_.starts[task]; break;
      case Argument::Kind::End:
        word = launch_.are_rows ? launch_.starts[task] + 1 : launch_.starts[task + 1];
        break;
      case Argument::Kind::Entries: word = entries_of(task, argument.part); break;
      case Argument::Kind::ResultValues:
        word = address(launch_.values[launch_.private_values ? task : argument.id]);
        break;
      default: break;
    }
  }

  const CompiledKernel& compiled_;
  const Kernel& kernel_;
  const Call& call_;
  Launch& launch_;
  std::vector<Slot> slots_;
  std::vector<Buffer> arrays_;
  std::vector<std::unique_ptr<HashWorkspace>> hashes_;
  bool is_spoiled_ = false;
};

}  // namespace

CompiledKernel compile(Kernel kernel) {
  std::shared_ptr<const jit::Code> code = jit::compile(std::exchange(kernel.function, {}));
  return {std::move(kernel), std::move(code)};
}

const CompiledKernel& LazyKernel::get(FunctionRef<Kernel()> lower,
                                      std::atomic<double>& compile_seconds) const {
  if (!is_compiled_.load(std::memory_order_acquire)) {
    check_interrupt();
    const InterruptScope shield(nullptr);
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    if (!is_compiled_) {
      const Stopwatch stopwatch(compile_seconds);
      kernel_ = compile(lower());
      is_compiled_ = true;
    }
  }
  return kernel_;
}

std::vector<Slot> shared_slots(const Kernel& kernel, const Call& call, std::byte* result) {
  const Launch none;
  std::vector<Slot> slots;
  slots.reserve(kernel.arguments.size());
  for (const Argument& argument : kernel.arguments) {
    slots.push_back(argument.kind == Argument::Kind::ResultValues
                        ? Slot{address(result)}
                        : shared_slot(argument, kernel, call, none));
  }
  return slots;
}

void run_alone(const CompiledKernel& compiled, const Call& call, std::byte* result) {
  compiled.code->entry<Slot*, void*>()(shared_slots(compiled.kernel, call, result).data(), nullptr);
}

bool run_whole(const CompiledKernel& compiled, const Call& call, std::byte* result,
               std::int64_t end) {
  constexpr std::size_t kMostSlots = 48;
  const Kernel& kernel = compiled.kernel;
  if (!kernel.scratch.empty() || kernel.arguments.size() > kMostSlots) {
    return false;
  }
  static const Launch kNone;
  std::array<Slot, kMostSlots> slots;
  for (std::size_t at = 0; const Argument& argument : kernel.arguments) {
    slots[at++] = argument.kind == Argument::Kind::ResultValues ? Slot{address(result)}
                  : argument.kind == Argument::Kind::End
                      ? Slot{end}
                      : shared_slot(argument, kernel, call, kNone);
  }
  enter(compiled, call, slots.data());
  return true;
}

bool run_tasks(const CompiledKernel& compiled, const Call& call, Launch& launch) {
  if (launch.tasks() == 1) {
    return Worker(compiled, call, launch).run(0);
  }
  const int threads = num_threads();
  std::vector<std::unique_ptr<Worker>> workers(threads);
  std::atomic<bool> fits{true};
  parallel_for(launch.tasks(), threads, [&](std::int64_t task, int number) {
    if (!workers[number]) {
      workers[number] = std::make_unique<Worker>(compiled, call, launch);
    }
    if (!workers[number]->run(task)) {
      fits = false;
    }
  });
  return fits;
}

}  // namespace fibril::cpu
