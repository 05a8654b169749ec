#include "cpu/nest/append.hpp"

#include <variant>

#include "cpu/nest/access.hpp"
#include "cpu/nest/coiterate.hpp"
#include "cpu/nest/expression.hpp"
#include "cpu/nest/store.hpp"
#include "cpu/nest/workspace.hpp"
#include "levels/compressed.hpp"
#include "levels/dense.hpp"

namespace fibril::cpu {
namespace {

using levels::Appender;

/// The passes share their loops. Without stores, all that computes values is dead code.
class AppendEmitter {
 public:
  AppendEmitter(Emitter& emitter, Pass pass)
      : emitter_(emitter),
        builder_(emitter.builder),
        nest_(emitter.nest),
        storage_(emitter.plan.tensors[nest_.tensor]),
        depth_(plan::sparse_depth(storage_.format)),
        pass_(pass) {
    for (int level = 0; level < depth_; ++level) {
      if (plan::is_compressed(storage_, level)) {
        appenders_.emplace(level, make_appender(level));
      }
    }
    open_workspace();
  }

  void run(Scope& start) {
    emit_fiber(0, 0, start);
    for (const auto& [level, appender] : appenders_) {
      store(emitter_.slot({Argument::Kind::Entries, 0, level}), appender.size());
    }
  }

 private:
  Appender make_appender(int level) {
    const DType dtype =
        storage_.coordinates[level];  // a fiber's length fits where its coordinates do
    const Value first = ir::load(emitter_.slot({Argument::Kind::Entries, 0, level}), ir::kInt64);
    return {{emitter_.pointer({Argument::Kind::ResultBounds, 0, level}), dtype},
            {emitter_.pointer({Argument::Kind::ResultCoordinates, 0, level}), dtype},
            builder_.variable(first, "entries"),
            pass_ == Pass::Fill};
  }

  void open_workspace() {
    if (nest_.workspace == plan::Workspace::None || pass_ == Pass::Bound) {
      return;
    }
    const Scalar identity = identity_of(nest_.scatter.value_or(Op::Add), nest_.total_type());
    if (nest_.workspace == plan::Workspace::Hash) {
      workspace_.emplace<HashedWorkspace>(emitter_, depth_ - nest_.direct_levels, identity);
    } else if (pass_ == Pass::Count) {
      workspace_.emplace<StampWorkspace>(emitter_, index_at(depth_ - 1));
    } else if (emitter_.schedule.flag_tiers == 0) {
      workspace_.emplace<ListedWorkspace>(emitter_, index_at(depth_ - 1), identity);
    } else {
      workspace_.emplace<DenseWorkspace>(emitter_, index_at(depth_ - 1), identity);
    }
  }

  [[nodiscard]] int index_at(int level) const {
    return nest_.indices[storage_.format.levels[level].mode];
  }

  /// Emits the fiber of `level` under position `parent`. Returns whether it got entries.
  Value emit_fiber(int level, const Value& parent, Scope& scope) {
    if (!appenders_.contains(level)) {
      emit_loop(emitter_, index_at(level), nest_.body, scope, [&](Scope& inner) {
        const int index = index_at(level);
        emit_fiber(level + 1,
                   levels::dense::locate(parent, emitter_.extent(index), inner.at.at(index)),
                   inner);
      });
      return true;
    }
    const Appender& appender = appenders_.at(level);
    const Value start = appender.size();
    if (level == nest_.direct_levels) {
      emit_scatter(scope);
    } else if (level + 1 == depth_ &&
               (pass_ == Pass::Bound || (pass_ == Pass::Count && keeps_all(level, scope)))) {
      appender.reserve(bound_iterations(emitter_, index_at(level), scope));
    } else {
      emit_loop(emitter_, index_at(level), nest_.body, scope,
                [&](Scope& inner) { emit_entry(level, inner); });
      stop_if_too_many(appender);
    }
    const Value length = appender.size() - start;
    // Under a compressed level, the place of an empty fiber goes to another, perhaps in the next
    // task.
    builder_.when(appenders_.contains(level - 1) ? length > 0 : level > 0,
                  [&] { appender.set_length(parent, length); });
    return length > 0;
  }

  void stop_if_too_many(const Appender& appender) {
    if (pass_ == Pass::Count) {
      builder_.return_if(appender.size() > emitter_.integer({Argument::Kind::MostEntries}),
                         kTooManyEntries);
    }
  }

  /// Whether the loop of the last level stores every coordinate of its one source.
  bool keeps_all(int level, const Scope& scope) {
    const plan::Loop& loop = nest_.loops.at(index_at(level));
    const plan::Condition condition = emitter_.condition_of(nest_.body);
    const auto is_met = [&](const lang::Test& test) {
      return std::ranges::any_of(
          loop.limits, [&](const lang::Limits& own) { return own.test == test && own.is_exact; });
    };
    bool keeps = !nest_.body->reduces && loop.has_unit_slopes() &&
                 std::ranges::all_of(tests_in(condition), is_met) &&
                 loop.moves.size() == (loop.dense_gate ? 0 : 1);
    for (int cursor = 0; keeps && cursor < std::ssize(scope.cursors); ++cursor) {
      const int steps = !loop.moves.empty() && loop.moves[0].cursor == cursor ? 1 : 0;
      keeps = !mentions(condition, cursor) ||
              (requires_cursor(condition, cursor) &&
               scope.cursors[cursor].depth + steps == nest_.cursors[cursor].depth);
    }
    return keeps;
  }

  /// Whether the condition can hold anywhere below, looking one level past dense ones.
  Value has_block(const Scope& scope) {
    Scope below = scope;
    std::vector<CursorState>& cursors = below.cursors;
    for (int cursor = 0; cursor < std::ssize(cursors); ++cursor) {
      const plan::Cursor& own = nest_.cursors[cursor];
      const plan::Storage& storage = emitter_.plan.tensors[own.access->id];
      const int level = cursors[cursor].depth;
      if (level > 0 && level < own.depth && plan::is_compressed(storage, level) &&
          !plan::is_compressed(storage, level - 1)) {
        const levels::Fiber fiber =
            next_level(emitter_, scope, cursor).fiber(cursors[cursor].present);
        cursors[cursor].present = fiber.begin < fiber.end;
      }
    }
    return holds(emitter_.condition_of(nest_.body), below);
  }

  void emit_entry(int level, Scope& scope) {
    const Appender& appender = appenders_.at(level);
    const Value position = appender.size();
    const Value coordinate = scope.at.at(index_at(level));
    if (level + 1 < depth_) {
      builder_.when(emit_fiber(level + 1, position, scope), [&] { appender.append(coordinate); });
      return;
    }
    const bool has_blocks = depth_ < storage_.format.depth();
    builder_.when(has_blocks ? has_block(scope) : has_entry(emitter_, scope), [&] {
      if (pass_ == Pass::Fill) {
        emit_loops(
            emitter_, std::span(nest_.outer).subspan(depth_), nest_.body, scope, [&](Scope& inner) {
              store_results(emitter_, inner, dense_position(emitter_, inner, depth_, position));
            });
      }
      appender.append(coordinate);
    });
  }

  /// The loops below the direct levels, which fill the workspace, and then its drain.
  void emit_scatter(Scope& scope) {
    const std::span<const int> loops = std::span(nest_.outer).subspan(nest_.direct_levels);
    if (pass_ == Pass::Bound) {
      emit_loops(emitter_, loops.first(loops.size() - 1), nest_.body, scope, [&](Scope& inner) {
        const Value count = bound_iterations(emitter_, loops.back(), inner);
        for (int level = nest_.direct_levels; level < depth_; ++level) {
          appenders_.at(level).reserve(count);
        }
      });
      return;
    }
    if (const auto* stamps = std::get_if<StampWorkspace>(&workspace_)) {
      stamps->start_fiber();
    }
    emit_loops(emitter_, loops, nest_.body, scope, [&](Scope& inner) {
      builder_.when(has_entry(emitter_, inner), [&] { collect(inner); });
    });
    const auto take = [&](const Drained& entry) { append_drained(entry); };
    if (const auto* dense = std::get_if<DenseWorkspace>(&workspace_)) {
      dense->drain(take);
    } else if (const auto* listed = std::get_if<ListedWorkspace>(&workspace_)) {
      appenders_.at(depth_ - 1).reserve(listed->drain(take));
    } else if (const auto* hashed = std::get_if<HashedWorkspace>(&workspace_)) {
      hashed->drain(take);
    }
    stop_if_too_many(appenders_.at(depth_ - 1));
  }

  void collect(Scope& scope) {
    std::vector<Value> coordinates;
    for (int level = nest_.direct_levels; level < depth_; ++level) {
      coordinates.push_back(scope.at.at(index_at(level)));
    }
    const auto touch = [&] {
      if (const auto* listed = std::get_if<ListedWorkspace>(&workspace_)) {
        return listed->touch(coordinates[0]);
      }
      const auto* dense = std::get_if<DenseWorkspace>(&workspace_);
      return dense != nullptr ? dense->touch(coordinates[0])
                              : std::get<HashedWorkspace>(workspace_).touch(coordinates);
    };
    if (const auto* stamps = std::get_if<StampWorkspace>(&workspace_)) {
      appenders_.at(depth_ - 1).reserve(stamps->touch(coordinates[0]));
    } else if (pass_ == Pass::Count) {
      touch();
    } else {
      accumulate_at(emitter_, scope, nest_.scatter.value_or(Op::Add), touch);
    }
  }

  void append_drained(const Drained& entry) {
    for (int level = nest_.direct_levels; level < depth_; ++level) {
      const int own = level - nest_.direct_levels;
      const Appender& appender = appenders_.at(level);
      if (level + 1 == depth_ && pass_ == Pass::Fill) {
        store_number(
            ir::offset(emitter_.pointer({Argument::Kind::ResultValues}),
                       appender.size() + entry.rank.value_or(0), size_of(nest_.body->dtype)),
            cast(entry.value, nest_.body->dtype));
      }
      if (entry.rank) {
        appender.coordinates.set(appender.size() + *entry.rank, entry.coordinates[own]);
        return;
      }
      builder_.when(level + 1 == depth_ ? true : entry.first_new <= own, [&] {
        appender.append(entry.coordinates[own]);
        if (own > 0) {
          appender.lengthen(appenders_.at(level - 1).size() - 1);
        }
      });
    }
  }

  Emitter& emitter_;
  ir::Builder& builder_;
  const plan::Nest& nest_;
  const plan::Storage& storage_;
  int depth_;  // of the last compressed level, plus one
  Pass pass_;
  std::map<int, Appender> appenders_;  // by compressed level
  std::variant<std::monostate, DenseWorkspace, ListedWorkspace, StampWorkspace, HashedWorkspace>
      workspace_;
};

}  // namespace

void emit_append(Emitter& emitter, Scope& start, Pass pass) {
  AppendEmitter(emitter, pass).run(start);
}

}  // namespace fibril::cpu
