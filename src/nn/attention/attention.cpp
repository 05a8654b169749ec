// Attention as a program of the language.

#include "fibril/nn/attention.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "lang/specials.hpp"
#include "nn/attention/operands.hpp"
#include "nn/formula.hpp"
#include "nn/operands.hpp"
#include "tensor/views.hpp"

namespace fibril::nn {
namespace {

/// The most keys of each plan. The longer ones carry their totals in float64.
constexpr std::array<std::int64_t, 3> kKeyClasses{1 << 13, 1 << 18, std::int64_t{1} << 36};

constexpr std::string_view kAttention = R"(
S({h},i,j) = {score}
m({h},i) = max(j, S({h},i,j))
E({h},i,j) = exp(S({h},i,j) - m({h},i))
l({h},i) = sum(j, E({h},i,j))
O({h},i,e) = {result}(where(m({h},i) == -inf, 0, sum(j, E({h},i,j) * {sum}(v({h},j,e))) / l({h},i))))";

class Attention {
 public:
  Attention(const AttentionOperands& operands, double scale)
      : operands_(operands),
        scale_(Tensor::number(scale)),
        sum_(promote(operands.q.dtype(), DType::Float32)) {
    std::vector<std::string> indices;
    for (int mode = 0; mode < operands.q.rank() - 2; ++mode) {
      indices.push_back(fmt::format("h{}", mode));
      recipe_.nominal_extents[indices.back()] = mode == 0 ? 32 : 2;
    }
    heads_ = join(indices, ",");
    const std::int64_t keys = operands.k.shape().end()[-2];
    recipe_.nominal_extents["j"] =
        *std::lower_bound(kKeyClasses.begin(), kKeyClasses.end() - 1, keys);
    if (operands.q.shape().end()[-2] > kFewQueries) {
      recipe_.nominal_extents["i"] = 1024;
    }
    recipe_.trusts_masks = true;
    indices.insert(indices.end(), {"i", "j"});
    if (operands.mask) {
      spell_mask(*operands.mask, indices);
    }
    if (operands.causal) {
      open_ += fmt::format("{}(index(j) <= index(i))", open_.empty() ? "" : " & ");
    }
  }

  [[nodiscard]] Tensor run() const {
    const std::string score = fmt::format("sum(d, {1}(q({0},i,d)) * {1}(k({0},j,d))) * scale{2}",
                                          heads_, name_of(sum_), bias_);
    Tensor result = attend(score, operands_.v, operands_.q.dtype());
    if (open_.empty() || lang::specials_of(result).is_finite() ||
        lang::specials_of(operands_.v).is_finite()) {
      return result;
    }
    // A weight of 0 times an infinity or a NaN has spoiled the queries that are closed to it. So
    // the product gets zeros in their place, and each kind is added to the queries that attend to
    // one.
    result = attend(score, map("where(abs({0}) < inf, {0}, 0)", operands_.v), result.dtype());
    const std::string uniform =
        fmt::format("{1}(where(q({0},i,0) == k({0},j,0), 0, 0))", heads_, name_of(sum_));
    for (const auto& [special, test] :
         {std::pair{"inf", "{0} == inf"}, {"-inf", "{0} == -inf"}, {"nan", "{0} != {0}"}}) {
      const Tensor shares = attend(uniform, map(test, operands_.v), sum_);
      const std::string text = fmt::format(
          "y({0},i,e) = where(shares({0},i,e) > 0, x({0},i,e) + {1}, x({0},i,e))", heads_, special);
      result = Formulas::shared().run(text, {{"x", &result}, {"shares", &shares}});
    }
    return result;
  }

 private:
  /// Leaves out the modes along which the mask repeats.
  void spell_mask(const Tensor& mask, const std::vector<std::string>& indices) {
    std::vector<std::string> own{"i", "j"};
    mask_ = mask;
    if (mask.is_dense()) {
      own.clear();
      Shape shape;
      Shape strides;
      for (int mode = 0; mode < mask.rank(); ++mode) {
        if (strides_of(mask)[mode] != 0) {
          own.push_back(indices[mode]);
          shape.push_back(mask.shape()[mode]);
          strides.push_back(strides_of(mask)[mode]);
        }
      }
      mask_ = Tensor::view(mask.dtype(), shape, mask.values(), strides);
    }
    const std::string entry = fmt::format("mask({})", join(own, ","));
    open_ = is_float(mask.dtype()) ? fmt::format("({} != -inf)", entry) : entry;
    if (is_float(mask.dtype())) {
      bias_ = " + " + (mask.dtype() == sum_ ? entry : fmt::format("{}({})", name_of(sum_), entry));
    }
  }

  [[nodiscard]] Tensor attend(const std::string& score, const Tensor& values, DType dtype) const {
    const std::string text = fmt::format(
        kAttention, fmt::arg("h", heads_), fmt::arg("sum", name_of(sum_)),
        fmt::arg("result", name_of(dtype)),
        fmt::arg("score",
                 open_.empty() ? score : fmt::format("where({}, {}, -inf)", open_, score)));
    return Formulas::shared().run(text,
                                  {{"q", &operands_.q},
                                   {"k", &operands_.k},
                                   {"v", &values},
                                   {"mask", pointer_to(mask_)},
                                   {"scale", &scale_}},
                                  recipe_)[0];
  }

  /// `formula` of each value, for which it has the place {0}.
  [[nodiscard]] Tensor map(std::string_view formula, const Tensor& values) const {
    const std::string entry = fmt::format("x({},j,e)", heads_);
    return Formulas::shared().run(
        fmt::format("y({},j,e) = {}", heads_, fmt::format(fmt::runtime(formula), entry)),
        {{"x", &values}});
  }

  const AttentionOperands& operands_;
  Tensor scale_;
  DType sum_;
  Recipe recipe_;
  std::optional<Tensor> mask_;
  std::string heads_;
  std::string open_;  // the condition under which a query attends to a key, if there is one
  std::string bias_;
};

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                 const AttentionOptions& options) {
  const AttentionOperands operands = read_attention_operands(q, k, v, options);
  if (operands.v.nnz() == 0 || operands.q.shape().end()[-2] == 0) {
    return Tensor::full(operands.result_shape, Scalar(0).cast(operands.q.dtype()));
  }
  const std::int64_t depth = q.shape().back();
  const double scale = options.scale.value_or(depth == 0 ? 1 : 1 / std::sqrt(depth));
  return reshape(Attention(operands, scale).run(), operands.result_shape);
}

}  // namespace fibril::nn
