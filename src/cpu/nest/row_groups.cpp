#include "cpu/nest/row_groups.hpp"

#include "base/long_sums.hpp"
#include "cpu/nest/expression.hpp"
#include "cpu/nest/prefetch.hpp"
#include "cpu/nest/ranges.hpp"
#include "cpu/nest/slices.hpp"
#include "cpu/nest/vector_loop.hpp"
#include "ir/carry.hpp"

namespace fibril::cpu {
namespace {

/// The sums of one slice's rows, for one tile of vectors.
class GroupSums {
 public:
  GroupSums(Emitter& emitter, const Slicing& slicing, const Scope& tile, const levels::Reader& rows,
            const Value& first)
      : emitter_(emitter),
        slicing_(slicing),
        sum_(*slicing.sum),
        vectors_(tile.lanes.value().vectors) {
    const Number identity =
        broadcast(ir::constant_number(identity_of(sum_.op, sum_.dtype)), tile.lanes.value().width);
    for (int row = 0; row < slicing.lanes; ++row) {
      Scope& scope = scopes_.emplace_back(tile);
      scope.bind(emitter.nest.outer[0], rows.coordinates[first + row]);
      scope.cursors[0] = {1, first + row};
      lengths_.push_back(rows.bounds[first + row]);
      for (int vector = 0; vector < vectors_; ++vector) {
        totals_.push_back(emitter.builder.variable(identity.real));
      }
    }
  }

  void add_entries(const levels::Reader& entries) {
    std::optional<ir::Carry> carry;
    if (drifts(sum_.op, sum_.dtype)) {
      carry.emplace(emitter_.builder, totals_, kTermsPerBlock);
    }
    const auto start_step = [&](const Value& position) {
      if (carry) {
        carry->make_room(1);
      }
      if (slicing_.prefetches) {
        prefetch(address_of_entry(emitter_, slicing_, position + levels::kEntriesAhead));
      }
      for (const Prefetch& ahead : emitter_.schedule.prefetches) {
        if (slicing_.lanes == 1 && ahead.index == slicing_.column_index) {
          const Value last = emitter_.integer({Argument::Kind::Positions, slicing_.tensor, 1}) - 1;
          prefetch_dense_row(emitter_, ahead,
                             entries.coordinates[min(position + ahead.steps, last)], scopes_[0]);
        }
      }
    };
    entries.type->run_rows(
        entries, {lengths_, start_step, [&](int row, const Value& position, const Value& column) {
                    add(row, position, column);
                  }});
    if (carry) {
      carry->round_into_totals();
    }
  }

  void finish(Inside inside) {
    for (int row = 0; row < slicing_.lanes; ++row) {
      Term& term = scopes_[row].known[&sum_] = {{}, 0, lengths_[row] > 0};
      for (int vector = 0; vector < vectors_; ++vector) {
        term.parts.push_back({sum_.dtype, totals_[row * vectors_ + vector].get()});
      }
      inside(scopes_[row]);
    }
  }

 private:
  void add(int row, const Value& position, const Value& column) {
    Scope scope = scopes_[row];
    scope.bind(slicing_.column_index, column);
    scope.cursors[0] = {2, position};
    read_entry(emitter_, slicing_, position, 1, true, scope);
    const Addend addend(emitter_, sum_.op, sum_.operands[0], scope);
    for (int vector = 0; vector < vectors_; ++vector) {
      const ir::Variable& total = totals_[row * vectors_ + vector];
      total.set(addend.added_to({sum_.dtype, total.get()}, vector).real);
    }
  }

  Emitter& emitter_;
  const Slicing& slicing_;
  const lang::Node& sum_;
  int vectors_;
  std::vector<Scope> scopes_;  // by row
  std::vector<Value> lengths_;
  std::vector<ir::Variable> totals_;
};

}  // namespace

void emit_row_groups(Emitter& emitter, const Slicing& slicing, const Scope& outside,
                     Inside inside) {
  const levels::Reader rows = sliced_level(emitter, slicing, 0);
  const levels::Fiber range = range_of(emitter, emitter.nest.outer[0]);
  const int across = emitter.nest.outer[1];
  emitter.builder.for_range(
      range.begin, range.end, slicing.lanes,
      [&](const Value& first) {
        emit_vector_loop(emitter, across, range_of(emitter, across), outside, [&](Scope& tile) {
          GroupSums sums(emitter, slicing, tile, rows, first);
          sums.add_entries(sliced_level(emitter, slicing, 1, first));
          sums.finish(inside);
        });
      },
      "groups of rows");
}

}  // namespace fibril::cpu
