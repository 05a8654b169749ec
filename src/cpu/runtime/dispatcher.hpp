#pragma once

#include "base/lru_cache.hpp"
#include "cpu/runtime/call.hpp"
#include "cpu/runtime/facts.hpp"
#include "cpu/runtime/repacked.hpp"
#include "fibril/kernel.hpp"
#include "plan/planner.hpp"

namespace fibril::cpu {

/// This processor, with the default limits.
plan::Target host_target();

/// `tensor` as kernels take it: COO in compressed levels.
Tensor as_operand(const Tensor& tensor);

/// What `set_notice_handler` sets.
extern std::atomic<void (*)(const std::string&)> notice_handler;

class StepRunner;

/// What a `RepeatedCall` binds.
struct LoneStep {
  std::shared_ptr<const StepRunner> runner;  ///< null if the plan has several steps
  const plan::Plan& plan;
  Call call;
};

/// One program with its options: finds or makes the variant that suits each call, and runs it.
class Dispatcher {
 public:
  Dispatcher(lang::Program program, lang::CheckOptions checks, plan::Request request,
             const plan::Target& target, RepackedInputs::ByName shared = {});

  [[nodiscard]] const lang::Program& program() const { return program_; }
  [[nodiscard]] double compile_seconds() const { return compile_seconds_; }

  /// Operands follow the program's inputs, and come from `as_operand`. One marked constant must be
  /// the same in every call. `outs` is empty, or has a tensor or null for each output.
  std::vector<Tensor> run(std::span<const Operand> operands,
                          std::span<const Tensor* const> outs = {});

  /// Checks and plans, without running.
  void prepare(std::span<const Operand> operands) { bind(operands); }

  std::string explain(std::span<const Operand> operands, Stage stage);

  /// For a program whose sizes do not vary.
  LoneStep lone_step(std::span<const Operand> operands);

 private:
  struct Variant;

  /// What all calls with one signature share.
  struct Binding {
    lang::Checked checked;
    std::shared_ptr<const Variant> variant;
    std::vector<std::int64_t> extents;
    std::vector<std::shared_ptr<const Pattern>> patterns;
    std::optional<lang::Resizer> resizer;  ///< if sizes vary. It refers to `checked`.
  };

  /// A binding, and the extents of this call if they are not the binding's.
  struct Bound {
    std::shared_ptr<const Binding> binding;
    std::optional<std::vector<std::int64_t>> resized;

    [[nodiscard]] const std::vector<std::int64_t>& extents() const {
      return resized ? *resized : binding->extents;
    }
  };

  Bound bind(std::span<const Operand> operands);
  std::vector<Tensor> run_unchecked(std::span<const Operand> operands,
                                    std::span<const Tensor* const> outs);
  [[nodiscard]] std::vector<Tensor> run(const Bound& bound, std::span<const Operand> operands,
                                        std::span<const Tensor* const> outs) const;
  [[nodiscard]] std::optional<std::vector<std::int64_t>> resize(
      const Binding& binding, std::span<const Operand> operands) const;
  [[nodiscard]] std::vector<std::int64_t> all_extents(const Binding& binding,
                                                      std::vector<std::int64_t> extents,
                                                      std::span<const Operand> operands) const;
  std::shared_ptr<const Variant> find_variant(const Binding& binding,
                                              std::span<const Operand> operands,
                                              std::span<const int> tiled);
  std::shared_ptr<Binding> make_binding(std::span<const Operand> operands,
                                        std::span<const int> tiled);
  [[nodiscard]] Call make_call(const std::vector<std::int64_t>& extents,
                               std::span<const Operand> operands, std::size_t tensors) const;

  lang::Program program_;
  lang::CheckOptions checks_;
  plan::Request request_;
  plan::Target target_;
  std::vector<int> mask_inputs_;  // which a region may read as dense tiles
  std::atomic<double> compile_seconds_{0};
  RepackedInputs repacked_;
  LruCache<const Binding> bindings_;
  LruCache<const Variant> variants_;
};

}  // namespace fibril::cpu
