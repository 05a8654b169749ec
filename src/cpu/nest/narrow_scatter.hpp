#pragma once

#include <memory>
#include <mutex>

#include "cpu/nest/nest_runner.hpp"

namespace fibril::cpu {

/// A wide scatter of vectors takes twice the time of one in float32, and is needed only if many
/// terms do meet. This runs the same nest in float32, where a sparse operand's pattern or the
/// scatter's subscripts show that they do not.
class NarrowScatter {
 public:
  /// Null unless one operand bounds the terms of each entry.
  static std::unique_ptr<NarrowScatter> make(const plan::Plan& plan, const plan::Nest& wide,
                                             std::atomic<double>& compile_seconds);

  NarrowScatter(const plan::Plan& plan, plan::Nest nest, int tensor, int index,
                std::atomic<double>& compile_seconds);

  [[nodiscard]] bool suits(const Call& call) const;
  [[nodiscard]] const NestRunner& runner() const { return runner_; }

 private:
  plan::Nest nest_;
  NestRunner runner_;
  int tensor_;
  int index_;  // to which a dense `tensor_` gives its values, or -1
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const Pattern> counted_;  // the last pattern, and whether it suits
  mutable bool suits_ = false;
};

}  // namespace fibril::cpu
