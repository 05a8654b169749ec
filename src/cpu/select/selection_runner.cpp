#include "cpu/select/selection_runner.hpp"

#include "base/interrupt.hpp"
#include "base/thread_pool.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/select/rank.hpp"
#include "levels/indices.hpp"
#include "tensor/rows.hpp"
#include "tensor/views.hpp"

namespace fibril::cpu {

/// The call of the selection's own steps on a part of one axis: 0 for rows, and 1 for a window.
struct SelectionRunner::Part {
  Part(const plan::Selection& selection, int number, const Call& whole, std::int64_t first,
       std::int64_t end)
      : extents(whole.extents), call{whole.program, extents, whole.tensors} {
    const plan::Region::Axis& axis = (number == 0 ? selection.batches : selection.windows).value();
    extents.resize(std::max<std::size_t>(extents.size(), axis.index + 1));
    extents[axis.index] = end - first;
    call.tensors[axis.origin] = &parts.emplace_back(Tensor::full({}, first));
    for (const plan::Region::Part& part : selection.operands) {
      if (const Tensor* own = whole.tensors[part.whole];
          own != nullptr && part.modes[number] >= 0) {
        call.tensors[part.tile] =
            &parts.emplace_back(own->is_dense() ? slice(*own, part.modes[number], first, end)
                                                : rows_of(*own, first, end));
      }
    }
  }

  std::vector<std::int64_t> extents;
  Call call;
  std::list<Tensor> parts;
};

SelectionRunner::SelectionRunner(const Setting& setting, const plan::Selection& selection,
                                 Call& call)
    : plan_(setting.plan),
      selection_(selection),
      steps_(setting, selection.steps, {selection.source}, call) {}

std::int64_t SelectionRunner::batch_length(const Call& call) const {
  const plan::Region::Axis& axis = selection_.batches.value();
  const std::int64_t rows = call.extents[plan_.indices[axis.whole].origin];
  const std::int64_t batches = ceil_divide(rows, axis.length);
  const std::int64_t length =
      ceil_divide(rows, batches == 1 ? 1 : round_up(batches, num_threads()));
  constexpr std::int64_t kMultiple = 16;  // so that only the last batch has a ragged vector
  return length > kMultiple ? round_up(length, kMultiple) : length;
}

Tensor SelectionRunner::source_in(Call& call) const {
  return selection_.batches ? steps_.run(call, {})[0] : *call.tensors[selection_.source];
}

void SelectionRunner::for_each_batch(
    Call& call, FunctionRef<void(std::int64_t, std::int64_t, Call&)> take) const {
  if (!selection_.batches) {
    take(0, 0, call);
    return;
  }
  const plan::Region::Axis& axis = *selection_.batches;
  const std::int64_t rows = call.extents[plan_.indices[axis.whole].origin];
  const std::int64_t length = batch_length(call);
  const auto run_batch = [&](std::int64_t number) {
    check_interrupt();
    Part batch(selection_, 0, call, number * length, std::min(rows, (number + 1) * length));
    take(number, number * length, batch.call);
  };
  if (length >= rows) {
    run_batch(0);
    return;
  }
  parallel_for(ceil_divide(rows, length), num_threads(), [&](std::int64_t number, int) {
    const OneThread alone;
    run_batch(number);
  });
}

Tensor SelectionRunner::prune(Call& call) const {
  const Shape shape = result_shape(plan_, selection_.tensor, call);
  const Format& format = plan_.tensors[selection_.tensor].format;
  std::vector<std::optional<Tensor>> parts(
      selection_.batches ? ceil_divide(shape[0], batch_length(call)) : 1);
  for_each_batch(call, [&](std::int64_t number, std::int64_t, Call& batch) {
    const Tensor own = source_in(batch).with_fill(plan_.types[selection_.tensor].fill);
    parts[number] = without_fill(without_fill(own).as_format(format));
  });
  return join_rows(parts);
}

void SelectionRunner::rank_in_windows(const Call& batch, Kept kept) const {
  const plan::Region::Axis& axis = selection_.windows.value();
  const std::int64_t columns = batch.extents[plan_.indices[axis.whole].origin];
  const Buffer leaders =
      Buffer::allocate(batch.extents[selection_.batches.value().index] * kept.count, kLeaderBytes);
  kept.leaders = leaders.data();
  for (; kept.seen < columns; kept.seen += axis.length) {
    kept.is_last = kept.seen + axis.length >= columns;
    Part window(selection_, 1, batch, kept.seen, std::min(kept.seen + axis.length, columns));
    rank_rows(selection_, source_in(window.call).to_dense(), kept);
  }
}

Tensor SelectionRunner::rank(Call& call) const {
  const Shape shape = result_shape(plan_, selection_.tensor, call);
  const bool is_best = selection_.kind == plan::Selection::Kind::Best;
  Kept kept{is_best ? 1 : call.extents[plan_.indices[selection_.count].origin]};
  const Tensor result = selection_.kind == plan::Selection::Kind::Top
                            ? rows_of_length(shape, kept.count, plan_.types[selection_.tensor].fill)
                            : dense_result(plan_, selection_.tensor, call, nullptr);
  kept.coordinates = result.values().data();
  if (!result.is_dense()) {
    const IndexArray& coordinates = result.pattern()->levels.back().coordinates;
    kept = {kept.count, coordinates.buffer.data(), coordinates.dtype, result.values().data()};
  }
  if (result.nnz() > 0) {
    for_each_batch(call, [&](std::int64_t, std::int64_t first, Call& batch) {
      const std::int64_t slot = first == 0 ? 0 : first * (result.nnz() / shape[0]);
      Kept own = kept;
      own.coordinates += slot * size_of(kept.coordinate_type);
      own.values += own.values != nullptr ? slot * size_of(result.dtype()) : 0;
      if (selection_.windows) {
        rank_in_windows(batch, own);
      } else {
        rank_rows(selection_, source_in(batch), own);
      }
    });
  }
  return without_fill(result);
}

void SelectionRunner::run(Call& call, Outs /*outs*/, Results results) const {
  results[0] = selection_.kind == plan::Selection::Kind::Pruned ? prune(call) : rank(call);
}

std::string SelectionRunner::explain(Call& call, Stage stage) const {
  if (!selection_.batches) {
    return "";
  }
  const auto first_part = [&](int number, const Call& whole, const plan::Region::Axis& axis,
                              std::int64_t length) {
    return Part(selection_, number, whole, 0,
                std::min(length, call.extents[plan_.indices[axis.whole].origin]));
  };
  Part batch = first_part(0, call, *selection_.batches, batch_length(call));
  if (!selection_.windows) {
    return steps_.explain(batch.call, stage, batch.parts);
  }
  Part window = first_part(1, batch.call, *selection_.windows, selection_.windows->length);
  return steps_.explain(window.call, stage, window.parts);
}

}  // namespace fibril::cpu
