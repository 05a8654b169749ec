#include "nn/recurrent/gates.hpp"

#include "base/key.hpp"
#include "base/lru_cache.hpp"
#include "brgemm/block.hpp"
#include "ir/functions.hpp"
#include "ir/record.hpp"
#include "nn/recurrent/panels.hpp"

namespace fibril::nn::recurrent {
namespace {

using ir::kInt64;
using ir::Value;
using Operand = Rows GateRows::*;

Value sigmoid(const Value& x) {
  return ir::emit_activation(Op::Sigmoid, x);
}

Value tanh(const Value& x) {
  return ir::emit_activation(Op::Tanh, x);
}

Value sigmoid_slope(const Value& result) {
  return result * (1 - result);
}

Value tanh_slope(const Value& result) {
  return 1 - result * result;
}

/// The cells' formulas, on one group of units of one row. That is two vectors, whose chains of
/// dependent instructions overlap.
class GateEmitter {
 public:
  GateEmitter(CellKind kind, DType dtype, GatePass pass)
      : kind_(kind), pass_(pass), type_{dtype, panel_width(method_for(dtype))} {}

  ir::Function emit() {
    const bool is_lstm = kind_ == CellKind::LSTM;
    if (pass_ == GatePass::Backward) {
      sweep(is_lstm ? &GateEmitter::lstm_backward : &GateEmitter::gru_backward);
    } else {
      // In two short loops, more turns overlap than in one long chain of dependent functions.
      sweep(is_lstm ? &GateEmitter::lstm_cell : &GateEmitter::gru_gates);
      sweep(is_lstm ? &GateEmitter::lstm_output : &GateEmitter::gru_output);
    }
    return builder_.finish();
  }

 private:
  void lstm_cell() {
    const Value i = keep(0, sigmoid(sum(&GateRows::sums, 0)));
    const Value f = keep(1, sigmoid(sum(&GateRows::sums, 1)));
    const Value g = keep(2, tanh(sum(&GateRows::sums, 2)));
    write(&GateRows::c, multiply_add(f, read(&GateRows::before), i * g));
  }

  void lstm_output() {
    const Value o = keep(3, sigmoid(sum(&GateRows::sums, 3)));
    write(&GateRows::h, o * tanh(read(&GateRows::c)));
  }

  /// They wait for `gru_output` in the place of the state's sums.
  void gru_gates() {
    for (int gate = 0; gate < 2; ++gate) {
      const Value total = sum(&GateRows::sums, gate) + sum(&GateRows::state_sums, gate);
      store(sum_address(&GateRows::state_sums, gate), keep(gate, sigmoid(total)));
    }
  }

  void gru_output() {
    const Value r = sum(&GateRows::state_sums, 0);
    const Value z = sum(&GateRows::state_sums, 1);
    const Value from_state = keep(3, sum(&GateRows::state_sums, 2));
    const Value n = keep(2, tanh(multiply_add(r, from_state, sum(&GateRows::sums, 2))));
    write(&GateRows::h, multiply_add(z, read(&GateRows::before) - n, n));
  }

  void lstm_backward() {
    const auto [i, f, g, o] = kept();
    const Value squashed = tanh(read(&GateRows::c));
    const Value grad_h = read(&GateRows::grad_h) + read(&GateRows::grad_y);
    const Value grad_c = multiply_add(grad_h * o, tanh_slope(squashed), read(&GateRows::grad_c));
    write(&GateRows::grad_sums, grad_c * g * sigmoid_slope(i), 0);
    write(&GateRows::grad_sums, grad_c * read(&GateRows::before) * sigmoid_slope(f), 1);
    write(&GateRows::grad_sums, grad_c * i * tanh_slope(g), 2);
    write(&GateRows::grad_sums, grad_h * squashed * sigmoid_slope(o), 3);
    write(&GateRows::grad_c, grad_c * f);
    write(&GateRows::grad_h, Value(Scalar(0).cast(type_.element), type_.lanes));
  }

  void gru_backward() {
    const auto [r, z, n, from_state] = kept();
    const Value grad_h = read(&GateRows::grad_h) + read(&GateRows::grad_y);
    const Value grad_n = grad_h * (1 - z) * tanh_slope(n);
    const Value grad_r = grad_n * from_state * sigmoid_slope(r);
    const Value grad_z = grad_h * (read(&GateRows::before) - n) * sigmoid_slope(z);
    for (const Operand part : {&GateRows::grad_sums, &GateRows::grad_state_sums}) {
      write(part, grad_r, 0);
      write(part, grad_z, 1);
    }
    write(&GateRows::grad_sums, grad_n, 2);
    write(&GateRows::grad_state_sums, grad_n * r, 2);
    write(&GateRows::grad_h, grad_h * z);
  }

  void sweep(void (GateEmitter::*formula)()) {
    const Value units = builder_.parameter(4);
    const Value whole = units & -type_.lanes;
    const auto down_the_rows = [&](const Value& unit, const Value& mask) {
      unit_ = unit;
      mask_ = mask;
      builder_.for_range(0, builder_.parameter(2), 1, [&](const Value& row) {
        row_ = row;
        (this->*formula)();
      });
    };
    builder_.for_range(0, whole, type_.lanes,
                       [&](const Value& unit) { down_the_rows(unit, true); });
    builder_.when(whole < units, [&] {
      down_the_rows(whole, brgemm::first_lanes(builder_, units - whole, type_.lanes));
    });
  }

  Value address(Operand operand, const Value& row, const Value& column) {
    const GateRows sample;
    const std::int64_t place =
        reinterpret_cast<const char*>(&(sample.*operand)) - reinterpret_cast<const char*>(&sample);
    const ir::Record<Rows> rows(offset(builder_.parameter(0), place, 1));
    return offset(offset(rows[&Rows::first], column, size_of(type_.element)),
                  row * rows[&Rows::pitch], 1);
  }

  Value sum_address(Operand operand, int gate) {
    return address(operand, row_, unit_ * gates_of(kind_) + gate * type_.lanes);
  }

  Value unit_address(Operand operand, int gate) {
    return address(operand, builder_.parameter(1) + row_,
                   builder_.parameter(3) + unit_ + builder_.parameter(5) * gate);
  }

  /// Sums are padded, and need no mask.
  Value sum(Operand operand, int gate) { return load(sum_address(operand, gate), type_); }

  Value read(Operand operand, int gate = 0) {
    return load(unit_address(operand, gate), type_, mask_);
  }

  void write(Operand operand, const Value& value, int gate = 0) {
    store(unit_address(operand, gate), value, mask_);
  }

  Value keep(int number, const Value& value) {
    if (pass_ == GatePass::Record) {
      write(&GateRows::kept, value, number);
    }
    return value;
  }

  std::array<Value, kKeptValues> kept() {
    constexpr Operand kKept = &GateRows::kept;
    return {read(kKept, 0), read(kKept, 1), read(kKept, 2), read(kKept, 3)};
  }

  CellKind kind_;
  GatePass pass_;
  ir::Type type_;
  ir::Builder builder_{{ir::kPointer, kInt64, kInt64, kInt64, kInt64, kInt64}};
  // Where the formula being emitted works, within the rectangle.
  Value row_;
  Value unit_;
  Value mask_;
};

}  // namespace

GateKernel::GateKernel(CellKind kind, DType dtype, GatePass pass, std::int64_t units)
    : units_(units) {
  constexpr std::size_t kCachedKernels = 16;
  static auto* cache = new LruCache<const jit::Code>(kCachedKernels);  // may be used during exit
  Key key;
  key << kind << dtype << pass;
  code_ =
      cache->get(key.bytes(), [&] { return jit::compile(GateEmitter(kind, dtype, pass).emit()); });
}

}  // namespace fibril::nn::recurrent
