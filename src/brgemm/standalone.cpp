#include "brgemm/standalone.hpp"

#include <bit>
#include <tuple>

#include "base/lru_cache.hpp"
#include "brgemm/tile.hpp"
#include "ir/number.hpp"
#include "ir/record.hpp"

namespace fibril::brgemm {
namespace {

using Arguments = fibril_brgemm_arguments;
using ir::Number;

/// Adding this and taking it away rounds a float32 under 2^22 to the nearest whole number.
constexpr float kRounder = 0x1.8p23F;

Method method_of(const Description& description, const VectorUnit& unit) {
  const DType a = from_c(description.a_type);
  const DType b = from_c(description.b_type);
  return choose_method(unit, a, b, require_sum_type(a, b));
}

class Standalone {
 public:
  Standalone(const Description& description, const VectorUnit& unit)
      : description_(description),
        method_(method_of(description, unit)),
        working_(epilogue_type(description)) {}

  ir::Function emit() {
    if (description_.m > 0 && description_.n > 0) {
      const Tiling tiling = tiling_for(description_.n);
      const std::int64_t whole = tiling.panels * tiling.width;
      builder_.for_range(
          0, whole, tiling.width,
          [&](const Value& column) { emit_panel(tiling, tiling.width, column); }, "panels");
      if (tiling.ragged > 0) {
        emit_ragged(tiling, whole);
      }
    }
    return builder_.finish();
  }

 private:
  [[nodiscard]] Tiling tiling_for(std::int64_t columns) const {
    return choose_tiling(method_, description_.m, columns, description_.transpose_b);
  }

  /// A narrower panel has room for more rows.
  void emit_ragged(const Tiling& wide, std::int64_t column) {
    const Tiling own = tiling_for(wide.ragged);
    emit_panel(own.all_panels() == 1 ? own : wide, wide.ragged, column);
  }

  void emit_panel(const Tiling& tiling, int columns, const Value& column) {
    const RowPanels& row_panels = tiling.row_panels;
    const auto emit_row_panels = [&](std::int64_t begin, std::int64_t end, int height) {
      builder_.for_range(
          begin, end, height,
          [&](const Value& row) { emit_tile({height, columns, tiling.lanes}, row, column); },
          "row panels");
    };
    emit_row_panels(0, row_panels.first_row(row_panels.tall), row_panels.height);
    emit_row_panels(row_panels.first_row(row_panels.tall), description_.m, row_panels.height - 1);
  }

  Value block_start(const Value& operand, const Value& offsets, std::int64_t stride, DType dtype,
                    const Value& number) const {
    switch (description_.batch) {
      case FIBRIL_BATCH_STRIDE: return offset(operand, number * stride, size_of(dtype));
      case FIBRIL_BATCH_OFFSET:
        return offset(operand, ir::Array{offsets, DType::Int64, true}[number], size_of(dtype));
      default: return load_input(offset(operand, number, sizeof(void*)), ir::kPointer);
    }
  }

  /// Lines `first` to `first + count` of a block, which are either its stored rows or its columns.
  static Block block_of(const Value& start, DType dtype, std::int64_t leading, bool lines_are_rows,
                        const Value& first, int count) {
    const std::size_t bytes = size_of(dtype);
    if (!lines_are_rows) {
      return {dtype, {offset(start, first, bytes)}, true, leading};
    }
    Block block{dtype};
    const Value corner = offset(start, first * leading, bytes);
    for (int line = 0; line < count; ++line) {
      block.lines.push_back(offset(corner, line * leading, bytes));
    }
    return block;
  }

  void emit_tile(const Tile& tile, const Value& row, const Value& column) {
    const Sums sums(builder_, method_, tile, method_.sum == DType::Float32);
    sums.add_batch(0, arguments_[&Arguments::count], description_.k, [&](const Value& number) {
      const Value a = block_start(arguments_[&Arguments::a], arguments_[&Arguments::a_offsets],
                                  description_.stride_a, method_.a, number);
      const Value b = block_start(arguments_[&Arguments::b], arguments_[&Arguments::b_offsets],
                                  description_.stride_b, method_.b, number);
      return Pair{
          block_of(a, method_.a, description_.lda, !description_.transpose_a, row, tile.rows),
          block_of(b, method_.b, description_.ldb, description_.transpose_b, column, tile.columns)};
    });
    sums.finish();
    const Value corner = row * description_.ldc + column;
    for (int line = 0; line < tile.rows; ++line) {
      for (int vector = 0; vector < tile.vectors(); ++vector) {
        const LineRange columns = sums.columns(vector);
        emit_epilogue(convert(sums.at(line, vector).get(), working_),
                      corner + (line * description_.ldc + columns.first), column + columns.first,
                      columns.mask);
      }
    }
  }

  Value factor(double Arguments::* given, double fixed) const {
    return convert(description_.factors_at_call ? arguments_[given] : Value(Scalar(fixed)),
                   working_);
  }

  Value activate(const Value& value) {
    constexpr std::array kOps{Op::Cast, Op::Max, Op::Exp, Op::Tanh, Op::Sigmoid, Op::Gelu};
    const std::array<Number, 2> operands{Number{working_, value},
                                         ir::constant_number(Scalar(0).cast(working_))};
    const Op op = kOps[description_.activation];
    return apply(builder_, op, working_, std::span(operands).first(op == Op::Max ? 2 : 1)).real;
  }

  void emit_epilogue(Value value, const Value& position, const Value& column, const Value& mask) {
    const DType c = from_c(description_.c_type);
    const int lanes = value.type.lanes;
    const auto read = [&](const Value& array, const Value& at, DType dtype,
                          const Value& wanted = true) {
      const Value real = mask.is_true() ? wanted : mask & wanted;
      return cast(ir::load_number(offset(array, at, size_of(dtype)), dtype, lanes, real, false),
                  working_)
          .real;
    };
    const Value alpha = factor(&Arguments::alpha, description_.alpha);
    const Value beta = factor(&Arguments::beta, description_.beta);
    value = alpha.is(1) ? value : value * alpha;
    if (!beta.is(0)) {
      value =
          multiply_add(read(arguments_[&Arguments::c], position, c, differ(beta, 0)), beta, value);
    }
    value = description_.has_scale ? value * read(arguments_[&Arguments::scale], column, working_)
                                   : value;
    value = description_.has_bias ? value + read(arguments_[&Arguments::bias], column, working_)
                                  : value;
    value = description_.has_residual ? value + read(arguments_[&Arguments::residual], position, c)
                                      : value;
    value = activate(value);
    if (is_integer(c) && is_float(working_)) {
      value = value + Value(Scalar(kRounder)) - Value(Scalar(kRounder));
    }
    store_number(offset(arguments_[&Arguments::c], position, size_of(c)),
                 cast(Number{working_, value}, c), mask);
  }

  const Description& description_;
  Method method_;
  DType working_;
  ir::Builder builder_{{ir::kPointer}};
  ir::Record<Arguments> arguments_{builder_.parameter(0)};
};

}  // namespace

ir::Function standalone_function(const Description& description, const VectorUnit& unit) {
  return Standalone(description, unit).emit();
}

Description describe(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype) {
  return {.size = sizeof(Description),
          .m = m,
          .n = n,
          .k = k,
          .a_type = to_c(dtype),
          .b_type = to_c(dtype),
          .c_type = to_c(sum_type(dtype, dtype).value_or(dtype)),
          .stride_a = FIBRIL_NEXT_BLOCK,
          .stride_b = FIBRIL_NEXT_BLOCK,
          .alpha = 1};
}

Kernel::Kernel(const Description& description) {
  constexpr std::size_t kCachedKernels = 256;
  using Factors = std::array<std::uint64_t, 2>;  // as bits, since NaN has no order
  static auto* cache =                           // may be used during exit
      new LruCache<const jit::Code, std::tuple<Description, Factors>>(kCachedKernels);
  const Description own = checked(description);
  Description rest = own;
  const auto factors =
      std::bit_cast<Factors>(std::array{std::exchange(rest.alpha, 0), std::exchange(rest.beta, 0)});
  code_ = cache->get(std::tuple(rest, factors),
                     [&] { return jit::compile(standalone_function(own, vector_unit())); });
}

}  // namespace fibril::brgemm
