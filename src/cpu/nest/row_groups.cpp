#include "cpu/nest/row_groups.hpp"

#include "base/long_sums.hpp"
#include "cpu/nest/access.hpp"
#include "cpu/nest/expression.hpp"
#include "cpu/nest/ranges.hpp"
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
        access_(*emitter.nest.cursors[0].access),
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
        prefetch(address_of_value(position + levels::kEntriesAhead));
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
  [[nodiscard]] Value address_of_value(const Value& position) const {
    return offset(emitter_.pointer({Argument::Kind::Values, access_.id}), position,
                  size_of(slicing_.values));
  }

  void add(int row, const Value& position, const Value& column) {
    Scope scope = scopes_[row];
    scope.bind(slicing_.column_index, column);
    scope.cursors[0] = {2, position};
    const Term stored{
        {cast(ir::load_number(address_of_value(position), slicing_.values, 1, true, true),
              access_.dtype)}};
    visit(sum_.operands[0], [&](const Expr& node) {
      if (node->kind == lang::Kind::Access && node->id == access_.id) {
        scope.known[node.get()] = stored;
      }
    });
    const Addend addend(emitter_, sum_.op, sum_.operands[0], scope);
    for (int vector = 0; vector < vectors_; ++vector) {
      const ir::Variable& total = totals_[row * vectors_ + vector];
      total.set(addend.added_to({sum_.dtype, total.get()}, vector).real);
    }
  }

  Emitter& emitter_;
  const Slicing& slicing_;
  const lang::Node& sum_;
  const lang::Node& access_;
  int vectors_;
  std::vector<Scope> scopes_;  // by row
  std::vector<Value> lengths_;
  std::vector<ir::Variable> totals_;
};

}  // namespace

void emit_row_groups(Emitter& emitter, const Slicing& slicing, const Scope& outside,
                     Inside inside) {
  const lang::Node& access = *emitter.nest.cursors[0].access;
  const levels::Reader rows = reader_of(emitter, access, slicing.storage, 0, 0);
  const levels::Fiber range = range_of(emitter, emitter.nest.outer[0]);
  const int across = emitter.nest.outer[1];
  emitter.builder.for_range(
      range.begin, range.end, slicing.lanes,
      [&](const Value& first) {
        emit_vector_loop(emitter, across, range_of(emitter, across), outside, [&](Scope& tile) {
          GroupSums sums(emitter, slicing, tile, rows, first);
          sums.add_entries(reader_of(emitter, access, slicing.storage, 1, first));
          sums.finish(inside);
        });
      },
      "groups of rows");
}

}  // namespace fibril::cpu
