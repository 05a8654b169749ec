#include "nn/recurrent/cell.hpp"

#include <algorithm>

#include "base/system.hpp"
#include "base/thread_pool.hpp"
#include "cpu/runtime/repeated_call.hpp"
#include "nn/formula.hpp"
#include "nn/operands.hpp"
#include "nn/recurrent/programs.hpp"
#include "nn/recurrent/sequences.hpp"
#include "tensor/dense.hpp"

namespace fibril::nn::recurrent {
namespace {

using cpu::RepeatedCall;
using cpu::Series;

/// The input's product is done for about this many rows at once. That trades how often its weights
/// displace the state's from the caches against the room that its sums take there.
constexpr std::int64_t kRowsAhead = 256;
/// This many samples use each weight often enough to hide its fetching from beyond the cache.
constexpr std::int64_t kSamplesToHideWeights = 24;
/// The multiplications that are worth setting up a thread for.
constexpr std::int64_t kProductsPerThread = 1 << 19;
/// Up to this many values of h, copying a sequence in and out costs less than setting up its steps.
constexpr std::int64_t kShortSequence = 8192;

Projection make_projection(DType dtype, const Tensor& weights, const std::optional<Tensor>& bias) {
  const auto own = [&](const Tensor& given) {
    return dense_copy(dense_as(given, dtype), Format::row_major(given.rank()));
  };
  return {own(weights), bias ? own(*bias) : zeros(dtype, {weights.shape()[0]}), bias.has_value()};
}

/// One coordinate of the first mode for each run, and then around again.
Series each(const Tensor& all) {
  return {pick(all, 0), strides_of(all)[0], all.shape()[0]};
}

/// One ahead of `each`, where `all` has room for two states or for every state.
Series each_next(const Tensor& all) {
  const std::int64_t count = all.shape()[0];
  return {pick(all, 1), count == 2 ? -strides_of(all)[0] : strides_of(all)[0], count};
}

/// Adds a series for each gate of `all`, which is (T, gates, N, H).
void add_gates(std::vector<Series>& series, const Tensor& all) {
  Series gate = each(pick(all, 0, 1));
  for (std::int64_t number = 0; number < all.shape()[1]; ++number) {
    gate.first = {gate.first.pattern(), values_from(all, number, 1), all.fill()};
    series.push_back(gate);
  }
}

/// `sums` of (N, gates * H), as (N, gates, H).
Series by_gate(Series sums, int gates) {
  const Shape& shape = sums.first.shape();
  sums.first = reshape(sums.first, {shape[0], gates, shape[1] / gates});
  return sums;
}

/// How many threads take some samples each through all steps, and so never wait for each other. If
/// it is 1, they share each step instead, and each reads only its own part of the weights.
int count_groups(const Cell& cell, const Shape& sequence) {
  const Tensor& weights = cell.state.weights;
  const bool is_cached = std::cmp_less_equal(2 * weights.values().bytes(), level2_cache_bytes());
  const int threads = num_threads();
  const bool has_samples = sequence[1] >= threads * (is_cached ? 2 : kSamplesToHideWeights);
  const std::int64_t products = saturating_multiply(sequence[0] * sequence[1], weights.nnz());
  return has_samples && products / threads >= kProductsPerThread ? threads : 1;
}

/// The part of a tensor of (..., N, C) that belongs to one group of samples.
using Samples = FunctionRef<Tensor(const Tensor&)>;

void for_each_group(int groups, FunctionRef<void(Samples)> body) {
  if (groups == 1) {
    body([](const Tensor& all) { return all; });
    return;
  }
  parallel_for(groups, groups, [&](std::int64_t group, int) {
    const OneThread alone;
    body([&](const Tensor& all) {
      const std::int64_t batch = all.shape().end()[-2];
      return slice(all, all.rank() - 2, share_start(batch, group, groups),
                   share_start(batch, group + 1, groups));
    });
  });
}

Trace make_trace(const Cell& cell, const Tensor& x, bool records) {
  const auto [steps, batch] = std::pair(x.shape()[0], x.shape()[1]);
  Trace trace{x, {Tensor::uninitialized(cell.dtype(), {steps + 1, batch, cell.units()})}};
  if (cell.kind == CellKind::LSTM) {
    trace.states.c =
        Tensor::uninitialized(cell.dtype(), {records ? steps + 1 : 2, batch, cell.units()});
  }
  if (records) {
    trace.kept = Tensor::uninitialized(cell.dtype(), {steps, kKeptValues, batch, cell.units()});
  }
  return trace;
}

/// The calls that fill in a trace for some of its samples.
class ForwardSteps {
 public:
  ForwardSteps(const Cell& cell, const Trace& trace, Samples own) : steps_(trace.x.shape()[0]) {
    const Tensor x = own(trace.x);
    const Tensor h = own(trace.states.h);
    const std::int64_t batch = x.shape()[1];
    const int gates = gates_of(cell.kind);
    const bool is_lstm = cell.kind == CellKind::LSTM;
    ahead_ = ceil_divide(steps_, ceil_divide(steps_, ceil_divide(kRowsAhead, batch)));
    const Tensor input_sums =
        Tensor::uninitialized(cell.dtype(), {ahead_, batch, gates * cell.units()});
    const Tensor sums = Tensor::uninitialized(cell.dtype(), {batch, gates * cell.units()});

    // A GRU's reset gate scales the state's part alone, so its two parts are summed apart.
    const Series start =
        is_lstm ? each(input_sums) : Series{insert_mode(cell.state.bias, 0, batch)};
    calls_.reserve(4);
    calls_.push_back({state_product(), {start, each(h), weights_of(cell.state), {sums}}});
    std::vector<Series> operands;
    if (is_lstm) {
      const Tensor c = own(*trace.states.c);
      operands = {by_gate({sums}, gates), each(c), each_next(h), each_next(c)};
    } else {
      operands = {by_gate(each(input_sums), gates), by_gate({sums}, gates), each(h), each_next(h)};
    }
    if (trace.kept) {
      add_gates(operands, own(*trace.kept));
    }
    calls_.emplace_back(forward_gates(cell.kind, trace.kept.has_value()), std::move(operands));
    const auto add_input = [&](std::int64_t first, std::int64_t count) {
      const Series inputs{slice(x, 0, first, first + count), count * strides_of(x)[0]};
      calls_.push_back(
          {input_product(),
           {{cell.input.bias}, inputs, weights_of(cell.input), {slice(input_sums, 0, 0, count)}}});
    };
    add_input(0, ahead_);
    if (const std::int64_t rest = steps_ % ahead_; rest > 0) {
      add_input(steps_ - rest, rest);
    }
  }

  void run() {
    std::ranges::for_each(calls_, &RepeatedCall::rewind);
    for (std::int64_t first = 0; first < steps_; first += ahead_) {
      calls_[first + ahead_ <= steps_ ? kInput : kLastInput].run();
      for (std::int64_t step = first; step < std::min(first + ahead_, steps_); ++step) {
        calls_[kState].run();
        calls_[kGates].run();
      }
    }
  }

 private:
  enum : std::uint8_t { kState, kGates, kInput, kLastInput };

  static Series weights_of(const Projection& projection) {
    return {.first = projection.weights, .store = projection.packed.get()};
  }

  std::int64_t steps_;
  std::int64_t ahead_ = 1;  // the steps whose input's product is done at once
  std::vector<RepeatedCall> calls_;
};

/// Steps that are set up on a trace of their own, which has a copy of the input.
struct ShortSteps {
  ShortSteps(const Cell& cell, const Shape& shape)
      : trace(make_trace(cell, Tensor::uninitialized(cell.dtype(), shape), false)),
        steps(cell, trace, [](const Tensor& all) { return all; }) {}

  Trace trace;
  ForwardSteps steps;
  int threads = num_threads();
};

/// Runs `fill_in` on a trace that starts from `state`, which becomes the last state.
Tensor run_from(const State& state, const Trace& trace, FunctionRef<void()> fill_in) {
  const auto& [h, c] = trace.states;
  const std::int64_t steps = trace.x.shape()[0];
  copy_dense(state.h, pick(h, 0));
  if (c) {
    copy_dense(*state.c, pick(*c, 0));
  }
  fill_in();
  copy_dense(pick(h, steps), state.h);
  if (c) {
    copy_dense(pick(*c, steps % c->shape()[0]), *state.c);
  }
  return slice(h, 0, 1, steps + 1);
}

/// Adds to `start` what the gradients for the sums give to the operand of `projection`.
RepeatedCall pass_back(const Projection& projection, int gates, Series start, Series grad_sums,
                       const Tensor& result) {
  const Shape& shape = projection.weights.shape();
  const Series weights{.first = reshape(projection.weights, {gates, shape[0] / gates, shape[1]}),
                       .store = projection.packed.get()};
  return {backward_product(), {std::move(start), std::move(grad_sums), weights, {result}}};
}

/// `grad_sums` is (gates, T * N, H) here and below.
Tensor weight_gradient(const Projection& projection, const Tensor& grad_sums,
                       const Tensor& sequence) {
  const Tensor x = as_matrix(sequence);
  return reshape(Formulas::shared().run("dW(j,u,c) = dsums(j,n,u) * x(n,c)",
                                        {{"dsums", &grad_sums}, {"x", &x}}),
                 projection.weights.shape());
}

Tensor bias_gradient(const Projection& projection, const Tensor& grad_sums) {
  return reshape(Formulas::shared().run("db(j,u) = dsums(j,n,u)", {{"dsums", &grad_sums}}),
                 projection.bias.shape());
}

}  // namespace

/// The steps of the last short sequence, unless a thread is using them.
struct Cell::Spare {
  Spare() = default;
  Spare(const Spare&) = delete;
  Spare& operator=(const Spare&) = delete;
  ~Spare() { delete steps.load(); }

  std::atomic<ShortSteps*> steps{nullptr};
};

Cell::Cell(CellKind cell_kind, DType dtype, const RecurrentWeights& weights)
    : kind(cell_kind),
      input(make_projection(dtype, weights.w_ih, weights.b_ih)),
      state(make_projection(dtype, weights.w_hh, weights.b_hh)),
      spare_(std::make_shared<Spare>()) {
  if (kind == CellKind::LSTM) {
    input.bias =
        Formulas::shared().run("b(k) = a(k) + c(k)", {{"a", &input.bias}, {"c", &state.bias}});
  }
}

Tensor Cell::forward(const Tensor& x, const State& initial, History* history) const {
  const Shape& shape = x.shape();
  const int groups = count_groups(*this, shape);
  if (history == nullptr && groups == 1 &&
      shape[0] * shape[1] <= kShortSequence / std::max(units(), channels())) {
    std::unique_ptr<ShortSteps> own(spare_->steps.exchange(nullptr));
    if (!own || own->trace.x.shape() != shape || own->threads != num_threads()) {
      own = std::make_unique<ShortSteps>(*this, shape);
    }
    copy_dense(x, own->trace.x);
    Tensor y = run_from(initial, own->trace, [&] { own->steps.run(); }).clone();
    own.reset(spare_->steps.exchange(own.release()));
    return y;
  }
  const Trace trace = make_trace(*this, x, history != nullptr);
  if (history != nullptr) {
    history->push_back(trace);
  }
  return run_from(initial, trace, [&] {
    for_each_group(groups, [&](Samples own) { ForwardSteps(*this, trace, own).run(); });
  });
}

RecurrentWeights Cell::backward(const Trace& trace, const Tensor& grad_y, const State& grad_state,
                                Tensor& grad_x) const {
  const std::int64_t steps = grad_y.shape()[0];
  const std::int64_t batch = grad_y.shape()[1];
  const int gates = gates_of(kind);
  const bool is_lstm = kind == CellKind::LSTM;
  // The gradients for the input's sums and for the state's, which for an LSTM are the same.
  const Shape shape{gates, steps * batch, units()};
  const Tensor grad_sums = Tensor::uninitialized(dtype(), shape);
  const Tensor grad_state_sums = is_lstm ? grad_sums : Tensor::uninitialized(dtype(), shape);
  const auto last_first = [&](const Tensor& all) {
    return reversed(permute(reshape(all, {gates, steps, batch, units()}), {1, 0, 2, 3}));
  };

  const Tensor old_h = slice(trace.states.h, 0, 0, steps);
  for_each_group(count_groups(*this, grad_y.shape()), [&](Samples own) {
    const Tensor grad_h = own(grad_state.h);
    const Tensor direct = zeros(dtype(), grad_h.shape());  // what the old h gets past the weights
    const Tensor grad_c = Tensor::uninitialized(dtype(), {2, grad_h.shape()[0], units()});
    const Tensor state_sums = own(last_first(grad_state_sums));
    std::vector<Series> operands{
        each(reversed(own(*trace.kept))), {grad_h}, each(reversed(own(grad_y)))};
    if (is_lstm) {
      const Tensor c = reversed(own(*trace.states.c));
      copy_dense(own(*grad_state.c), pick(grad_c, 0));
      operands.insert(operands.end(), {each(c), each(grad_c), each_next(c), each_next(grad_c)});
    } else {
      operands.insert(operands.end(), {each(reversed(own(old_h))), {direct}});
      add_gates(operands, own(last_first(grad_sums)));
    }
    add_gates(operands, state_sums);
    RepeatedCall undo_gates(backward_gates(kind), std::move(operands));
    RepeatedCall undo_state = pass_back(state, gates, {direct}, each(state_sums), grad_h);
    for (std::int64_t step = 0; step < steps; ++step) {
      undo_gates.run();
      undo_state.run();
    }
    if (is_lstm) {
      copy_dense(pick(grad_c, steps % 2), own(*grad_state.c));
    }
  });

  const Tensor start = std::exchange(grad_x, Tensor::uninitialized(dtype(), grad_x.shape()));
  pass_back(input, gates, {start}, {grad_sums}, grad_x).run();
  RecurrentWeights gradients{weight_gradient(input, grad_sums, trace.x),
                             weight_gradient(state, grad_state_sums, old_h)};
  if (input.has_bias) {
    gradients.b_ih = bias_gradient(input, grad_sums);
  }
  if (state.has_bias) {
    gradients.b_hh =
        is_lstm && input.has_bias ? gradients.b_ih->clone() : bias_gradient(state, grad_state_sums);
  }
  return gradients;
}

}  // namespace fibril::nn::recurrent
