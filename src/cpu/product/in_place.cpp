#include "cpu/product/in_place.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/arithmetic.hpp"
#include "brgemm/tile.hpp"
#include "cpu/nest/ahead.hpp"
#include "cpu/nest/store.hpp"
#include "cpu/nest/vector_loop.hpp"
#include "cpu/runtime/memory.hpp"

namespace fibril::cpu {
namespace {

/// The fewest sums that hide the latency of a multiplication.
constexpr int kLeastSums = 8;
/// A tile starts by fetching a line for so many of its steps, up to as many as can be under way.
constexpr std::int64_t kStepsPerLine = 4;
constexpr std::int64_t kMostLines = 16;

brgemm::Method method_of(const plan::Plan& plan, const plan::Product& product) {
  return {plan.target.unit, product.a->dtype, product.b->dtype, product.sum->dtype};
}

/// The columns of a register tile.
Tile columns_of(const plan::Plan& plan, const plan::Product& product) {
  const int column = product.columns[0];
  Tile tile{method_of(plan, product).lanes(), plan.target.unit.registers / 8};
  if (plan.indices[column].exact) {
    while (tile.lanes > 4 && tile.lanes / 2 >= plan.extents[column]) {
      tile.lanes /= 2;
    }
    const std::int64_t vectors = ceil_divide(plan.extents[column], tile.lanes);
    tile.extent = plan.extents[column];
    tile.vectors = static_cast<int>(ceil_divide(vectors, ceil_divide(vectors, tile.vectors)));
  }
  return tile;
}

class InPlaceEmitter {
 public:
  explicit InPlaceEmitter(Emitter& emitter)
      : emitter_(emitter), builder_(emitter.builder), product_(*emitter.nest.product) {}

  void emit_batch(std::span<const int> indices, const Scope& outside) {
    if (indices.empty()) {
      const int column = product_.columns[0];
      emit_vector_loop(emitter_, column, {0, emitter_.extent(column)}, outside,
                       [&](const Scope& scope) { emit_rows(scope); });
      return;
    }
    builder_.for_range(0, extent_of(indices[0]), 1, [&](const Value& at) {
      Scope scope = outside;
      scope.bind(indices[0], at);
      emit_batch(indices.subspan(1), scope);
    });
  }

 private:
  [[nodiscard]] Value extent_of(int index) const {
    return emitter_.plan.indices[index].exact ? Value(emitter_.plan.extents[index])
                                              : emitter_.extent(index);
  }

  /// Items from one value of `index` to the next.
  [[nodiscard]] Value stride_of(const lang::Node& access, int index) const {
    Value stride = 0;
    for (int mode = 0; mode < std::ssize(access.operands); ++mode) {
      if (access.operands[mode]->id == index) {
        stride = stride + (mode == emitter_.plan.tensors[access.id].unit_mode
                               ? 1
                               : emitter_.integer({Argument::Kind::Stride, access.id, mode}));
      }
    }
    return stride;
  }

  /// Of the item at the scope's indices, with 0 for any other.
  [[nodiscard]] Value address_in(const lang::Node& access, const Scope& scope) const {
    Value position = 0;
    for (const int index : (access.free & scope.bound).items()) {
      position = position + scope.at.at(index) * stride_of(access, index);
    }
    return offset(emitter_.pointer({Argument::Kind::Values, access.id}), position,
                  size_of(access.dtype));
  }

  /// In the last tiles, the last row stands in for any past it.
  void emit_rows(const Scope& scope) {
    const int vectors = scope.lanes.value_or(Lanes()).vectors;
    const int height = most_rows(method_of(emitter_.plan, product_), vectors);
    const Value rows = product_.rows.empty() ? 1 : extent_of(product_.rows[0]);
    const Value whole = rows - rows % height;
    builder_.for_range(
        0, whole, height, [&](const Value& row) { emit_tile(scope, row, height, std::nullopt); },
        "rows");
    const auto rest = static_cast<int>(rows.is_constant() ? (rows - whole).constant.as_integer()
                                                          : ceil_divide(kLeastSums, vectors));
    if (rest > 0) {
      builder_.for_range(
          whole, rows, rest, [&](const Value& row) { emit_tile(scope, row, rest, rows - 1); },
          "the last rows");
    }
  }

  void emit_tile(const Scope& outside, const Value& first, int height,
                 const std::optional<Value>& last) {
    const Lanes lanes = outside.lanes.value_or(Lanes());
    const int depth = product_.sum->indices[0];
    const Value row_stride = product_.rows.empty() ? 0 : stride_of(*product_.a, product_.rows[0]);
    const Value corner =
        offset(address_in(*product_.a, outside), first * row_stride, size_of(product_.a->dtype));
    brgemm::Block a{.dtype = product_.a->dtype, .stride = stride_of(*product_.a, depth)};
    std::vector<Scope> scopes(height, outside);
    for (int row = 0; row < height; ++row) {
      const Value down = last ? min(*last - first, row) : row;
      a.lines.push_back(offset(corner, down * row_stride, size_of(a.dtype)));
      for (const int index : product_.rows) {
        scopes[row].bind(index, first + down);
      }
    }
    const brgemm::Block b{
        product_.b->dtype, {address_in(*product_.b, outside)}, true, stride_of(*product_.b, depth)};
    brgemm::Sums sums(builder_, method_of(emitter_.plan, product_),
                      {height, lanes.vectors * lanes.width, lanes.width});
    fetch_ahead(emitter_, static_cast<int>(
                              std::min(emitter_.plan.extents[depth] / kStepsPerLine, kMostLines)));
    sums.mask_tail(lanes.tail);
    sums.add_batch(0, 1, extent_of(depth), [&](const Value&) { return brgemm::Pair{a, b}; });
    for (int row = 0; row < height; ++row) {
      Term& total = scopes[row].known[product_.sum.get()];
      for (int vector = 0; vector < lanes.vectors; ++vector) {
        total.parts.push_back({product_.sum->dtype, sums.at(row, vector).get()});
      }
      store_results(emitter_, scopes[row], dense_position(emitter_, scopes[row], 0, 0));
    }
  }

  Emitter& emitter_;
  ir::Builder& builder_;
  const plan::Product& product_;
};

Kernel lower_in_place(const plan::Plan& plan, const plan::Nest& nest,
                      const plan::Product& product) {
  const Schedule schedule{.tiles = {{product.columns[0], columns_of(plan, product)}}};
  Emitter emitter(plan, nest, schedule);
  InPlaceEmitter(emitter).emit_batch(product.batch, {});
  return emitter.finish();
}

}  // namespace

void InPlaceRunner::run(Call& call, Outs outs, Results results) const {
  const Tensor& result = results[0].emplace(dense_result(plan_, nest_.tensor, call, outs[0]));
  run_alone(kernel_.get([&] { return lower_in_place(plan_, nest_, product_); }, compile_seconds_),
            call, result.values().data());
}

std::string InPlaceRunner::explain(Call& /*call*/, Stage stage) const {
  const Tile tile = columns_of(plan_, product_);
  return stage == Stage::Plan
             ? fmt::format("  on this processor: tiles of {} x {}\n",
                           most_rows(method_of(plan_, product_), tile.vectors),
                           tile.vectors * tile.lanes)
             : explain_code(lower_in_place(plan_, nest_, product_).function, stage);
}

}  // namespace fibril::cpu
