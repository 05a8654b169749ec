#include "nn/sliding.hpp"

#include <numeric>

#include "base/fail.hpp"

namespace fibril::nn {
namespace {

/// Far above any real setting, and small enough that no subscript overflows.
constexpr std::int64_t kLargestSetting = 1 << 24;

void require_range(std::string_view layer, std::string_view name,
                   const std::array<std::int64_t, 2>& pair, std::int64_t least) {
  if (std::min(pair[0], pair[1]) < least || std::max(pair[0], pair[1]) > kLargestSetting) {
    fail(ErrorKind::Value, "{}: the {} is {} x {}, and each must be from {} to {}", layer, name,
         pair[0], pair[1], least, kLargestSetting);
  }
}

}  // namespace

Phase::Phase(const Slide& slide, std::int64_t phase)
    : period(slide.stride / std::gcd(slide.stride, slide.dilation)) {
  const auto reach = [&] { return phase + slide.before - slide.dilation * first_tap; };
  while (first_tap < slide.taps && reach() % slide.stride != 0) {
    ++first_tap;
  }
  shift = reach() / slide.stride;
  step = slide.dilation * period / slide.stride;
}

Slides make_slides(std::string_view layer, const std::array<std::int64_t, 2>& kernel,
                   const Sliding& sliding) {
  require_range(layer, "kernel", kernel, 1);
  require_range(layer, "stride", sliding.stride, 1);
  require_range(layer, "dilation", sliding.dilation, 1);
  require_range(layer, "padding", sliding.padding, 0);
  if (sliding.keeps_size && sliding.stride != Sliding().stride) {
    fail(ErrorKind::Value, "{}: padding that keeps the size needs a stride of 1, not {} x {}",
         layer, sliding.stride[0], sliding.stride[1]);
  }
  Slides slides;
  for (std::size_t axis = 0; axis < slides.size(); ++axis) {
    const std::int64_t padding = sliding.keeps_size ? sliding.dilation[axis] * (kernel[axis] - 1)
                                                    : 2 * sliding.padding[axis];
    slides[axis] = {kernel[axis], sliding.stride[axis], sliding.dilation[axis], padding / 2,
                    padding - padding / 2};
  }
  return slides;
}

Shape slid_shape(std::string_view layer, const Slides& slides, Shape image) {
  if (image.size() != 3 && image.size() != 4) {
    fail(ErrorKind::Value, "{}: the input is {}, and must be [batch x] channels x height x width",
         layer, describe_shape(image));
  }
  const std::span sizes = std::span(image).last(2);
  if (sizes[0] <= slides[0].shrinkage() || sizes[1] <= slides[1].shrinkage()) {
    fail(ErrorKind::Value,
         "{}: the input is {}, but the kernel of {} x {} needs an image of at least {} x {}", layer,
         describe_shape(image), slides[0].taps, slides[1].taps,
         std::max<std::int64_t>(slides[0].shrinkage() + 1, 0),
         std::max<std::int64_t>(slides[1].shrinkage() + 1, 0));
  }
  for (std::size_t axis = 0; axis < slides.size(); ++axis) {
    sizes[axis] = (sizes[axis] - slides[axis].shrinkage() - 1) / slides[axis].stride + 1;
  }
  return image;
}

}  // namespace fibril::nn
