#pragma once

#include <mutex>

#include "cpu/nest/lower.hpp"
#include "cpu/runtime/call.hpp"
#include "jit/jit.hpp"

namespace fibril::cpu {

struct CompiledKernel {
  Kernel kernel;  ///< without its IR
  std::shared_ptr<const jit::Code> code;
};

/// Where a kernel writes, and the shares in which it runs.
struct Launch {
  std::vector<std::int64_t> starts;  ///< of each task's share, and the end of the last
  bool are_rows = false;             ///< whether each share is one row, and that end means nothing
  /// By result. With `private_values`, the one result's values by task.
  std::vector<std::byte*> values;
  bool private_values = false;
  std::span<const Level> levels;  ///< of an appended result
  /// By task, then level: the entries before the task, to which the kernel adds its own.
  std::vector<std::int64_t> entries;
  std::int64_t most_entries = 0;

  [[nodiscard]] int tasks() const { return static_cast<int>(starts.size()) - 1; }
};

CompiledKernel compile(Kernel kernel);

/// A kernel that is compiled when it is first needed.
class LazyKernel {
 public:
  const CompiledKernel& get(FunctionRef<Kernel()> lower,
                            std::atomic<double>& compile_seconds) const;

 private:
  mutable std::mutex mutex_;
  mutable CompiledKernel kernel_;
  mutable std::atomic<bool> is_compiled_{false};
};

/// The arguments of a kernel that has none for its task, and only values for its one result.
std::vector<Slot> shared_slots(const Kernel& kernel, const Call& call, std::byte* result = nullptr);

/// Runs such a kernel, which cannot fail, on this thread.
void run_alone(const CompiledKernel& compiled, const Call& call, std::byte* result);

/// Runs a kernel with one dense result as one task that ends at `end`, and allocates nothing.
/// Returns false, having done nothing, if it needs scratch memory or has very many arguments.
bool run_whole(const CompiledKernel& compiled, const Call& call, std::byte* result,
               std::int64_t end);

/// Runs every task on the thread pool, and throws the error of the first that failed. Returns
/// false if a count passed `most_entries`.
bool run_tasks(const CompiledKernel& compiled, const Call& call, Launch& launch);

}  // namespace fibril::cpu
