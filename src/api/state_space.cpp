// Mamba and Mamba-2, as programs of the language.

#include <fmt/format.h>

#include "api/scan_operands.hpp"
#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "base/interrupt.hpp"
#include "base/thread_pool.hpp"
#include "cpu/runtime/tasks.hpp"
#include "fibril/scan.hpp"
#include "lang/specials.hpp"
#include "nn/formula.hpp"
#include "tensor/dense.hpp"

namespace fibril::scan {
namespace {

/// The work of a chunk's own matrix grows with it, and the passes over the state get fewer.
constexpr std::int64_t kUsualChunk = 32;
/// Longer chunks give the same values, and their matrices would leave the cache.
constexpr std::int64_t kLongestChunk = 512;

/// The heads of a task share C B^T, and their states share the second-level cache.
constexpr std::int64_t kStateItems = 96 << 10;

constexpr std::string_view kSelective = R"(
h(b,t,c,n) = (exp({0}(dt(b,t,c)) * A(c,n)) * where(index(t) == 0, initial(b,c,n), h(b,t-1,c,n))
              + {0}(dt(b,t,c)) * {0}(x(b,t,c)) * {0}(B(b,t,n)))
y(b,t,c) = (sum(n, h(b,t,c,n) * {0}(C(b,t,n))){1}){2}
last(b,c,n) = h(b,size(h,1)-1,c,n))";

/// One chunk of steps i, for some heads r of one group. G(i,j) is the logarithm of the decay from
/// step j to step i. It is a sum of its own terms, since the difference of two long sums could
/// round up past 0. A decay so small that its products would be subnormal, and slow, counts as 0.
constexpr std::string_view kChunk = R"(
CB(i,j) = sum(n, C(i,n) * B(j,n))
step(r,i) = dt(i,r)
P(r,i) = exp(cumsum(i, step(r,i) * A(r)))
G(r,i,j:size(x,0)) = cumsum(i, where(index(i) > index(j), step(r,i) * A(r), 0))
L(r,i,j) = where(G(r,i,j) < {0}, 0, exp(G(r,i,j))) * step(r,j)
M(r,i,j) = where(index(j) <= index(i), CB(i,j) * L(r,i,j), 0)
Y(r,i,p) = P(r,i) * sum(n, C(i,n) * H(r,n,p))
U(j,r,p) = x(j,r,p) * L(r,size(x,0)-1,j)
y(i,r,p) = Y(r,i,p) + sum(j, M(r,i,j) * x(j,r,p)){1}
next(r,n,p) = P(r,size(x,0)-1) * H(r,n,p) + sum(j, B(j,n) * U(j,r,p)))";

/// Some heads of one group of one item, in the shapes of that program.
struct Heads {
  Tensor x;
  Tensor dt;
  Tensor a;
  Tensor b;
  Tensor c;
  Tensor d;
  Tensor y;
};

/// Gives the last state.
Tensor run_chunks(const std::string& text, const Heads& heads, Tensor state, std::int64_t length) {
  const std::int64_t steps = heads.x.shape()[0];
  for (std::int64_t time = 0; time < steps; time += length) {
    check_interrupt();
    const auto cut = [&](const Tensor& whole) {
      return slice(whole, 0, time, std::min(time + length, steps));
    };
    const Heads own{cut(heads.x), cut(heads.dt), heads.a,     cut(heads.b),
                    cut(heads.c), heads.d,       cut(heads.y)};
    state = nn::Formulas::shared().run(text,
                                       {{"x", &own.x},
                                        {"dt", &own.dt},
                                        {"A", &own.a},
                                        {"B", &own.b},
                                        {"C", &own.c},
                                        {"D", &own.d},
                                        {"H", &state}},
                                       {.outputs = 2, .is_task = true},
                                       std::array<const Tensor*, 2>{&own.y, nullptr})[1];
  }
  return state;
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
  const ModelResult result{Tensor::uninitialized(check.dtype, shape), initial.to_dense().clone()};
  if (result.y.nnz() == 0) {
    return result;
  }
  const Tensor inputs = api::as_dense(x).as_type(check.dtype);
  const std::string text = fmt::format(kChunk, check.dtype == DType::Float32 ? -70 : -670,
                                       options.d ? " + D(r) * x(i,r,p)" : "");
  const int workers =
      cpu::count_workers(cpu::host_target(),
                         static_cast<double>(result.y.nnz()) * static_cast<double>(grouped[3]) / 8);
  const std::int64_t groups = shape[0] * grouped[2];
  const std::int64_t heads = shape[2] / grouped[2];
  const std::int64_t most =
      std::max<std::int64_t>(kStateItems / std::max<std::int64_t>(shape[3] * grouped[3], 1), 1);
  const std::int64_t parts =
      std::min(round_up(ceil_divide(heads, most), ceil_divide(workers, groups)), heads);
  parallel_for(groups * parts, workers, [&](std::int64_t task, int) {
    const OneThread alone;
    const std::int64_t item = task / parts / grouped[2];
    const std::int64_t group = task / parts % grouped[2];
    const auto of_heads = [&](const Tensor& tensor, int mode) {
      return slice(tensor, mode, group * heads + share_start(heads, task % parts, parts),
                   group * heads + share_start(heads, task % parts + 1, parts));
    };
    const Heads own{
        of_heads(pick(inputs, item), 1),    of_heads(pick(steps, item), 1),    of_heads(rates, 0),
        pick(pick(writes, item), group, 1), pick(pick(reads, item), group, 1), of_heads(skip, 0),
        of_heads(pick(result.y, item), 1)};
    const Tensor state = permute(of_heads(pick(result.state, item), 0), {0, 2, 1});
    const Tensor first = dense_copy(state, Format::row_major(3));
    const Tensor last = run_chunks(text, own, first, std::min(chunk, kLongestChunk));
    // An infinity or NaN stays in the state. It may have met the zeros that keep later steps from
    // earlier ones, so the steps are then taken one by one.
    copy_dense(lang::specials_of(last).is_finite() ? last : run_chunks(text, own, first, 1), state);
  });
  return result;
}

}  // namespace fibril::scan
