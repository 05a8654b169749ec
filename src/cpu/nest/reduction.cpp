#include "cpu/nest/reduction.hpp"

#include <array>

#include "base/arithmetic.hpp"
#include "base/long_sums.hpp"
#include "cpu/nest/coiterate.hpp"
#include "cpu/nest/expression.hpp"
#include "cpu/nest/slices.hpp"
#include "ir/carry.hpp"

namespace fibril::cpu {
namespace {

class Reduction {
 public:
  Reduction(Emitter& emitter, const Expr& reduce, const Scope& scope)
      : emitter_(emitter),
        builder_(emitter.builder),
        reduce_(*reduce),
        body_(reduce->operands[0]),
        outside_(scope),
        visited_(builder_.variable(false, "visited")),
        count_(builder_.variable(0, "count")) {
    outside_.fault = builder_.variable(0, "fault");
    if (!scope.varies(reduce->free)) {
      outside_.lanes.reset();
    }
    open_totals();
  }

  Term run() {
    Term term;
    if (const std::optional<Slicing>& slicing = emitter_.schedule.slicing) {
      add_terms(!slicing->repacks && may_drift(), [&](Inside inside) {
        term.visited = emit_slice_steps(emitter_, *slicing, outside_, inside);
      });
    } else {
      const auto loops = [&](Inside inside) {
        emit_loops(emitter_, reduce_.indices, body_, outside_, inside);
      };
      builder_.rarely(is_long(), [&] { add_terms(true, loops); }, [&] { add_terms(false, loops); });
      term.visited = emitter_.sparsity.of(body_).support.is_sparse() ? visited_.get() : true;
    }
    term.fault = reduce_.can_fail && outside_.fault ? outside_.fault->get() : 0;
    term.parts = close_totals();
    return term;
  }

 private:
  /// Under an outer vector loop there is a total for each vector. Otherwise several totals break
  /// the chain of additions, and are combined at the end.
  void open_totals() {
    const Number identity = ir::constant_number(identity_of(reduce_.op, reduce_.dtype));
    int lanes = outside_.lanes ? outside_.lanes->width : 1;
    int totals = outside_.lanes ? outside_.lanes->vectors : 1;
    for (const int index : reduce_.indices) {
      if (const auto tile = emitter_.schedule.tiles.find(index);
          tile != emitter_.schedule.tiles.end()) {
        lanes = tile->second.lanes;
        totals = tile->second.accumulators;
      } else if (emitter_.schedule.runs.contains(index) && !emitter_.schedule.slicing) {
        lanes = emitter_.schedule.runs.at(index);
      }
    }
    totals = emitter_.schedule.slicing ? emitter_.schedule.slicing->totals : totals;
    for (int total = 0; total < totals; ++total) {
      totals_.emplace_back(builder_, broadcast(identity, lanes));
    }
  }

  [[nodiscard]] bool may_drift() const {
    double terms = plan::most_values(emitter_.plan, reduce_.indices);
    // Lanes and totals share the terms of one vector loop, whose last vectors go to the first.
    if (const auto tile = emitter_.schedule.tiles.find(reduce_.indices[0]);
        tile != emitter_.schedule.tiles.end() && reduce_.indices.size() == 1) {
      terms = terms / (tile->second.lanes * tile->second.accumulators) + tile->second.vectors;
    }
    return drifts(reduce_.op, reduce_.dtype) && terms > kTermsPerBlock;
  }

  /// Whether the terms may pass one block. Few fibers do, and an innermost loop has a copy for the
  /// others that counts nothing.
  Value is_long() {
    const int index = reduce_.indices[0];
    if (!may_drift() || reduce_.indices.size() > 1 || body_->reduces ||
        emitter_.nest.loops.at(index).dense_gate) {
      return may_drift();
    }
    return bound_iterations(emitter_, index, outside_) > kTermsPerBlock;
  }

  void add_terms(bool in_blocks, FunctionRef<void(Inside)> loops) {
    if (!in_blocks) {
      loops([&](Scope& scope) { add(scope); });
      return;
    }
    std::vector<ir::Variable> parts;
    for (const ir::NumberVariable& total : totals_) {
      std::ranges::copy(total.parts(), std::back_inserter(parts));
    }
    const ir::Carry carry(builder_, std::move(parts), kTermsPerBlock);
    loops([&](Scope& scope) {
      carry.make_room(ceil_divide(scope.lanes ? scope.lanes->vectors : 1, std::ssize(totals_)));
      add(scope);
    });
    carry.round_into_totals();
  }

  void add(Scope& scope) {
    const Addend addend(emitter_, reduce_.op, body_, scope);
    const Lanes lanes = scope.lanes.value_or(Lanes());
    // An outer loop's spare lanes are never stored. This loop's own must add nothing.
    const bool owns_lanes = !(lanes.varying & lang::IndexSet(reduce_.indices)).empty();
    for (int vector = 0; vector < lanes.vectors; ++vector) {
      const ir::NumberVariable& total = totals_[vector % totals_.size()];
      const Number old = total.get();
      total.set(select(owns_lanes ? lanes.mask(vector) : true, addend.added_to(old, vector), old));
    }
    if (emitter_.schedule.slicing) {
      rotate_totals(lanes.window ? lanes.tail : true);
    }
    report_fault(emitter_, scope, addend.fault());
    Value present = body_->reduces || !scope.assured ? presence(emitter_, body_, scope) : true;
    if (present.type.lanes > 1) {
      present = ir::reduce_lanes(builder_, Op::Or, {DType::Bool, present & lanes.tail}).real;
    }
    visited_.set(visited_.get() | present);
    count_.add(1);
  }

  /// Brings up the total that takes the next term of each row that has just had one.
  void rotate_totals(const Value& had_term) {
    const Number first = totals_[0].get();
    for (std::size_t at = 0; at < totals_.size(); ++at) {
      const Number next = at + 1 < totals_.size() ? totals_[at + 1].get() : first;
      totals_[at].set(select(had_term, next, totals_[at].get()));
    }
  }

  Number combine(Op op, const Number& a, const Number& b) {
    return ir::apply(builder_, op, a.dtype, std::array{a, b});
  }

  std::vector<Number> close_totals() {
    std::vector<Number> totals;
    totals.reserve(totals_.size());
    for (const ir::NumberVariable& total : totals_) {
      totals.push_back(total.get());
    }
    if (!outside_.lanes) {
      for (; totals.size() > 1; totals.pop_back()) {
        Number& partner = totals[(totals.size() - 2) / 2];
        partner = combine(reduce_.op, partner, totals.back());
      }
      totals[0] = ir::reduce_lanes(builder_, reduce_.op, totals[0]);
    }
    // The tree of `reduce_lanes`, whose pairs are the same however far the totals have rotated.
    for (; emitter_.schedule.slicing && totals.size() > 1; totals.resize(totals.size() / 2)) {
      for (std::size_t at = 0; at < totals.size() / 2; ++at) {
        totals[at] = combine(reduce_.op, totals[at], totals[at + totals.size() / 2]);
      }
    }
    if (!emitter_.sparsity.skips_fill(reduce_) && emitter_.sparsity.of(body_).support.is_sparse()) {
      const Value missing = emitter_.extent(reduce_.indices[0]) - count_.get();
      const Number fills = repeat_fill(missing);
      for (Number& total : totals) {
        total = select(missing > 0, combine(reduce_.op, total, fills), total);
      }
    }
    return totals;
  }

  /// What the `count` coordinates that the loop passed over would have added.
  Number repeat_fill(const Value& count) {
    const Number fill = emitter_.fill(emitter_.sparsity.of(body_).fill);
    const Number times{DType::Int64, count};
    if (reduce_.op == Op::Add) {
      return ir::map_parts(
          fill, [&](const Value& part) { return part * convert(count, part.type.element); });
    }
    if (reduce_.op == Op::Multiply) {
      const DType wide =
          is_integer(fill.dtype) ? DType::Int64 : promote(fill.dtype, DType::Float64);
      return cast(combine(Op::Power, cast(fill, wide), cast(times, wide)), fill.dtype);
    }
    return fill;
  }

  Emitter& emitter_;
  ir::Builder& builder_;
  const lang::Node& reduce_;
  const Expr& body_;
  Scope outside_;
  ir::Variable visited_;
  ir::Variable count_;
  std::vector<ir::NumberVariable> totals_;
};

}  // namespace

Term emit_reduction(Emitter& emitter, const Expr& reduce, const Scope& scope) {
  return Reduction(emitter, reduce, scope).run();
}

}  // namespace fibril::cpu
