#include "jit/runtime.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstring>

#include "base/half.hpp"
#include "base/interrupt.hpp"
#include "base/math.hpp"
#include "base/op.hpp"
#include "ir/polls.hpp"
#include "jit/sleef.hpp"

namespace fibril::jit {
namespace {

using Functions = std::vector<RuntimeFunction>;

template <class Function>
void add(Functions& functions, std::string name, Function* function) {
  functions.push_back({std::move(name), reinterpret_cast<void*>(function)});
}

template <class Real>
void add_real_functions(Functions& functions) {
  const auto name = [](Op op) {
    return fmt::format("{} {}", info_of(op).spelling, name_of(dtype_of<Real>()));
  };
  add(functions, name(Op::FloorDivide), &math::floor_quotient<Real>);
  add(functions, name(Op::Modulo), &math::floor_modulo<Real>);
  const std::string suffix = sizeof(Real) == 4 ? "f" : "";
  add(functions, "floor" + suffix, +[](Real x) { return std::floor(x); });
  add(functions, "ceil" + suffix, +[](Real x) { return std::ceil(x); });
}

template <Op op, bool kImaginary>
double complex_part(double a, double b, double c, double d) {
  const std::array<Scalar, 2> operands{std::complex(a, b), std::complex(c, d)};
  const std::complex<double> value =
      apply(op, DType::Complex128, operands).value_or(operands[0]).as_complex();
  return kImaginary ? value.imag() : value.real();
}

template <Op... ops>
void add_complex_functions(Functions& functions) {
  (add(functions, fmt::format("{} real", info_of(ops).spelling), &complex_part<ops, false>), ...);
  (add(functions, fmt::format("{} imaginary", info_of(ops).spelling), &complex_part<ops, true>),
   ...);
}

/// On x86 a float16 travels in the low bits of a float's register.
void add_half_conversions(Functions& functions) {
  add(
      functions, "__extendhfsf2", +[](float bits) {
        const auto low = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(bits));
        return static_cast<float>(decode_half(DType::Float16, low));
      });
  add(
      functions, "__truncsfhf2", +[](float value) {
        return std::bit_cast<float>(std::uint32_t{encode_half(DType::Float16, value)});
      });
}

}  // namespace

std::vector<RuntimeFunction> runtime_functions() {
  Functions functions = sleef_functions();
  add_real_functions<float>(functions);
  add_real_functions<double>(functions);
  add_complex_functions<Op::Divide, Op::Power, Op::Abs, Op::Sqrt, Op::Exp, Op::Log, Op::Tanh,
                        Op::Sigmoid, Op::Sin, Op::Cos, Op::Rsqrt, Op::Log10, Op::Sinh, Op::Cosh,
                        Op::Tan, Op::Asin, Op::Acos, Op::Atan>(functions);
  add_half_conversions(functions);
  add(functions, "** uint64", &math::whole_power<std::uint64_t>);
  add(functions, std::string(ir::kPollName), +[] { return std::int64_t{is_interrupted()}; });
  add(functions, "memset", &std::memset);
  add(functions, "memcpy", &std::memcpy);
  return functions;
}

}  // namespace fibril::jit
