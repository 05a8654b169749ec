#include "cpu/nest/coiterate.hpp"

#include <algorithm>
#include <array>

#include "base/arithmetic.hpp"
#include "cpu/nest/access.hpp"
#include "cpu/nest/expression.hpp"
#include "cpu/nest/guard.hpp"
#include "cpu/nest/prefetch.hpp"
#include "cpu/nest/ranges.hpp"
#include "cpu/nest/vector_loop.hpp"
#include "levels/compressed.hpp"

namespace fibril::cpu {
namespace {

using plan::Seek;

Value floor_divide(const Value& value, std::int64_t divisor) {
  return divisor == 1 ? value : select(value < 0, value - (divisor - 1), value) / divisor;
}

/// A fiber that a loop walks along. With a unit slope, its coordinates are the index plus `shift`.
struct Walker {
  const plan::Move* move;
  levels::Reader level;
  Value shift;
  Value end;
  ir::Variable slot;

  [[nodiscard]] levels::Fiber rest() const { return {slot.get(), end}; }

  [[nodiscard]] Value coordinate_at(const Value& index) const {
    return floor_divide(index * move->slope.stride + shift, move->slope.divisor);
  }

  /// The least index whose coordinate is not below this one.
  [[nodiscard]] Value index_at(const Value& coordinate) const {
    return floor_divide(coordinate * move->slope.divisor - shift + (move->slope.stride - 1),
                        move->slope.stride);
  }
};

/// Starts on the part of a fiber that lies in the index's range.
Walker open_walker(Emitter& emitter, const plan::Move& move, int index, const levels::Fiber& range,
                   const Scope& outside) {
  const lang::Node& access = *emitter.nest.cursors[move.cursor].access;
  const int mode = emitter.plan.tensors[access.id].format.levels[move.level].mode;
  const CursorState& parent = outside.cursors[move.cursor];
  const levels::Reader level = next_level(emitter, outside, move.cursor);
  levels::Fiber fiber = level.fiber(parent.present & holds(move.gate, outside));
  if (parent.end) {
    fiber.end = level.bounds[*parent.end];
  }
  Walker walker{&move, level, 0};
  const bool is_cut = access.fits[mode] != lang::Fit::Exact || index == emitter.nest.split_index;
  const std::vector<lang::Limits>& limits = emitter.nest.loops.at(index).limits;
  if (is_cut || !limits.empty()) {
    Scope origin{outside.bound, outside.at, outside.cursors};
    origin.bind(index, 0);
    walker.shift =
        evaluate_scalar(emitter, plan::numerator_of(access.operands[mode]), origin).parts[0].real;
    if (is_cut ||
        std::ranges::any_of(limits, [](const lang::Limits& own) { return own.low != nullptr; })) {
      fiber.begin = search(level, fiber, walker.coordinate_at(range.begin));
    }
    if (is_cut ||
        std::ranges::any_of(limits, [](const lang::Limits& own) { return own.high != nullptr; })) {
      fiber.end = search(level, fiber, walker.coordinate_at(range.end - 1) + 1);
    }
  }
  walker.end = fiber.end;
  walker.slot = emitter.builder.variable(fiber.begin, "position");
  return walker;
}

class LoopEmitter {
 public:
  LoopEmitter(Emitter& emitter, int index, const Expr& body, const Scope& outside, Inside inside)
      : emitter_(emitter),
        builder_(emitter.builder),
        index_(index),
        name_(emitter.plan.indices[index].name),
        body_(body),
        condition_(emitter.condition_of(body)),
        outside_(outside),
        inside_(inside) {}

  void run() {
    const plan::Loop& loop = emitter_.nest.loops.at(index_);
    const levels::Fiber whole = range_of(emitter_, index_);
    const levels::Fiber range = limited(whole, loop.limits);
    for (const lang::Limits& limits : loop.limits) {
      if (limits.is_exact) {
        outside_.known[limits.test.comparison] = {{{DType::Bool, limits.test.holds}}};
      }
    }
    for (const plan::Move& move : loop.moves) {
      if (move.seek <= Seek::Gallop) {
        (move.seek == Seek::Drive ? drivers_ : followers_)
            .push_back(open_walker(emitter_, move, index_, range, outside_));
      }
    }
    const Value dense = loop.dense_gate ? holds(*loop.dense_gate, outside_) : false;
    std::vector<levels::Fiber> stretches;
    const auto add_stretch = [&](const levels::Fiber& own, const Value& gate) {
      if (!gate.is_false()) {
        stretches.push_back({own.begin, select(gate, own.end, own.begin)});
      }
    };
    add_stretch(range, dense);
    for (const plan::Span& span : loop.spans) {
      add_stretch(limited(range, span.limits), holds(span.gate, outside_));
    }
    if (emitter_.schedule.collapsed.contains(index_)) {
      emit_collapsed(drivers_.empty() ? range : drivers_[0].rest());
    } else if (loop.vectorized) {
      emit_vector_loop(emitter_, index_, range, outside_, [&](Scope& scope) { enter(scope); });
    } else if (!loop.has_unit_slopes()) {
      emit_leaps(range, dense);
    } else if (dense.is_true() && loop.limits.size() == 1 && loop.point() != nullptr) {
      const Value at = evaluate(emitter_, loop.point()->low, outside_).parts[0].real;
      builder_.when(convert(at - whole.begin, DType::UInt64) <
                        convert(whole.end - whole.begin, DType::UInt64),
                    [&] { visit_merged(at, peek_all(0), false); });
    } else if (emitter_.schedule.unrolled.contains(index_)) {
      for (std::int64_t at = 0; at < emitter_.plan.extents[index_]; ++at) {
        visit_merged(at, {}, false);
      }
    } else if (dense.is_true()) {
      builder_.for_range(
          range.begin, range.end, 1, [&](const Value& at) { visit_merged(at, peek_all(0), false); },
          name_);
    } else if (emitter_.schedule.compares_fibers.contains(index_)) {
      std::vector<Walker> all = drivers_;
      all.insert(all.end(), followers_.begin(), followers_.end());
      builder_.branch(
          have_same_coordinates(all), [&] { emit_in_step(all); }, [&] { emit_walk(stretches); });
    } else {
      emit_walk(stretches);
    }
  }

 private:
  void emit_walk(const std::vector<levels::Fiber>& stretches) {
    if (!stretches.empty() || drivers_.size() != 1) {
      emit_union(stretches);
    } else if (followers_.size() == 1 && is_required(followers_[0]) &&
               followers_[0].move->seek == Seek::Step) {
      const auto is_plain = [](const Walker& walker) {
        return walker.shift.is(0) && walker.level.type->is_list &&
               walker.level.coordinates.element == DType::Int32;
      };
      if (emitter_.plan.target.compares_blocks() && is_plain(drivers_[0]) &&
          is_plain(followers_[0])) {
        emit_block_pair(emitter_.plan.target.unit.bytes / static_cast<int>(sizeof(std::int32_t)));
      } else {
        emit_pair();
      }
    } else if (std::ranges::any_of(followers_,
                                   [&](const Walker& follower) { return is_required(follower); })) {
      emit_intersection();
    } else {
      emit_fiber();
    }
  }

  Value have_same_coordinates(std::span<const Walker> all) {
    const auto length_of = [](const Walker& walker) { return walker.end - walker.slot.get(); };
    const int lanes = emitter_.plan.target.unit.bytes / static_cast<int>(sizeof(std::int32_t));
    Value same = true;
    for (const Walker& walker : all) {
      prefetch(walker.level.coordinates.address(walker.slot.get() + levels::kEntriesAhead));
      same = same & equal(length_of(walker), length_of(all[0]));
    }
    const Value length = select(same, length_of(all[0]), 0);
    const auto agree_from = [&](const Value& first) {
      const ir::Type type{DType::Int32, lanes};
      const Value real = builder_.ramp(type) < convert(length - first, DType::Int32);
      const auto read = [&](const Walker& walker) {
        return load_input(walker.level.coordinates.address(walker.slot.get() + first), type, real);
      };
      Value differs = broadcast(Value(false), lanes);
      for (const Walker& walker : all.subspan(1)) {
        differs = differs | differ(read(walker), read(all[0]));
      }
      return equal(bitcast(differs, ir::kInt64), 0);
    };
    const ir::Variable agree = builder_.variable(same & agree_from(0));
    builder_.for_range(lanes, select(agree.get(), length, 0), lanes,
                       [&](const Value& first) { agree.set(agree.get() & agree_from(first)); });
    return agree.get();
  }

  void emit_in_step(std::span<const Walker> all) {
    builder_.for_range(
        0, all[0].end - all[0].slot.get(), 1,
        [&](const Value& step) {
          Scope scope = outside_;
          scope.bind(index_, all[0].level.coordinate(all[0].slot.get() + step));
          for (const Walker& walker : all) {
            place(scope, walker, walker.slot.get() + step, true);
          }
          enter(scope);
        },
        name_ + ", in step");
  }

  levels::Fiber limited(const levels::Fiber& range, std::span<const lang::Limits> limits) {
    const auto [narrowed, fault] = narrow(emitter_, range, limits, outside_);
    report_fault(emitter_, outside_, fault);
    return narrowed;
  }

  [[nodiscard]] bool is_required(const Walker& walker) const {
    return requires_cursor(condition_, walker.move->cursor);
  }

  void place(Scope& scope, const Walker& walker, const Value& slot, const Value& present) {
    advance(emitter_, scope, walker.move->cursor, walker.level.location(slot, present));
  }

  void enter(Scope& scope) {
    descend(emitter_, scope);
    emit_prefetches(emitter_, index_, scope);
    const auto run_body = [&](Scope& guarded) {
      with_tables(emitter_, index_, guarded, [&] {
        if (!body_->free.is_subset_of(guarded.bound)) {
          hoist(emitter_, body_, guarded);
        }
        inside_(guarded);
      });
    };
    if (emitter_.schedule.unguarded.contains(index_)) {
      run_body(scope);
    } else {
      emit_guard(emitter_, condition_, scope, run_body);
    }
  }

  void emit_collapsed(const levels::Fiber& positions) {
    Scope scope = outside_;
    scope.bind(index_, 0);
    advance(emitter_, scope, 0, {positions.begin, true});
    scope.cursors[0].end = positions.end;
    inside_(scope);
  }

  /// Brings a follower up to the coordinate, and returns the coordinate at which it then stands.
  Value follow(const Walker& follower, const Value& coordinate, Scope& scope) {
    const auto seek = follower.move->seek == Seek::Gallop ? levels::gallop_to : levels::step_to;
    const Value target = coordinate + follower.shift;
    const Value slot = seek(follower.level, follower.rest(), target);
    const Value reached = peek(follower.level, {slot, follower.end});
    const Value present = equal(reached, target);
    follower.slot.set(slot + convert(present, DType::Int64));
    place(scope, follower, slot, present);
    return reached;
  }

  void visit_entry(const Value& slot) {
    const Walker& driver = drivers_[0];
    Scope scope = outside_;
    scope.bind(index_, driver.level.coordinate(slot) - driver.shift);
    place(scope, driver, slot, true);
    for (const Walker& follower : followers_) {
      follow(follower, scope.at[index_], scope);
    }
    enter(scope);
  }

  void check_run(const Value& first, int width, const Value& count, bool reads_spare_lanes) {
    if (index_ == emitter_.schedule.checked_index) {
      builder_.return_if(
          levels::has_misplaced(drivers_[0].level, first, width, count, reads_spare_lanes),
          kNotCanonical);
    }
  }

  /// Spare lanes take the next fibers' coordinates, or any others that lie in the index's range.
  std::vector<Value> run_coordinates(const Value& first, int width, const Value& count) {
    const Walker& driver = drivers_[0];
    const auto read_whole = [&] { return driver.level.coordinates.read_each(first, width); };
    if (count.is(width)) {
      return read_whole();
    }
    const lang::Node& access = *emitter_.nest.cursors[driver.move->cursor].access;
    const int mode = emitter_.plan.tensors[access.id].format.levels[driver.move->level].mode;
    const Value positions =
        emitter_.integer({Argument::Kind::Positions, access.id, driver.move->level});
    std::vector<ir::Variable> lanes;
    while (std::ssize(lanes) < width) {
      lanes.push_back(builder_.variable(0));
    }
    const bool is_exact = access.fits[mode] == lang::Fit::Exact;
    builder_.rarely(
        is_exact ? first >= positions - width : true,
        [&] {
          check_run(first, width, count, false);
          for (int lane = 0; lane < width; ++lane) {
            lanes[lane].set(
                is_exact ? levels::read_if(driver.level.coordinates, first + lane, count > lane)
                         : driver.level.coordinate(first + min(count - 1, lane)));
          }
        },
        [&] {
          check_run(first, width, count, true);
          for (int lane = 0; const Value& coordinate : read_whole()) {
            lanes[lane++].set(coordinate);
          }
        });
    std::vector<Value> coordinates(width);
    std::ranges::transform(lanes, coordinates.begin(), &ir::Variable::get);
    return coordinates;
  }

  /// Neighbouring entries of the fiber, one per lane. At least `count` are left, which fits in
  /// int32.
  void visit_run(const Value& first, int width, const Value& count) {
    const Walker& driver = drivers_[0];
    Lanes lanes{.width = width, .run = driver.move->cursor};
    lanes.varying.insert(index_);
    const std::vector<Value> coordinates = run_coordinates(first, width, count);
    for (const Value& coordinate : coordinates) {
      lanes.listed[index_].push_back(coordinate - driver.shift);
    }
    if (!count.is(width)) {
      lanes.tail = builder_.ramp({DType::Int32, width}) < convert(count, DType::Int32);
    }
    Scope scope = outside_;
    scope.bind(index_, lanes.listed[index_][0]);
    scope.lanes = std::move(lanes);
    place(scope, driver, first, true);
    for (const plan::Move& move : emitter_.nest.loops.at(index_).moves) {
      if (move.seek == Seek::Table) {
        read_value_table(emitter_, move.cursor, coordinates, scope);
      }
    }
    enter(scope);
  }

  void emit_fiber() {
    const levels::Fiber fiber = drivers_[0].rest();
    if (const auto found = emitter_.schedule.runs.find(index_);
        found != emitter_.schedule.runs.end()) {
      const int width = found->second;
      if (std::ranges::count(emitter_.nest.outer, index_) == 0) {
        const bool is_narrow = drivers_[0].level.coordinates.element == DType::Int32;
        builder_.for_range(
            fiber.begin, fiber.end, width,
            [&](const Value& first) {
              visit_run(first, width,
                        is_narrow ? fiber.end - first : min(fiber.end - first, width + 1));
            },
            name_ + ", in masked runs");
        return;
      }
      const Value whole_end = fiber.end - ((fiber.end - fiber.begin) & (width - 1));
      builder_.for_range(
          fiber.begin, whole_end, width,
          [&](const Value& first) { visit_run(first, width, width); }, name_ + ", in runs");
      builder_.when(whole_end < fiber.end,
                    [&] { visit_run(whole_end, width, fiber.end - whole_end); });
      return;
    }
    if (index_ == emitter_.schedule.checked_index) {
      emit_checked_fiber(fiber);
      return;
    }
    builder_.for_range(
        fiber.begin, fiber.end, 1, [&](const Value& slot) { visit_entry(slot); }, name_);
  }

  void emit_checked_fiber(const levels::Fiber& fiber) {
    const levels::Reader& level = drivers_[0].level;
    const ir::Variable previous = builder_.variable(-1);
    const auto take = [&](const Value& slot) {
      const Value coordinate = level.coordinate(slot);
      builder_.return_if(coordinate <= previous.get(), kNotCanonical);
      builder_.return_if(coordinate >= level.extent, kNotCanonical);
      previous.set(coordinate);
      visit_entry(slot);
    };
    builder_.for_range(fiber.begin, fiber.end, 1, take, name_ + ", checked");
  }

  /// The intersection of two fibers, with each coordinate of one compared with a vector of the
  /// other's.
  void emit_block_pair(int lanes) {
    const Walker& driver = drivers_[0];
    const Walker& follower = followers_[0];
    builder_.for_range(
        driver.slot.get(), driver.end, 1,
        [&](const Value& slot) {
          Scope scope = outside_;
          scope.bind(index_, driver.level.coordinate(slot));
          place(scope, driver, slot, true);
          advance(emitter_, scope, follower.move->cursor,
                  locate_in_block(follower.level, follower.slot, follower.end, scope.at[index_],
                                  lanes));
          enter(scope);
        },
        name_ + ", an intersection by blocks");
  }

  /// The same without vectors. Whichever is behind steps, without a branch.
  void emit_pair() {
    const std::array walkers{&drivers_[0], &followers_[0]};
    builder_.loop(
        [&] {
          std::array<Value, 2> heads;
          for (std::size_t at = 0; at < 2; ++at) {
            builder_.break_if(walkers[at]->slot.get() >= walkers[at]->end);
            heads[at] = walkers[at]->level.coordinate(walkers[at]->slot.get()) - walkers[at]->shift;
          }
          Scope scope = outside_;
          scope.bind(index_, heads[0]);
          for (std::size_t at = 0; at < 2; ++at) {
            place(scope, *walkers[at], walkers[at]->slot.get(),
                  at == 0 ? true : equal(heads[0], heads[1]));
            walkers[at]->slot.add(heads[at] <= heads[1 - at]);
          }
          enter(scope);
        },
        name_ + ", an intersection");
  }

  /// Ends as soon as any needed fiber does. Where a follower gallops ahead, so does the driver.
  void emit_intersection() {
    const Walker& driver = drivers_[0];
    builder_.loop(
        [&] {
          const Value slot = driver.slot.get();
          builder_.break_if(slot >= driver.end);
          Scope scope = outside_;
          const Value coordinate = driver.level.coordinate(slot) - driver.shift;
          scope.bind(index_, coordinate);
          place(scope, driver, slot, true);
          driver.slot.add(1);
          for (const Walker& follower : followers_) {
            const Value reached = follow(follower, coordinate, scope);
            if (is_required(follower)) {
              builder_.break_if(equal(reached, kMaxInt64));
            }
            if (is_required(follower) && follower.move->seek == Seek::Gallop) {
              const Value target = reached - follower.shift + driver.shift;
              driver.slot.set(gallop_to(driver.level, driver.rest(), target));
            }
          }
          enter(scope);
        },
        name_ + ", an intersection");
  }

  /// Each driver's value of the index `ahead` entries on, or one above all if it ends before.
  [[nodiscard]] std::vector<Value> peek_all(int ahead) const {
    std::vector<Value> heads;
    for (const Walker& driver : drivers_) {
      const Value head = peek(driver.level, {driver.slot.get() + ahead, driver.end});
      heads.push_back(
          driver.shift.is(0) ? head : select(equal(head, kMaxInt64), head, head - driver.shift));
    }
    return heads;
  }

  /// There is no case for each set of fibers that meet: absent ones are read as their fill. So the
  /// code grows linearly with the operands, and has no branches to mispredict.
  void visit_merged(const Value& coordinate, const std::vector<Value>& heads, bool is_assured) {
    Scope scope = outside_;
    scope.bind(index_, coordinate);
    for (std::size_t at = 0; at < drivers_.size(); ++at) {
      const Value present = equal(heads[at], coordinate);
      place(scope, drivers_[at], drivers_[at].slot.get(), present);
      drivers_[at].slot.add(present);
    }
    for (const Walker& follower : followers_) {
      follow(follower, coordinate, scope);
    }
    if (is_assured) {
      scope.assured = condition_;
    }
    enter(scope);
  }

  /// The general union, for strided and divided subscripts: an entry may be met by no value of the
  /// index or by several, so each step leaps to the next value that may meet one.
  void emit_leaps(const levels::Fiber& range, const Value& dense) {
    const ir::Variable next = builder_.variable(range.begin);
    const auto seek = [&](const Walker& driver, const Value& index) {
      driver.slot.set(step_to(driver.level, driver.rest(), driver.coordinate_at(index)));
      return peek(driver.level, driver.rest());
    };
    builder_.loop(
        [&] {
          Value least = select(dense, next.get(), range.end);
          for (const Walker& driver : drivers_) {
            const Value head = seek(driver, next.get());
            least = min(least, select(equal(head, kMaxInt64), range.end,
                                      max(driver.index_at(head), next.get())));
          }
          builder_.break_if(least >= range.end);
          next.set(least + 1);
          Scope scope = outside_;
          scope.bind(index_, least);
          for (const Walker& driver : drivers_) {
            const Value present = equal(seek(driver, least), driver.coordinate_at(least));
            place(scope, driver, driver.slot.get(), present);
          }
          for (const Walker& follower : followers_) {
            follow(follower, least, scope);
          }
          enter(scope);
        },
        name_ + ", in leaps");
  }

  /// Whether every coordinate of every driver meets the condition.
  [[nodiscard]] bool is_plain_union() const {
    return std::ranges::all_of(drivers_, [&](const Walker& driver) {
      const plan::Condition present{plan::Condition::Form::Present, driver.move->cursor};
      return condition_.form == plan::Condition::Form::Any &&
             std::ranges::count(condition_.parts, present) > 0;
    });
  }

  /// Each fiber is read one entry ahead, which takes its loads out of the chain from step to step.
  void emit_union(const std::vector<levels::Fiber>& stretches) {
    std::vector<ir::Variable> next;
    next.reserve(stretches.size());
    for (const levels::Fiber& stretch : stretches) {
      next.push_back(builder_.variable(stretch.begin));
    }
    std::vector<ir::Variable> carried;
    for (const Value& head : peek_all(0)) {
      carried.push_back(builder_.variable(head, "head"));
    }
    builder_.loop(
        [&] {
          std::vector<Value> heads(carried.size());
          std::ranges::transform(carried, heads.begin(), &ir::Variable::get);
          std::vector<Value> candidates = heads;
          for (std::size_t at = 0; at < next.size(); ++at) {
            candidates.push_back(
                select(next[at].get() < stretches[at].end, next[at].get(), kMaxInt64));
          }
          Value least = candidates.empty() ? kMaxInt64 : candidates[0];
          for (std::size_t at = 1; at < candidates.size(); ++at) {
            least = min(least, candidates[at]);
          }
          builder_.break_if(equal(least, kMaxInt64));
          for (const ir::Variable& own : next) {
            own.add(equal(own.get(), least));
          }
          const std::vector<Value> following = peek_all(1);
          for (std::size_t at = 0; at < heads.size(); ++at) {
            carried[at].set(select(equal(heads[at], least), following[at], heads[at]));
          }
          visit_merged(least, heads, stretches.empty() && is_plain_union());
        },
        name_ + ", a union");
  }

  Emitter& emitter_;
  ir::Builder& builder_;
  int index_;
  const std::string& name_;
  const Expr& body_;
  plan::Condition condition_;
  Scope outside_;
  Inside inside_;
  std::vector<Walker> drivers_;
  std::vector<Walker> followers_;
};

void emit_nested(Emitter& emitter, std::span<const int> indices, const Expr& body, Scope& scope,
                 Inside inside) {
  if (indices.empty()) {
    inside(scope);
    return;
  }
  emit_loop(emitter, indices[0], body, scope,
            [&](Scope& inner) { emit_nested(emitter, indices.subspan(1), body, inner, inside); });
}

}  // namespace

void emit_loop(Emitter& emitter, int index, const Expr& body, const Scope& outside, Inside inside) {
  LoopEmitter(emitter, index, body, outside, inside).run();
}

void emit_loops(Emitter& emitter, std::span<const int> indices, const Expr& body,
                const Scope& outside, Inside inside) {
  Scope scope = outside;
  emit_guard(emitter, emitter.condition_of(body), scope, [&](Scope& guarded) {
    hoist(emitter, body, guarded);
    emit_nested(emitter, indices, body, guarded, inside);
  });
}

void emit_start(Emitter& emitter, Inside inside) {
  Scope scope{.cursors = std::vector<CursorState>(emitter.nest.cursors.size())};
  descend(emitter, scope);
  with_tables(emitter, -1, scope,
              [&] { emit_loops(emitter, {}, emitter.nest.body, scope, inside); });
}

Value bound_iterations(Emitter& emitter, int index, const Scope& outside) {
  const plan::Loop& loop = emitter.nest.loops.at(index);
  Scope scope = outside;
  const levels::Fiber range = narrow(emitter, range_of(emitter, index), loop.limits, scope).first;
  Value count =
      loop.dense_gate ? select(holds(*loop.dense_gate, scope), range.end - range.begin, 0) : 0;
  for (const plan::Span& span : loop.spans) {
    const levels::Fiber own = narrow(emitter, range, span.limits, scope).first;
    count = count + (own.end - own.begin);
  }
  for (const plan::Move& move : loop.moves) {
    if (move.seek == Seek::Drive) {
      const levels::Fiber fiber = open_walker(emitter, move, index, range, scope).rest();
      count = count + (fiber.end - fiber.begin) * move.slope.divisor;
    }
  }
  return count;
}

}  // namespace fibril::cpu
