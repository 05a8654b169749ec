// Mamba and Mamba-2, as programs of the language.

#include <fmt/format.h>

#include "api/scan_operands.hpp"
#include "base/fail.hpp"
#include "fibril/scan.hpp"
#include "lang/specials.hpp"
#include "nn/formula.hpp"

namespace fibril::scan {
namespace {

/// The work of a chunk's own matrix grows with it, and the passes over the state get fewer.
constexpr std::int64_t kUsualChunk = 32;
/// Longer chunks give the same values, and their matrices would leave the cache.
constexpr std::int64_t kLongestChunk = 512;

constexpr std::string_view kSelective = R"(
h(b,t,c,n) = (exp({0}(dt(b,t,c)) * A(c,n)) * where(index(t) == 0, initial(b,c,n), h(b,t-1,c,n))
              + {0}(dt(b,t,c)) * {0}(x(b,t,c)) * {0}(B(b,t,n)))
y(b,t,c) = (sum(n, h(b,t,c,n) * {0}(C(b,t,n))){1}){2}
last(b,c,n) = h(b,size(h,1)-1,c,n))";

/// One chunk of steps i, for the heads r of each group g. G(i,j) is the logarithm of the decay from
/// step j to step i. It is a sum of its own terms, since the difference of two long sums could
/// round up past 0. A decay so small that its products would be subnormal, and slow, counts as 0.
constexpr std::string_view kChunk = R"(
CB(b,g,i,j) = sum(n, C(b,i,g,n) * B(b,j,g,n))
step(b,g,r,i) = dt(b,i,g,r)
rate(b,g,r,i) = step(b,g,r,i) * A(g,r)
P(b,g,r,i) = exp(cumsum(i, rate(b,g,r,i)))
G(b,g,r,i,j:size(x,1)) = cumsum(i, where(index(i) > index(j), rate(b,g,r,i), 0))
L(b,g,r,i,j) = where(G(b,g,r,i,j) < {0}, 0, exp(G(b,g,r,i,j))) * step(b,g,r,j)
M(b,g,r,i,j) = where(index(j) <= index(i), CB(b,g,i,j) * L(b,g,r,i,j), 0)
U(b,g,r,j,p) = x(b,j,g,r,p) * L(b,g,r,size(x,1)-1,j)
Y(b,g,r,i,p) = P(b,g,r,i) * sum(n, C(b,i,g,n) * H(b,g,r,n,p)){1}
y(b,i,g,r,p) = Y(b,g,r,i,p) + sum(j, M(b,g,r,i,j) * x(b,j,g,r,p))
next(b,g,r,n,p) = P(b,g,r,size(x,1)-1) * H(b,g,r,n,p) + sum(j, B(b,j,g,n) * U(b,g,r,j,p)))";

/// `tensor` with its mode of heads as two: the groups, and the heads within one.
Tensor in_groups(const Tensor& tensor, int mode, std::int64_t groups) {
  Shape shape = tensor.shape();
  shape[mode] /= groups;
  shape.insert(shape.begin() + mode, groups);
  return reshape(tensor, shape);
}

class Checker {
 public:
  Checker(std::string_view caller, std::initializer_list<const Tensor*> operands)
      : caller_(caller) {
    const DType common = api::common_type(operands);
    if (is_complex(common)) {
      fail(ErrorKind::Type, "{}: the operands must be real", caller);
    }
    dtype = is_float(common) ? promote(common, DType::Float32) : DType::Float64;
  }

  void require_rank(std::string_view name, const Tensor& tensor, int rank,
                    std::string_view axes) const {
    if (tensor.rank() != rank) {
      fail(ErrorKind::Value, "{}: {} is {}, and must be ({})", caller_, name,
           describe_shape(tensor.shape()), axes);
    }
  }

  [[nodiscard]] Tensor shaped(std::string_view name, const Tensor& tensor, const Shape& shape,
                              std::string_view axes) const {
    if (tensor.shape() != shape) {
      fail(ErrorKind::Value, "{}: {} is {}, and must be ({}), which is {}", caller_, name,
           describe_shape(tensor.shape()), axes, describe_shape(shape));
    }
    return api::as_dense(tensor);
  }

  [[nodiscard]] Tensor converted(std::string_view name, const Tensor& tensor, const Shape& shape,
                                 std::string_view axes) const {
    return shaped(name, tensor, shape, axes).as_type(dtype);
  }

  [[nodiscard]] Tensor state(const std::optional<Tensor>& initial, const Shape& shape,
                             std::string_view axes) const {
    return initial ? converted("initial", *initial, shape, axes)
                   : Tensor::full(shape, Scalar(0).cast(dtype));
  }

  DType dtype;

 private:
  std::string_view caller_;
};

}  // namespace

ModelResult selective(const Tensor& x, const Tensor& dt, const Tensor& a, const Tensor& b,
                      const Tensor& c, const SelectiveOptions& options) {
  constexpr std::string_view kSteps = "batch, T, channels";
  const Checker check("selective", {&x, &dt, &a, &b, &c, pointer_to(options.d),
                                    pointer_to(options.z), pointer_to(options.initial)});
  check.require_rank("x", x, 3, kSteps);
  check.require_rank("A", a, 2, "channels, N");
  const Shape& shape = x.shape();
  const std::int64_t states = a.shape()[1];
  const Tensor inputs = api::as_dense(x);
  const Tensor steps = check.shaped("dt", dt, shape, kSteps);
  const Tensor rates = check.converted("A", a, {shape[2], states}, "channels, N");
  const Tensor writes = check.shaped("B", b, {shape[0], shape[1], states}, "batch, T, N");
  const Tensor reads = check.shaped("C", c, {shape[0], shape[1], states}, "batch, T, N");
  const Tensor skip = options.d ? check.converted("D", *options.d, {shape[2]}, "channels") : inputs;
  const Tensor gate = options.z ? check.shaped("z", *options.z, shape, kSteps) : inputs;
  const Tensor initial =
      check.state(options.initial, {shape[0], shape[2], states}, "batch, channels, N");
  if (inputs.nnz() == 0) {
    return {Tensor::uninitialized(check.dtype, shape), initial.to_dense().clone()};
  }
  const std::string_view type = name_of(check.dtype);
  const std::string text = fmt::format(
      kSelective, type, options.d ? fmt::format(" + D(c) * {}(x(b,t,c))", type) : "",
      options.z ? fmt::format(" * ({0}(z(b,t,c)) * sigmoid({0}(z(b,t,c))))", type) : "");
  const std::vector<Tensor> results = nn::Formulas::shared().run(text,
                                                                 {{"x", &inputs},
                                                                  {"dt", &steps},
                                                                  {"A", &rates},
                                                                  {"B", &writes},
                                                                  {"C", &reads},
                                                                  {"D", &skip},
                                                                  {"z", &gate},
                                                                  {"initial", &initial}},
                                                                 nn::Recipe{.outputs = 2});
  return {results[0].to_dense(), results[1].to_dense()};
}

ModelResult ssd(const Tensor& x, const Tensor& dt, const Tensor& a, const Tensor& b,
                const Tensor& c, const SsdOptions& options) {
  constexpr std::string_view kGroups = "batch, T, groups, N";
  const Checker check("ssd",
                      {&x, &dt, &a, &b, &c, pointer_to(options.d), pointer_to(options.initial)});
  check.require_rank("x", x, 4, "batch, T, heads, P");
  check.require_rank("B", b, 4, kGroups);
  const Shape& shape = x.shape();
  const Shape grouped{shape[0], shape[1], b.shape()[2], b.shape()[3]};
  if (grouped[2] == 0 ? shape[2] > 0 : shape[2] % grouped[2] != 0) {
    fail(ErrorKind::Value, "ssd: x has {} heads, which the {} groups of B do not divide", shape[2],
         grouped[2]);
  }
  const std::int64_t chunk = options.chunk.value_or(kUsualChunk);
  if (chunk < 1) {
    fail(ErrorKind::Value, "ssd: chunk is {}, and must be at least 1", chunk);
  }
  const Tensor steps = check.converted("dt", dt, {shape[0], shape[1], shape[2]}, "batch, T, heads");
  const Tensor rates = check.converted("A", a, {shape[2]}, "heads");
  const Tensor writes = check.converted("B", b, grouped, kGroups);
  const Tensor reads = check.converted("C", c, grouped, kGroups);
  const Tensor skip = options.d ? check.converted("D", *options.d, {shape[2]}, "heads") : rates;
  const Tensor initial = check.state(options.initial, {shape[0], shape[2], shape[3], grouped[3]},
                                     "batch, heads, P, N");
  const Tensor y = Tensor::uninitialized(check.dtype, shape);
  if (y.nnz() == 0) {
    return {y, initial.to_dense().clone()};
  }
  const std::int64_t groups = grouped[2];
  const std::array by_group{in_groups(api::as_dense(x).as_type(check.dtype), 2, groups),
                            in_groups(steps, 2, groups), in_groups(y, 2, groups),
                            in_groups(rates, 0, groups), in_groups(skip, 0, groups)};
  const std::string text = fmt::format(kChunk, check.dtype == DType::Float32 ? -70 : -670,
                                       options.d ? " + D(g,r) * x(b,i,g,r,p)" : "");
  const auto run_chunks = [&](std::int64_t length) {
    Tensor state = in_groups(permute(initial, {0, 1, 3, 2}).to_dense(), 1, groups);
    for (std::int64_t time = 0; time < shape[1]; time += length) {
      const auto cut = [&](const Tensor& whole) {
        return slice(whole, 1, time, std::min(time + length, shape[1]));
      };
      const std::array parts{cut(by_group[0]), cut(by_group[1]), cut(writes), cut(reads),
                             cut(by_group[2])};
      state = nn::Formulas::shared().run(text,
                                         {{"x", parts.data()},
                                          {"dt", &parts[1]},
                                          {"B", &parts[2]},
                                          {"C", &parts[3]},
                                          {"A", &by_group[3]},
                                          {"D", &by_group[4]},
                                          {"H", &state}},
                                         nn::Recipe{.outputs = 2},
                                         std::array<const Tensor*, 2>{&parts[4], nullptr})[1];
    }
    return reshape(permute(state, {0, 1, 2, 4, 3}).to_dense(), initial.shape());
  };
  // An infinity or NaN stays in the state. It may have met the zeros that keep later steps from
  // earlier ones, so the steps are then taken one by one.
  const Tensor last = run_chunks(std::min(chunk, kLongestChunk));
  return {y, lang::specials_of(last).is_finite() ? last : run_chunks(1)};
}

}  // namespace fibril::scan
