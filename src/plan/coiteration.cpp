#include "plan/coiteration.hpp"

#include <algorithm>
#include <cmath>

namespace fibril::plan {
namespace {

using Form = Condition::Form;

/// Real patterns are correlated, so at least this share of a loop's coordinates is assumed to pass
/// its guard, however unlikely independent ones would be to meet.
constexpr double kLeastPassing = 0.1;

double chance(const Condition& condition, const std::vector<CursorEstimate>& cursors) {
  if (condition.form == Form::Present) {
    return cursors[condition.cursor].present;
  }
  double joined = condition.form == Form::All ? 1 : 0;
  for (const Condition& part : condition.parts) {
    const double own = chance(part, cursors);
    joined = condition.form == Form::All ? joined * own : joined + own - joined * own;
  }
  return joined;
}

/// Something that proposes coordinates: a cursor's fiber, or every coordinate.
struct Source {
  int cursor;  // -1 for every coordinate
  Condition gate;
  double share;  // of the extent
};

using Cover = std::vector<Source>;

double total_share(const Cover& cover) {
  double share = 0;
  for (const Source& source : cover) {
    share += source.share;
  }
  return share;
}

class Chooser {
 public:
  Chooser(const Draft& draft, const std::vector<Cursor>& cursors, const Frame& outside, int index)
      : draft_(draft),
        plan_(draft.plan),
        costs_(plan_.target.costs),
        cursors_(cursors),
        outside_(outside),
        index_(index) {
    result_.inside = outside;
    result_.inside.index = index;
    if (index >= 0) {
      result_.inside.bound.insert(index);
    }
  }

  /// The covers worth costing. Either fiber of an intersection may drive it.
  [[nodiscard]] std::vector<Cover> covers_of(const Condition& condition) const {
    std::vector<Cover> covers =
        condition.form == Form::All ? covers_by_part(condition) : std::vector<Cover>();
    return covers.empty() ? std::vector<Cover>(1, cover_of(condition)) : covers;
  }

  Coiteration run(const Condition& condition, const Cover& cover) {
    const double extent = draft_.extent(index_);
    Loop& loop = result_.loop;
    loop.runs = outside_.count;
    loop.iterations = loop.runs * extent * std::min(1.0, total_share(cover));
    add_drivers(cover);
    descend();
    apply_guard(condition);
    return std::move(result_);
  }

  Frame start() {
    descend();
    return std::move(result_.inside);
  }

 private:
  [[nodiscard]] const Storage& storage_of(int cursor) const {
    return plan_.tensors[cursors_[cursor].access->id];
  }

  /// Whether the cursor's next level is a fiber whose coordinates rise with the index.
  [[nodiscard]] bool can_iterate(int cursor) const {
    const int level = outside_.cursors[cursor].depth;
    const lang::Node& access = *cursors_[cursor].access;
    if (index_ < 0 || level == cursors_[cursor].depth ||
        !is_compressed(storage_of(cursor), level)) {
      return false;
    }
    const Expr& subscript = subscript_at(plan_, access, level);
    return subscript->free.is_subset_of(result_.inside.bound) && slope_of(subscript, index_) &&
           access.fits[storage_of(cursor).format.levels[level].mode] != lang::Fit::Lookup;
  }

  /// Of a cursor that can iterate.
  [[nodiscard]] Slope slope(int cursor) const {
    const Expr& subscript =
        subscript_at(plan_, *cursors_[cursor].access, outside_.cursors[cursor].depth);
    return slope_of(subscript, index_).value_or(Slope());
  }

  [[nodiscard]] double fiber_length(int cursor, const CursorEstimate& at) const {
    const Storage& storage = storage_of(cursor);
    const LevelStatistics& level = storage.levels[at.depth];
    return std::min(level.fanout * (at.by_other ? level.skew : 1),
                    storage.sizes[storage.format.levels[at.depth].mode]);
  }

  [[nodiscard]] double fiber_share(int cursor, const CursorEstimate& at) const {
    const Storage& storage = storage_of(cursor);
    return fiber_length(cursor, at) /
           std::max(1.0, storage.sizes[storage.format.levels[at.depth].mode]);
  }

  /// The cheapest sources whose coordinates include all at which `condition` can hold.
  [[nodiscard]] Cover cover_of(const Condition& condition) const {
    const Cover everything{{-1, condition, chance(condition, outside_.cursors)}};
    if (condition.form == Form::Present) {
      const CursorEstimate& at = outside_.cursors[condition.cursor];
      return can_iterate(condition.cursor)
                 ? Cover{{condition.cursor, {}, at.present * fiber_share(condition.cursor, at)}}
                 : everything;
    }
    if (condition.form == Form::All) {
      const std::vector<Cover> covers = covers_by_part(condition);
      return covers.empty() ? everything : *std::ranges::min_element(covers, {}, total_share);
    }
    Cover united;
    for (const Condition& part : condition.parts) {
      std::ranges::move(cover_of(part), std::back_inserter(united));
    }
    return united;
  }

  /// For each part of an intersection that has a fiber to iterate, its cover.
  [[nodiscard]] std::vector<Cover> covers_by_part(const Condition& all) const {
    std::vector<Cover> covers;
    for (const Condition& part : all.parts) {
      Cover cover = cover_of(part);
      if (std::ranges::any_of(cover, [](const Source& source) { return source.cursor >= 0; })) {
        gate_by_siblings(cover, all, part);
        covers.push_back(std::move(cover));
      }
    }
    return covers;
  }

  void gate_by_siblings(Cover& cover, const Condition& all, const Condition& chosen) const {
    for (Source& source : cover) {
      if (source.cursor >= 0 && !cursors_[source.cursor].is_plain_factor) {
        continue;
      }
      Condition gate{Form::All, -1, {source.gate}};
      for (const Condition& sibling : all.parts) {
        if (&sibling != &chosen) {
          gate.parts.push_back(sibling);
          source.share *= chance(sibling, outside_.cursors);
        }
      }
      source.gate = std::move(gate);
    }
  }

  [[nodiscard]] bool has_move(int cursor) const {
    return std::ranges::count(result_.loop.moves, cursor, &Move::cursor) > 0;
  }

  void add_drivers(const Cover& cover) {
    Loop& loop = result_.loop;
    Condition dense{Form::Any};
    for (const Source& source : cover) {
      if (source.cursor < 0) {
        dense.parts.push_back(source.gate);
      } else if (!has_move(source.cursor)) {
        loop.moves.push_back({source.cursor, outside_.cursors[source.cursor].depth, Seek::Drive,
                              source.gate, -1, slope(source.cursor)});
      }
    }
    if (loop.moves.empty()) {
      loop.dense_gate = Condition{};  // the guard outside has checked all that a gate could
      loop.iterations = loop.runs * draft_.extent(index_);
    } else if (!dense.parts.empty()) {
      loop.dense_gate = std::move(dense);
    }
    double drivers = 0;  // weighted by what their entries cost
    for (const Move& move : loop.moves) {
      drivers += type_at(storage_of(move.cursor), move.level).entry_cost;
    }
    const bool merges =
        loop.moves.size() + (loop.dense_gate ? 1 : 0) > 1 || !loop.has_unit_slopes();
    result_.inside.is_sparse = !loop.dense_gate;
    result_.cycles +=
        loop.runs * (drivers > 0 ? costs_.sparse_loop_start : costs_.dense_loop_start) +
        loop.iterations *
            (merges ? costs_.merge_step * drivers : costs_.iteration * std::max(drivers, 1.0));
  }

  /// Picks the cheapest way for a fiber that does not drive to find the loop's coordinates.
  void add_follower(int cursor, const CursorEstimate& at, bool is_first_level) {
    const Loop& loop = result_.loop;
    const Storage& storage = storage_of(cursor);
    const double length = fiber_length(cursor, at);
    const double size = storage.sizes[storage.format.levels[at.depth].mode];
    const double gap = length * loop.runs / std::max(loop.iterations, 1.0);
    Move move{cursor, at.depth, Seek::Search, {}, at.loop};
    double least = loop.iterations * (costs_.search_start + costs_.halving * std::log2(length + 1));
    const auto consider = [&](Seek seek, double cycles) {
      move.seek = cycles < least ? seek : move.seek;
      least = std::min(least, cycles);
    };
    if (is_first_level && can_iterate(cursor) && slope(cursor).is_unit()) {
      const bool by_blocks = plan_.target.compares_blocks() && loop.moves.size() == 1 &&
                             !loop.dense_gate && type_at(storage, at.depth).is_list &&
                             storage.coordinates[at.depth] == DType::Int32;
      consider(Seek::Step, loop.iterations * (by_blocks ? costs_.block_compare + gap
                                                        : costs_.follow_step * (1 + gap)));
      consider(Seek::Gallop, loop.iterations * (2 * costs_.search_start +
                                                2 * costs_.halving * std::log2(gap + 1)));
    }
    if (is_first_level && size <= static_cast<double>(plan_.target.longest_array)) {
      consider(Seek::Table,
               loop.iterations * costs_.table_lookup + size * costs_.table_slot +
                   at.fibers * (2 * costs_.sparse_loop_start + length * costs_.table_entry));
    }
    result_.loop.moves.push_back(move);
    result_.cycles += least;
  }

  /// Moves every cursor down through the levels whose subscripts are now known.
  void descend() {
    for (int cursor = 0; cursor < std::ssize(cursors_); ++cursor) {
      CursorEstimate& at = result_.inside.cursors[cursor];
      const bool drives = has_move(cursor);
      const int first = at.depth;
      for (; at.depth < cursors_[cursor].depth; ++at.depth) {
        if (!subscript_at(plan_, *cursors_[cursor].access, at.depth)
                 ->free.is_subset_of(result_.inside.bound)) {
          break;
        }
        if (is_compressed(storage_of(cursor), at.depth)) {
          if (index_ >= 0 && (!drives || at.depth > first)) {
            add_follower(cursor, at, at.depth == first);
          }
          at.present *= fiber_share(cursor, at);
        }
      }
      if (at.depth > first) {
        at.loop = index_;
        at.by_other = !drives && result_.inside.is_sparse;
      }
    }
  }

  void apply_guard(const Condition& condition) {
    Frame& inside = result_.inside;
    const double before = chance(condition, outside_.cursors);
    const double passing = before > 0 ? chance(condition, inside.cursors) / before : 0;
    const double visited = result_.loop.iterations;
    inside.count = std::max(std::min(outside_.count * draft_.extent(index_) * passing, visited),
                            kLeastPassing * visited);
    for (int cursor = 0; cursor < std::ssize(cursors_); ++cursor) {
      CursorEstimate& at = inside.cursors[cursor];
      if (requires_cursor(condition, cursor)) {
        at.present = 1;
      } else if (passing > 0 && mentions(condition, cursor)) {
        at.present = std::min(1.0, at.present / passing);
      }
      at.fibers = at.loop == index_ ? inside.count : at.fibers;
      // A fiber that is walked again for each entry of a sibling tends to be long when that one is.
      at.by_other |= inside.is_sparse && at.loop >= 0 && at.loop == outside_.index;
    }
  }

  const Draft& draft_;
  const Plan& plan_;
  const Costs& costs_;
  const std::vector<Cursor>& cursors_;
  const Frame& outside_;
  int index_;
  Coiteration result_;
};

}  // namespace

Coiteration choose_coiteration(const Draft& draft, const std::vector<Cursor>& cursors,
                               const Condition& condition, int index, const Frame& outside) {
  Coiteration best;
  for (const Cover& cover : Chooser(draft, cursors, outside, index).covers_of(condition)) {
    Coiteration own = Chooser(draft, cursors, outside, index).run(condition, cover);
    if (best.inside.index < 0 || own.cycles < best.cycles) {
      best = std::move(own);
    }
  }
  return best;
}

Frame outermost_frame(const Draft& draft, const std::vector<Cursor>& cursors) {
  const Frame nothing{.cursors = std::vector<CursorEstimate>(cursors.size())};
  return Chooser(draft, cursors, nothing, -1).start();
}

}  // namespace fibril::plan
