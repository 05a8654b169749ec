#include "nn/recurrent/programs.hpp"

#include <algorithm>

#include "cpu/runtime/repeated_call.hpp"

namespace fibril::nn::recurrent {
namespace {

constexpr std::string_view kLstm = R"(
    i(n,u) = sigmoid(sums(n,0,u))
    f(n,u) = sigmoid(sums(n,1,u))
    g(n,u) = tanh(sums(n,2,u))
    o(n,u) = sigmoid(sums(n,3,u))
    c(n,u) = f(n,u) * old_c(n,u) + i(n,u) * g(n,u)
    h(n,u) = o(n,u) * tanh(c(n,u)))";

constexpr std::string_view kLstmBackward = R"(
    i(n,u) = kept(0,n,u)
    f(n,u) = kept(1,n,u)
    g(n,u) = kept(2,n,u)
    o(n,u) = kept(3,n,u)
    dh(n,u) = later_dh(n,u) + dy(n,u)
    squashed(n,u) = tanh(c(n,u))
    dc(n,u) = later_dc(n,u) + dh(n,u) * o(n,u) * (1 - squashed(n,u) * squashed(n,u))
    di(n,u) = dc(n,u) * g(n,u) * (i(n,u) * (1 - i(n,u)))
    df(n,u) = dc(n,u) * old_c(n,u) * (f(n,u) * (1 - f(n,u)))
    dg(n,u) = dc(n,u) * i(n,u) * (1 - g(n,u) * g(n,u))
    do(n,u) = dh(n,u) * squashed(n,u) * (o(n,u) * (1 - o(n,u)))
    old_dc(n,u) = dc(n,u) * f(n,u))";

// PyTorch calls the gate `g` n. The reset gate scales only `s`, the state's part of its sum.
constexpr std::string_view kGru = R"(
    r(n,u) = sigmoid(input(n,0,u) + state(n,0,u))
    z(n,u) = sigmoid(input(n,1,u) + state(n,1,u))
    s(n,u) = state(n,2,u)
    g(n,u) = tanh(input(n,2,u) + r(n,u) * s(n,u))
    h(n,u) = g(n,u) + z(n,u) * (old_h(n,u) - g(n,u)))";

constexpr std::string_view kGruBackward = R"(
    r(n,u) = kept(0,n,u)
    z(n,u) = kept(1,n,u)
    g(n,u) = kept(2,n,u)
    dh(n,u) = later_dh(n,u) + dy(n,u)
    dg(n,u) = dh(n,u) * (1 - z(n,u)) * (1 - g(n,u) * g(n,u))
    dr(n,u) = dg(n,u) * kept(3,n,u) * (r(n,u) * (1 - r(n,u)))
    dz(n,u) = dh(n,u) * (old_h(n,u) - g(n,u)) * (z(n,u) * (1 - z(n,u)))
    state_dr(n,u) = dr(n,u)
    state_dz(n,u) = dz(n,u)
    ds(n,u) = dg(n,u) * r(n,u)
    old_dh(n,u) = dh(n,u) * z(n,u))";

/// The gates take about this many times the planner's estimate, and so are worth threads sooner.
constexpr double kGateCost = 4;

// Dispatchers are never destroyed, since they may be used during exit.

cpu::Dispatcher& make_product(std::string_view text) {
  lang::Program program = lang::read_program(text);
  const plan::Request request{{program.statements[0].tensor}};
  return *new cpu::Dispatcher(std::move(program), {}, request, cpu::repeating_target());
}

/// One pass over the units, whose code serves every size.
cpu::Dispatcher& make_gates(std::string_view text,
                            std::initializer_list<std::string_view> outputs) {
  lang::Program program = lang::read_program(text);
  plan::Request request{.order = {"n", "u"}, .fuse = true};
  for (const std::string_view name : outputs) {
    const auto found = std::ranges::find_if(
        program.tensors, [&](const auto& tensor) { return tensor.name == name; });
    request.outputs.push_back(static_cast<int>(found - program.tensors.begin()));
  }
  plan::Target target = cpu::repeating_target();
  target.entries_to_specialize = kMaxInt64;
  // The gates are long chains of dependent instructions. A loop of one vector that takes two
  // registers runs two chains side by side.
  target.unit.bytes *= 2;
  target.unit.registers = 2;
  target.task_cycles /= kGateCost;
  return *new cpu::Dispatcher(std::move(program), {}, request, target);
}

}  // namespace

cpu::Dispatcher& input_product() {
  static cpu::Dispatcher& product = make_product("sums(t,n,k) = b(k) + x(t,n,c) * W(k,c)");
  return product;
}

cpu::Dispatcher& state_product() {
  static cpu::Dispatcher& product = make_product("sums(n,k) = start(n,k) + h(n,c) * R(k,c)");
  return product;
}

cpu::Dispatcher& backward_product() {
  static cpu::Dispatcher& product = make_product("dx(n,c) = start(n,c) + dsums(j,n,u) * W(j,u,c)");
  return product;
}

cpu::Dispatcher& forward_gates(CellKind kind, bool keeps) {
  static cpu::Dispatcher& lstm = make_gates(kLstm, {"h", "c"});
  static cpu::Dispatcher& gru = make_gates(kGru, {"h"});
  static cpu::Dispatcher& keeping_lstm = make_gates(kLstm, {"h", "c", "i", "f", "g", "o"});
  static cpu::Dispatcher& keeping_gru = make_gates(kGru, {"h", "r", "z", "g", "s"});
  if (kind == CellKind::LSTM) {
    return keeps ? keeping_lstm : lstm;
  }
  return keeps ? keeping_gru : gru;
}

cpu::Dispatcher& backward_gates(CellKind kind) {
  static cpu::Dispatcher& lstm = make_gates(kLstmBackward, {"old_dc", "di", "df", "dg", "do"});
  static cpu::Dispatcher& gru =
      make_gates(kGruBackward, {"old_dh", "dr", "dz", "dg", "state_dr", "state_dz", "ds"});
  return kind == CellKind::LSTM ? lstm : gru;
}

}  // namespace fibril::nn::recurrent
