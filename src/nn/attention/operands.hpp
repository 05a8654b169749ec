// The operands of attention, checked, and viewed so that each leading axis is one index.

#pragma once

#include "fibril/nn/attention.hpp"

namespace fibril::nn {

/// Up to this many queries get code for their exact number, whose vectors run along the keys.
inline constexpr std::int64_t kFewQueries = 8;

struct AttentionOperands {
  Shape result_shape;
  /// With the same leading modes, of which there is at least one, and then rows and neighbouring
  /// columns.
  Tensor q;
  Tensor k;
  Tensor v;
  /// With the modes of the scores, along some of which it may repeat; or else CSR or BSR.
  std::optional<Tensor> mask;
  bool causal = false;
};

/// Refuses operands that do not fit together.
AttentionOperands read_attention_operands(const Tensor& q, const Tensor& k, const Tensor& v,
                                          const AttentionOptions& options);

}  // namespace fibril::nn
