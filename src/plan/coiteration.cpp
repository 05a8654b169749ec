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
  double joined = condition.form == Form::Any ? 0 : 1;  // a test narrows its loop instead
  for (const Condition& part : condition.parts) {
    const double own = chance(part, cursors);
    joined = condition.form == Form::All ? joined * own : joined + own - joined * own;
  }
  return joined;
}

/// Something that proposes coordinates: a cursor's fiber, or every coordinate within some limits.
struct Source {
  int cursor;  // -1 for every coordinate
  Condition gate;
  double share;  // of the extent
  std::vector<lang::Limits> limits;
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
    if (!limits_in(condition).empty()) {
      covers.push_back({{-1, {}, 1}});  // the loop's own limits may be narrower than any fiber
    }
    return covers.empty() ? std::vector<Cover>(1, cover_of(condition)) : covers;
  }

  Coiteration run(const Condition& condition, const Cover& cover) {
    Loop& loop = result_.loop;
    loop.limits = limits_in(condition);
    loop.runs = outside_.count;
    loop.iterations = loop.runs * draft_.extent(index_) * draft_.share_within(loop.limits, index_);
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

  /// Of the tests that `condition` needs, those that are known but for this index, solved for it.
  [[nodiscard]] std::vector<lang::Limits> limits_in(const Condition& condition) const {
    std::vector<lang::Limits> all;
    for (const Condition& part :
         condition.form == Form::All ? std::span(condition.parts) : std::span(&condition, 1)) {
      if (part.form == Form::Passes &&
          part.test.comparison->free.is_subset_of(result_.inside.bound) &&
          !part.test.comparison->free.contains(outside_.vector_index)) {
        if (std::optional<lang::Limits> limits = solve_for(part.test, index_, plan_.extents)) {
          all.push_back(std::move(*limits));
        }
      }
    }
    return all;
  }

  /// The cheapest sources whose coordinates include all at which `condition` can hold.
  [[nodiscard]] Cover cover_of(const Condition& condition) const {
    const std::vector<lang::Limits> limits = limits_in(condition);
    const double share = chance(condition, outside_.cursors) * draft_.share_within(limits, index_);
    Cover everything{{-1, condition, share, limits}};
    if (condition.form == Form::Passes) {
      return everything;
    }
    if (condition.form == Form::Present) {
      const CursorEstimate& at = outside_.cursors[condition.cursor];
      return can_iterate(condition.cursor)
                 ? Cover{{condition.cursor, {}, at.present * fiber_share(condition.cursor, at)}}
                 : everything;
    }
    if (condition.form == Form::All) {
      std::vector<Cover> covers = covers_by_part(condition);
      if (covers.empty() || !limits.empty()) {
        covers.push_back(everything);
      }
      return *std::ranges::min_element(covers, {}, total_share);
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
      const auto is_narrow = [](const Source& source) {
        return source.cursor >= 0 || !source.limits.empty();
      };
      if (part.form != Form::Passes && std::ranges::any_of(cover, is_narrow)) {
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
    for (const Source& source : cover) {
      if (source.cursor >= 0 && !has_move(source.cursor)) {
        loop.moves.push_back({source.cursor, outside_.cursors[source.cursor].depth, Seek::Drive,
                              source.gate, -1, slope(source.cursor)});
      }
    }
    Condition dense{Form::Any};
    for (const Source& source : cover) {
      if (!source.limits.empty() && loop.has_unit_slopes()) {
        loop.spans.push_back({source.gate, source.limits});
      } else if (source.cursor < 0) {
        dense.parts.push_back(source.gate);
      }
    }
    if (loop.moves.empty() && loop.spans.empty()) {
      loop.dense_gate = Condition{};  // the guard outside has checked all that a gate could
    } else {
      loop.iterations *= std::min(1.0, total_share(cover));
      if (!dense.parts.empty() || !loop.spans.empty()) {
        loop.dense_gate = std::move(dense);
      }
    }
    result_.cycles +=
        loop.limits.empty() ? 0 : loop.runs * costs_.search_start * std::ssize(loop.moves);
    auto drivers = static_cast<double>(loop.spans.size());  // weighted by what their entries cost
    for (const Move& move : loop.moves) {
      drivers += type_at(storage_of(move.cursor), move.level).entry_cost;
    }
    const bool merges = loop.moves.size() + loop.spans.size() + (loop.dense_gate ? 1 : 0) > 1 ||
                        !loop.has_unit_slopes();
    result_.inside.is_sparse = !loop.dense_gate || loop.point() != nullptr;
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
