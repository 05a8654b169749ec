#include "cpu/nest/prefetch.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/nest/access.hpp"
#include "cpu/nest/expression.hpp"

namespace fibril::cpu {
namespace {

using lang::Kind;

/// About as many cache lines as a core can have on their way from memory.
constexpr double kLinesAhead = 96;
constexpr double kMostRowsAhead = 16;
/// The processor follows a longer row by itself.
constexpr double kMostLinesOfRow = 16;
/// Rows that a fiber names are read so often that only those beyond the last cache are late.
constexpr double kLargeOperandBytes = 14e6;
constexpr double kLinesOfLongRow = 8;
constexpr double kMostLinesOfFiber = 3;

/// Whether `subscript` is an item of a dense array, which can be read at any values of its indices.
bool is_listed(const plan::Plan& plan, const Expr& subscript) {
  const Expr& read = is_call(subscript, Op::Cast) ? subscript->operands[0] : subscript;
  return read->kind == Kind::Access && !plan.types[read->id].sparse && !read->free.empty() &&
         std::ranges::all_of(read->fits, [](lang::Fit fit) { return fit == lang::Fit::Exact; });
}

/// Whether `loop` takes the coordinates of one list after another, which jump about or, on a first
/// level, skip.
bool jumps(const plan::Plan& plan, const plan::Nest& nest, const plan::Loop& loop, bool any_list) {
  if (loop.moves.size() != 1 || loop.dense_gate) {
    return false;
  }
  const lang::Node& access = *nest.cursors[loop.moves[0].cursor].access;
  const plan::Storage& storage = plan.tensors[access.id];
  const int level = loop.moves[0].level;
  return plan::type_at(storage, level).is_list &&
         (any_list || level == 0 || storage.levels[level].jumps) &&
         access.fits[storage.format.levels[level].mode] == lang::Fit::Exact;
}

class PrefetchFinder {
 public:
  PrefetchFinder(const plan::Plan& plan, const plan::Nest& nest, const Schedule& schedule)
      : plan_(plan), nest_(nest), schedule_(schedule) {}

  /// `loops` are those around `expr`, outermost first.
  void look_at(const Expr& expr, std::vector<int> loops) {
    if (expr->kind == Kind::Access) {
      add(expr, loops);
      return;
    }
    loops.insert(loops.end(), expr->indices.begin(), expr->indices.end());
    for (const Expr& operand : expr->operands) {
      look_at(operand, loops);
    }
  }

  std::vector<Prefetch> found;

 private:
  void add(const Expr& access, std::span<const int> loops) {
    const plan::Storage& storage = plan_.tensors[access->id];
    const bool is_sparse = plan_.types[access->id].sparse;
    const double bytes = bytes_of(plan_, access->id);
    const double indices = is_sparse ? 4 * storage.entries() + 4 * storage.levels[0].fanout : 0;
    if (storage.format.depth() < 2 || plan::is_compressed(storage, 0) || access->reduces ||
        bytes + indices <= static_cast<double>(plan_.target.cache_bytes) ||
        (is_sparse ? !plan::type_at(storage, 1).is_list : storage.unit_mode < 0) ||
        std::ranges::any_of(found,
                            [&](const Prefetch& own) { return same_expr(own.access, access); })) {
      return;
    }
    const Expr& row = plan::subscript_at(plan_, *access, 0);
    std::vector<int> own;
    std::ranges::copy_if(loops, std::back_inserter(own),
                         [&](int index) { return row->free.contains(index); });
    // A tile that goes down the columns of a matrix that is read once.
    const bool strides = !is_sparse && row->kind == Kind::Index && row->id == loops.back() &&
                         nest_.cursors.empty() && access->free == lang::IndexSet(loops) &&
                         !schedule_.tiles.empty();
    const auto is_wide = [&](int index) {
      return schedule_.tiles.contains(index) || schedule_.runs.contains(index);
    };
    double row_bytes = bytes / storage.levels[0].fanout;
    const bool is_foreseen =
        row->kind != Kind::Index
            ? is_listed(plan_, row)
            : (is_sparse || bytes >= kLargeOperandBytes) &&
                  jumps(plan_, nest_, nest_.loops.at(row->id),
                        !is_sparse && row_bytes >= kLinesOfLongRow * Buffer::kAlignment);
    if (own.empty() || std::ranges::any_of(own, is_wide) || !(is_foreseen || strides)) {
      return;
    }
    for (int level = 1; !is_sparse && level < storage.format.depth(); ++level) {
      const Expr& rest = plan::subscript_at(plan_, *access, level);
      if (rest->kind != Kind::Index) {
        return;
      }
      const auto tile = schedule_.tiles.find(rest->id);
      if (std::ranges::find(loops, rest->id) < std::ranges::find(loops, own.back())) {
        const int items =
            tile == schedule_.tiles.end() ? 1 : tile->second.lanes * tile->second.vectors;
        row_bytes = std::min(row_bytes, static_cast<double>(items * size_of(access->dtype)));
      }
    }
    const double lines = std::min(std::ceil(row_bytes / Buffer::kAlignment),
                                  is_sparse ? kMostLinesOfFiber : kMostLinesOfRow);
    double steps = std::min(kLinesAhead / lines, kMostRowsAhead);
    // An inner loop of few steps leaves the running ahead to the one around it.
    auto index = own.rbegin();
    for (; index + 1 != own.rend() && static_cast<double>(plan_.extents[*index]) < 4 * steps;
         ++index) {
      steps /= std::max(static_cast<double>(plan_.extents[*index]), 1.0);
    }
    found.push_back(
        {access, own.back(), *index, static_cast<int>(std::ceil(steps)), static_cast<int>(lines)});
  }

  const plan::Plan& plan_;
  const plan::Nest& nest_;
  const Schedule& schedule_;
};

/// The value that the index will have some steps on, or the last that it takes.
Value value_ahead(Emitter& emitter, const Prefetch& ahead, const Scope& scope) {
  if (plan::subscript_at(emitter.plan, *ahead.access, 0)->kind != Kind::Index ||
      emitter.nest.loops.at(ahead.index).moves.empty()) {
    return min(scope.at.at(ahead.index) + ahead.steps, emitter.extent(ahead.index) - 1);
  }
  const plan::Move& move = emitter.nest.loops.at(ahead.index).moves[0];
  const lang::Node& list = *emitter.nest.cursors[move.cursor].access;
  const Value last = emitter.integer({Argument::Kind::Positions, list.id, move.level}) - 1;
  return reader_of(emitter, list, emitter.plan.tensors[list.id], move.level, 0)
      .coordinate(min(scope.cursors[move.cursor].position + ahead.steps, last));
}

void prefetch_lines(const Value& first, int lines) {
  for (int line = 0; line < lines; ++line) {
    ir::prefetch(offset(first, line, Buffer::kAlignment));
  }
}

}  // namespace

std::vector<Prefetch> find_prefetches(const plan::Plan& plan, const plan::Nest& nest,
                                      const Schedule& schedule) {
  PrefetchFinder finder(plan, nest, schedule);
  if (!nest.is_in_tile) {
    finder.look_at(nest.body, nest.outer);
  }
  return std::move(finder.found);
}

void prefetch_dense_row(Emitter& emitter, const Prefetch& ahead, const Value& value,
                        const Scope& scope) {
  Scope future{scope.bound, scope.at, scope.cursors};
  future.bind(ahead.index, value);
  for (const int other : (ahead.access->free - future.bound).items()) {
    future.bind(other, 0);
  }
  prefetch_lines(address_of(emitter, ahead.access, future), ahead.lines);
}

void emit_prefetches(Emitter& emitter, int index, const Scope& scope) {
  for (const Prefetch& ahead : emitter.schedule.prefetches) {
    const lang::Node& access = *ahead.access;
    const Expr& row = plan::subscript_at(emitter.plan, access, 0);
    if (ahead.loop != index || !row->free.is_subset_of(scope.bound) ||
        !(emitter.reads_values || emitter.plan.types[access.id].sparse)) {
      continue;
    }
    const Value value = value_ahead(emitter, ahead, scope);
    if (!emitter.plan.types[access.id].sparse) {
      prefetch_dense_row(emitter, ahead, value, scope);
      continue;
    }
    Scope future{scope.bound, scope.at, scope.cursors};
    future.bind(ahead.index, value);
    const plan::Storage& storage = emitter.plan.tensors[access.id];
    const Value at = evaluate_scalar(emitter, row, future).parts[0].real;
    const Value rows = emitter.axis_size(access, storage.format.levels[0].mode);
    const levels::Reader level = reader_of(emitter, access, storage, 1, min(max(at, 0), rows));
    const Value first = level.bounds[level.parent];
    prefetch_lines(level.coordinates.address(first), (ahead.lines + 1) / 2);
    if (storage.format.depth() == 2 && emitter.reads_values) {
      prefetch_lines(offset(emitter.pointer({Argument::Kind::Values, access.id}), first,
                            size_of(access.dtype)),
                     ahead.lines);
    }
  }
}

}  // namespace fibril::cpu
