#pragma once

#include "cpu/nest/narrow_scatter.hpp"
#include "cpu/nest/nest_runner.hpp"
#include "cpu/product/product_runner.hpp"
#include "cpu/scan/scan_runner.hpp"
#include "fibril/kernel.hpp"

namespace fibril::cpu {

/// A plan that is ready to run, for every call with the same planning facts.
class Variant {
 public:
  /// Repacks the constants among `call`'s operands.
  Variant(plan::Plan plan, Call call, Repacked& repacked, std::atomic<double>& compile_seconds);

  [[nodiscard]] const plan::Plan& plan() const { return plan_; }

  /// The plan's outputs. `outs` is empty, or has for each output null or a dense tensor of its
  /// shape and type that overlaps no operand; that tensor is used if its layout suits.
  [[nodiscard]] std::vector<Tensor> run(Call& call, std::span<const Tensor* const> outs) const;

  [[nodiscard]] std::string explain(Call call, Stage stage) const;

 private:
  struct Step {
    const plan::Step* step;
    std::vector<int> results;
    std::vector<int> operands;
    std::vector<std::size_t> last_uses;  ///< the places of the results that nothing later reads
    std::size_t first_place = 0;         ///< of its results, among those of all steps
    std::unique_ptr<NestRunner> runner;
    std::unique_ptr<NarrowScatter> narrow;
    std::unique_ptr<ProductRunner> product;
    std::unique_ptr<ScanRunner> scan;
    std::map<int, Tensor> unblocked;  ///< the constant BSR operands of loops, as CSR
    std::optional<Tensor> constant;   ///< a conversion that was done once
  };

  void prepare(Step& step, Call& call, Repacked& repacked,
               std::atomic<double>& compile_seconds) const;
  void find_last_uses();
  [[nodiscard]] const Tensor* target_of(int tensor, std::span<const Tensor* const> outs) const;
  void run_nest(const Step& step, Call& call, std::span<const Tensor* const> outs,
                std::span<std::optional<Tensor>> results) const;

  plan::Plan plan_;
  std::vector<Step> steps_;
  std::size_t places_ = 0;
  bool can_fail_ = false;
};

}  // namespace fibril::cpu
