#include "cpu/product/staging.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "cpu/product/axes.hpp"
#include "tensor/dense.hpp"
#include "tensor/views.hpp"

namespace fibril::cpu {
namespace {

using std::int64_t;

/// With fewer channels, the loop over them is too short to repay its start. Margins of zeros let
/// one loop take a whole row of the filter.
constexpr int64_t kFewChannels = 16;
constexpr int64_t kManyPairs = 256;
/// Margins may make a copy this many times larger than its tensor, or as large as a small one.
constexpr double kMostGrowth = 16;
constexpr double kSmallCopy = 4096;

/// A mode that a summed index reads on its own, and within bounds.
struct Channels {
  int mode = -1;
  int64_t count = 1;
};

Channels find_channels(const plan::Plan& plan, const plan::Product& product, const Call& call) {
  const Shape& strides = call.tensors[product.a->id]->pattern()->strides;
  const auto worth = [&](const Channels& channels) {
    return std::pair(channels.count >= kFewChannels && strides[channels.mode] == 1, channels.count);
  };
  Channels best;
  for (int mode = 0; mode < std::ssize(strides); ++mode) {
    for (const int index : product.sum->indices) {
      const lang::Expr& subscript = product.a->operands[mode];
      const Channels own{mode, extent_of(plan, call, index)};
      if (subscript->kind == lang::Kind::Index && subscript->id == index &&
          product.a->fits[mode] != lang::Fit::Padded && worth(own) > worth(best)) {
        best = own;
      }
    }
  }
  return best;
}

}  // namespace

Staging::Staging(const plan::Plan& plan, const plan::Product& product, const Call& call,
                 DType dtype)
    : stand_in_(call.tensors[product.a->id]->pattern(), Buffer(), Scalar(0).cast(dtype)) {
  const Channels channels = find_channels(plan, product, call);
  int64_t depth = 1;
  for (const int index : product.sum->indices) {
    depth = saturating_multiply(depth, extent_of(plan, call, index));
  }
  has_many_pairs_ = depth / channels.count > kManyPairs;
  // The sum of a gradient for weights runs over images, and not over channels.
  const bool reorders =
      channels.mode >= 0 && !has_many_pairs_ && stand_in_.pattern()->strides[channels.mode] != 1;
  if (product.is_padded() && (channels.count < kFewChannels || has_many_pairs_)) {
    add_margins(plan, *product.a, call);
  }
  if (!reorders && !has_margins() && dtype == product.a->dtype) {
    return;
  }
  Format format = stand_in_.format();
  std::ranges::stable_partition(format.levels, [&](const LevelFormat& level) {
    return !reorders || level.mode != channels.mode;
  });
  Shape shape = stand_in_.shape();
  for (std::size_t mode = 0; mode < margins_.size(); ++mode) {
    shape[mode] += margins_[mode].before + margins_[mode].after;
  }
  copy_ = dense_pattern(std::move(shape), std::move(format));
  stand_in_ = Tensor::view(dtype, stand_in_.shape(), Buffer(), copy_->strides);
}

void Staging::add_margins(const plan::Plan& plan, const lang::Node& access, const Call& call) {
  std::vector<Margin> margins;
  double items = 1;
  for (int mode = 0; mode < stand_in_.rank(); ++mode) {
    const lang::Expr& subscript = access.operands[mode];
    int64_t least = constant_term(subscript).value_or(0);
    int64_t most = least;
    for (const int index : subscript->free.items()) {
      const int64_t reach =
          coefficient_of(subscript, index).value_or(0) * (extent_of(plan, call, index) - 1);
      (reach < 0 ? least : most) += reach;
    }
    const int64_t size = stand_in_.shape()[mode];
    const Margin& margin =
        margins.emplace_back(std::max<int64_t>(-least, 0), std::max<int64_t>(most + 1 - size, 0));
    items *= static_cast<double>(size + margin.before + margin.after);
  }
  if (stand_in_.nnz() > 0 &&
      items <= kMostGrowth * static_cast<double>(stand_in_.nnz()) + kSmallCopy) {
    margins_ = std::move(margins);
  }
}

/// Clears the margins on the way.
Tensor Staging::interior_of(Tensor whole) const {
  for (int mode = 0; mode < std::ssize(margins_); ++mode) {
    const int64_t size = whole.shape()[mode];
    const int64_t begin = margins_[mode].before;
    const int64_t end = size - margins_[mode].after;
    for (const Tensor& margin : {slice(whole, mode, 0, begin), slice(whole, mode, end, size)}) {
      fill_dense(margin, stand_in_.fill());
    }
    whole = slice(whole, mode, begin, end);
  }
  return whole;
}

Tensor Staging::stage(const Tensor& a) const {
  Tensor typed = a.as_type(stand_in_.dtype());
  if (!copy_ || (!has_margins() && typed.pattern()->strides == copy_->strides)) {
    return typed;
  }
  Tensor interior = interior_of(
      {copy_, Buffer::allocate(saturating_product(copy_->shape), size_of(typed.dtype())),
       stand_in_.fill()});
  copy_dense(typed, interior);
  return interior;
}

}  // namespace fibril::cpu
