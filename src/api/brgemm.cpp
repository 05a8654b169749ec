#include "fibril/brgemm.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "brgemm/description.hpp"
#include "cpu/runtime/out.hpp"
#include "tensor/dense.hpp"

namespace fibril {
namespace {

struct BlockLayout {
  bool is_transposed = false;
  std::int64_t leading = 0;

  bool operator==(const BlockLayout&) const = default;
};

/// How the last two modes are stored, if as a kernel can read them.
std::optional<BlockLayout> layout_of(const Tensor& tensor) {
  const std::span shape = std::span(tensor.shape()).last(2);
  const std::span strides = std::span(tensor.pattern()->strides).last(2);
  for (const int inner : {1, 0}) {
    const std::int64_t leading = shape[1 - inner] > 1 ? strides[1 - inner] : shape[inner];
    if ((shape[inner] <= 1 || strides[inner] == 1) && leading >= shape[inner]) {
      return BlockLayout{inner == 0, leading};
    }
  }
  return std::nullopt;
}

/// One operand's blocks, all in one layout.
class Blocks {
 public:
  Blocks(std::span<const Tensor> tensors, char name) {
    for (const Tensor& tensor : tensors) {
      check(tensor, tensors[0], name);
    }
    const std::optional<BlockLayout> shared = layout_of(tensors[0]);
    const bool in_place = shared && std::ranges::all_of(tensors, [&](const Tensor& tensor) {
                            return layout_of(tensor) == shared;
                          });
    layout = in_place ? *shared : BlockLayout();
    for (const Tensor& tensor : tensors) {
      add(in_place ? tensor : copies_.emplace_back(tensor.to_dense()));
    }
    dtype = tensors[0].dtype();
    rows = tensors[0].shape().end()[-2];
    columns = tensors[0].shape().back();
  }

  std::vector<const std::byte*> addresses;
  BlockLayout layout;
  DType dtype;
  std::int64_t rows;
  std::int64_t columns;

 private:
  static void check(const Tensor& tensor, const Tensor& first, char name) {
    if (!tensor.is_dense()) {
      fail(ErrorKind::Type,
           "brgemm: the blocks of {} must be dense; use compute for a sparse operand", name);
    }
    if (tensor.rank() != 2 && tensor.rank() != 3) {
      fail(ErrorKind::Value,
           "brgemm: {} must be matrices or a stack of them, and has an item of shape {}", name,
           describe_shape(tensor.shape()));
    }
    const std::span own = std::span(tensor.shape()).last(2);
    const std::span expected = std::span(first.shape()).last(2);
    if (!std::ranges::equal(own, expected)) {
      fail(ErrorKind::Value, "brgemm: the blocks of {} have two shapes: {} and {}", name,
           describe_shape(expected), describe_shape(own));
    }
    if (tensor.dtype() != first.dtype()) {
      fail(ErrorKind::Type, "brgemm: the blocks of {} have two types: {} and {}", name,
           name_of(first.dtype()), name_of(tensor.dtype()));
    }
  }

  void add(const Tensor& tensor) {
    const auto item = static_cast<std::int64_t>(size_of(tensor.dtype()));
    for (std::int64_t block = 0; block < (tensor.rank() == 3 ? tensor.shape()[0] : 1); ++block) {
      addresses.push_back(tensor.values().data() + block * tensor.pattern()->strides[0] * item);
    }
  }

  std::vector<Tensor> copies_;
};

/// Code is made for the usual alpha and beta. Others are arguments, so that they cost no compiling.
void run(const Blocks& a, const Blocks& b, const Tensor& c, double alpha, double beta) {
  brgemm::Description description =
      fibril_brgemm_describe(a.rows, b.columns, a.columns, brgemm::to_c(a.dtype));
  description.b_type = brgemm::to_c(b.dtype);
  description.c_type = brgemm::to_c(c.dtype());
  description.lda = a.layout.leading;
  description.ldb = b.layout.leading;
  description.ldc = layout_of(c).value_or(BlockLayout()).leading;
  description.transpose_a = a.layout.is_transposed;
  description.transpose_b = b.layout.is_transposed;
  description.batch = FIBRIL_BATCH_ADDRESS;
  description.factors_at_call = alpha != 1 || (beta != 0 && beta != 1);
  description.beta = description.factors_at_call ? 0 : beta;
  brgemm::check_factors(alpha, beta, brgemm::epilogue_type(description));
  const BrgemmKernel kernel(description);
  kernel({.a = static_cast<const void*>(a.addresses.data()),
          .b = static_cast<const void*>(b.addresses.data()),
          .c = c.values().data(),
          .count = std::ssize(a.addresses),
          .alpha = alpha,
          .beta = beta});
}

/// Lists with no blocks say nothing of their shape, so C has to.
Tensor scale_alone(const std::optional<Tensor>& c, double alpha, double beta) {
  if (!c || c->rank() != 2) {
    fail(ErrorKind::Value, "brgemm: with no blocks, a matrix C must give the result's shape");
  }
  const DType dtype = is_float(c->dtype()) ? c->dtype() : DType::Int8;
  const Tensor a = Tensor::uninitialized(dtype, {0, c->shape()[0], 0});
  const Tensor b = Tensor::uninitialized(dtype, {0, 0, c->shape()[1]});
  return batch_reduce_gemm({&a, 1}, {&b, 1}, c, alpha, beta);
}

}  // namespace

BrgemmKernel::BrgemmKernel(const fibril_brgemm_description& description) {
  fibril_brgemm* kernel = nullptr;
  if (const fibril_status status = fibril_brgemm_create(&description, &kernel);
      status != FIBRIL_OK) {
    throw Error(static_cast<ErrorKind>(status - FIBRIL_INVALID_VALUE), fibril_last_error());
  }
  kernel_.reset(kernel, &fibril_brgemm_destroy);
  function_ = fibril_brgemm_get_function(kernel);
}

Tensor batch_reduce_gemm(std::span<const Tensor> as, std::span<const Tensor> bs,
                         const std::optional<Tensor>& c, double alpha, double beta) {
  const auto has_none = [](std::span<const Tensor> tensors) {
    return std::ranges::all_of(
        tensors, [](const Tensor& stack) { return stack.rank() == 3 && stack.shape()[0] == 0; });
  };
  if ((as.empty() && has_none(bs)) || (bs.empty() && has_none(as))) {
    return scale_alone(c, alpha, beta);
  }
  if (as.empty() || bs.empty()) {
    fail(ErrorKind::Value, "brgemm: {} has no blocks, and the other operand has some",
         as.empty() ? 'A' : 'B');
  }
  const Blocks a(as, 'A');
  const Blocks b(bs, 'B');
  if (a.addresses.size() != b.addresses.size() || a.columns != b.rows) {
    fail(ErrorKind::Value,
         "brgemm: A has {} blocks of {} x {}, and B has {} of {} x {}; they must be N of m x k and "
         "N of k x n",
         a.addresses.size(), a.rows, a.columns, b.addresses.size(), b.rows, b.columns);
  }
  const DType sum = brgemm::require_sum_type(a.dtype, b.dtype);
  Tensor result = c ? *c : Tensor::uninitialized(sum, {a.rows, b.columns});
  if (!result.is_dense() || result.shape() != Shape{a.rows, b.columns}) {
    fail(ErrorKind::Value, "brgemm: the product is a dense {} x {}, and C is a {} {}", a.rows,
         b.columns, result.is_dense() ? "dense" : "sparse", describe_shape(result.shape()));
  }
  cpu::check_out(result, "the product", result.shape(), result.dtype());
  const auto overlaps = [&](const Tensor& operand) { return may_overlap(operand, result); };
  const bool in_place = !layout_of(result).value_or(BlockLayout{true}).is_transposed &&
                        std::ranges::none_of(as, overlaps) && std::ranges::none_of(bs, overlaps);
  const Tensor target =
      in_place ? result : dense_copy(result, Format::uniform(LevelKind::Dense, 2));
  run(a, b, target, alpha, c ? beta : 0);
  if (!in_place) {
    copy_dense(target, result);
  }
  return result;
}

}  // namespace fibril
