#include "cpu/nest/mirrors.hpp"

#include <array>
#include <bit>

#include "cpu/nest/expression.hpp"
#include "cpu/nest/ranges.hpp"
#include "cpu/nest/slices.hpp"
#include "tensor/mirror.hpp"

namespace fibril::cpu {
namespace {

/// One panel's reductions. A row's total starts from what the rows above it have left in scratch
/// memory.
class PanelSums {
 public:
  PanelSums(Emitter& emitter, const Slicing& slicing, const Scope& outside, const Value& first)
      : emitter_(emitter),
        slicing_(slicing),
        sum_(*slicing.sum),
        outside_(outside),
        first_(first),
        identity_(identity_of(sum_.op, sum_.dtype)),
        left_(emitter.scratch({{Argument::Kind::Size, slicing.tensor, 0},
                               std::countr_zero(unsigned{kFewestPanels}),
                               identity_})),
        totals_{{{emitter.builder, ir::constant_number(identity_)},
                 {emitter.builder, ir::constant_number(identity_)}}} {}

  /// The scope of `row`, in which the reduction is known.
  Scope reduce_row(const Value& row, const Value& has_entries, FunctionRef<void()> run_entries) {
    row_ = row;
    totals_[0].set(left_for(row));
    totals_[1].set(ir::constant_number(identity_));
    store_number(place_of(row), totals_[1].get());
    run_entries();
    Scope scope = outside_;
    scope.bind(emitter_.nest.outer[0], row);
    scope.cursors[0] = {1, row};
    const std::array halves{totals_[0].get(), totals_[1].get()};
    scope.known[&sum_] = {
        {ir::apply(emitter_.builder, sum_.op, sum_.dtype, halves)}, 0, has_entries};
    return scope;
  }

  void take(const Value& position, const Value& column, bool has_image) {
    const Number total = with_term(totals_[0].get(), position, row_, column);
    totals_[0].set(totals_[1].get());  // two totals take turns, which halves their chains
    totals_[1].set(total);
    if (has_image) {
      store_number(place_of(column), with_term(left_for(column), position, column, row_));
    }
  }

 private:
  [[nodiscard]] Value place_of(const Value& row) const {
    return offset(left_, row - first_, size_of(sum_.dtype));
  }

  [[nodiscard]] Number left_for(const Value& row) const {
    return ir::load_number(place_of(row), sum_.dtype, 1, true, false);
  }

  Number with_term(const Number& total, const Value& position, const Value& i, const Value& j) {
    Scope scope = outside_;
    scope.bind(emitter_.nest.outer[0], i);
    scope.bind(slicing_.column_index, j);
    scope.cursors[0] = {2, position};
    read_entry(emitter_, slicing_, position, 1, true, scope);
    return Addend(emitter_, sum_.op, sum_.operands[0], scope).added_to(total, 0);
  }

  Emitter& emitter_;
  const Slicing& slicing_;
  const lang::Node& sum_;
  const Scope& outside_;
  Value first_;
  Value row_;
  Scalar identity_;
  Value left_;
  std::array<ir::NumberVariable, 2> totals_;
};

}  // namespace

void emit_mirrored_rows(Emitter& emitter, const Slicing& slicing, const Scope& outside,
                        Inside inside) {
  const levels::Fiber range = range_of(emitter, emitter.nest.outer[0]);
  const auto run_panel = [&](const Value& first) {
    PanelSums sums(emitter, slicing, outside, first);
    const auto run_row = [&](const Value& row, const Value& has_entries,
                             FunctionRef<void()> run_entries) {
      Scope scope = sums.reduce_row(row, has_entries, run_entries);
      inside(scope);
    };
    const auto take = [&](const Value& position, const Value& column, bool has_image) {
      sums.take(position, column, has_image);
    };
    const levels::Reader entries = sliced_level(emitter, slicing, 1, first);
    entries.type->run_mirrored(entries, {slicing.lanes, run_row, take});
  };
  emitter.builder.for_range(range.begin, range.end, slicing.lanes, run_panel, "panels of rows");
}

}  // namespace fibril::cpu
