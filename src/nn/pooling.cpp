#include "base/fail.hpp"
#include "base/memoized.hpp"
#include "nn/formula.hpp"
#include "nn/layer_programs.hpp"
#include "nn/operands.hpp"
#include "tensor/views.hpp"

namespace fibril::nn {
namespace {

Tensor pool(std::string_view layer, Op op, const Tensor& x,
            const std::array<std::int64_t, 2>& kernel, const Sliding& sliding) {
  require_real(layer, "the input", x);
  const Slides slides = make_slides(layer, kernel, sliding);
  if (2 * sliding.padding[0] > kernel[0] || 2 * sliding.padding[1] > kernel[1]) {
    fail(ErrorKind::Value, "{}: the padding of {} x {} is more than half the kernel of {} x {}",
         layer, sliding.padding[0], sliding.padding[1], kernel[0], kernel[1]);
  }
  const Shape shape = slid_shape(layer, slides, x.shape());
  const DType dtype = op == Op::Max || is_float(x.dtype()) ? x.dtype() : DType::Float32;
  Tensor images = dense_as(x, dtype);
  images = (x.rank() == 3 ? insert_mode(images, 0, 1) : images)
               .with_fill(op == Op::Max ? identity_of(op, dtype) : Scalar(0));
  const auto program = memoized<pooling_program>(op, slides);
  return reshape(Formulas::shared().run(*program, {{"x", &images}}, images.format()), shape)
      .with_fill(0);
}

}  // namespace

Tensor max_pool2d(const Tensor& x, const std::array<std::int64_t, 2>& kernel,
                  const Sliding& sliding) {
  return pool("max_pool2d", Op::Max, x, kernel, sliding);
}

Tensor avg_pool2d(const Tensor& x, const std::array<std::int64_t, 2>& kernel,
                  const Sliding& sliding) {
  return pool("avg_pool2d", Op::Add, x, kernel, sliding);
}

}  // namespace fibril::nn
