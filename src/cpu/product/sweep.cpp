#include "cpu/product/sweep.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/long_sums.hpp"
#include "brgemm/tile.hpp"
#include "cpu/nest/access.hpp"
#include "cpu/nest/expression.hpp"
#include "ir/record.hpp"

namespace fibril::cpu {
namespace {

using brgemm::Block;
using brgemm::Sums;

constexpr int kLineBytes = 64;
/// The totals of this many sweeps add 3e-5 to a block's error, and so stay within 1e-4.
constexpr std::int64_t kSweepsInFloat32 = 512;

/// The formula with a literal in place of its sum.
Expr epilogue_of(const plan::Nest& nest) {
  const Expr& sum = nest.product->sum;
  return replace(nest.body, sum, lang::make_literal(Scalar(0).cast(sum->dtype)));
}

struct Table {
  ir::Array items;
  Value count;

  [[nodiscard]] Value at(int field, const Value& line) const { return items[count * field + line]; }
};

/// Where a tile is.
struct Place {
  Value begin;  ///< of its batch
  Value end;
  Value row_panel;
  Value row;
  Value panel;
};

/// What the rows of a tile share, read once before its stores.
struct TileColumns {
  Value first;
  Value result;
  std::vector<Scope> vectors;  ///< each with the coordinates of its first lane
};

class SweepEmitter {
 public:
  SweepEmitter(Emitter& emitter, const SweepForm& form)
      : emitter_(emitter),
        builder_(emitter.builder),
        nest_(emitter.nest),
        product_(*emitter.nest.product),
        form_(form),
        sweep_(builder_.parameter(1)),
        partials_(builder_.variable(0)),
        rows_{{sweep_[&Sweep::rows], DType::Int64, true}, sweep_[&Sweep::row_count]},
        columns_{{sweep_[&Sweep::columns], DType::Int64, true}, sweep_[&Sweep::column_count]},
        batch_{{sweep_[&Sweep::batch], DType::Int64, true}, sweep_[&Sweep::batch_count]} {}

  void run() { form_.has_windows ? emit_windows() : emit_fibers(); }

 private:
  void emit_windows() {
    const brgemm::RowPanels& row_panels = form_.tiling.row_panels;
    builder_.for_range(
        0, sweep_[&Sweep::window_count], 1,
        [&](const Value& row_panel) {
          const ir::Record<Window> window(sweep_[&Sweep::windows], row_panel);
          const Place place{window[&Window::begin], window[&Window::end], row_panel,
                            window[&Window::row]};
          builder_.branch(
              row_panels.tall < row_panels.count ? equal(window[&Window::height], row_panels.height)
                                                 : true,
              [&] { emit_row_panel(place, row_panels.height); },
              [&] { emit_row_panel(place, row_panels.height - 1); });
        },
        "windows");
  }

  void emit_fibers() {
    const brgemm::RowPanels& row_panels = form_.tiling.row_panels;
    const ir::Array bounds{sweep_[&Sweep::bounds], form_.bounds, true};
    const ir::Variable row = builder_.variable(0, "row");
    const Value tall = sweep_[&Sweep::tall_row_panels];
    builder_.for_range(
        0, sweep_[&Sweep::fibers], 1,
        [&](const Value& fiber) {
          const auto emit_row_panels = [&](const Value& begin, const Value& end, int height) {
            builder_.for_range(
                begin, end, 1,
                [&](const Value& row_panel) {
                  emit_row_panel({bounds[fiber], bounds[fiber + 1], row_panel, row.get()}, height);
                  row.add(height);
                },
                "row panels");
          };
          emit_row_panels(0, tall, row_panels.height);
          if (row_panels.tall < row_panels.count) {
            emit_row_panels(tall, tall + sweep_[&Sweep::short_row_panels], row_panels.height - 1);
          }
        },
        "fibers");
  }

  void emit_row_panel(Place place, int height) {
    const brgemm::Tiling& tiling = form_.tiling;
    const auto emit_panels = [&](const Value& begin, const Value& end, int columns) {
      builder_.for_range(
          begin, end, 1,
          [&](const Value& panel) {
            place.panel = panel;
            emit_tile({height, columns, tiling.lanes}, place);
          },
          "panels");
    };
    if (tiling.panels > 0) {
      const Value needed =
          ((sweep_[&Sweep::first_row] + place.row) & -kMirroredSide) - sweep_[&Sweep::first_column];
      emit_panels(form_.is_mirrored ? max(needed, 0) / tiling.width : 0,
                  sweep_[&Sweep::whole_panels], tiling.width);
    }
    if (tiling.ragged > 0) {
      emit_panels(sweep_[&Sweep::whole_panels], sweep_[&Sweep::all_panels], tiling.ragged);
    }
  }

  [[nodiscard]] Value panel_field(const Place& place, std::int64_t Panel::* field) const {
    return ir::Record<Panel>(sweep_[&Sweep::panels], place.panel)[field];
  }

  [[nodiscard]] Block block_of_a(const brgemm::Tile& tile, const Place& place,
                                 const Value& pair) const {
    const brgemm::Method& method = form_.method;
    const Value listed =
        form_.has_a_list ? ir::Array{sweep_[&Sweep::a_list], DType::Int64, true}[pair] : pair;
    const Value start = form_.has_windows ? listed : listed * sweep_[&Sweep::a_pitch];
    if (form_.a == Source::Packed) {
      const Value word =
          place.row_panel * sweep_[&Sweep::a_stride] + start * form_.row_panel_width();
      return Block::packed(method, offset(sweep_[&Sweep::a], word, size_of(method.word())),
                           form_.row_panel_width(), form_.row_panel_width());
    }
    Block block{.dtype = method.a,
                .stride = form_.a == Source::Contiguous ? 1 : sweep_[&Sweep::a_stride]};
    const Value mask = ir::Array{sweep_[&Sweep::masks], DType::Int64, true}[pair];
    for (int row = 0; row < tile.rows; ++row) {
      const Value line =
          offset(sweep_[&Sweep::a], rows_.at(kOperandField, place.row + row), size_of(method.a));
      const Value is_inside = form_.has_masks ? differ(mask & (1 << row), 0) : true;
      block.lines.push_back(
          select(is_inside, offset(line, start, size_of(method.a)), sweep_[&Sweep::zeros]));
    }
    return block;
  }

  [[nodiscard]] Block block_of_b(const brgemm::Tile& tile, const Place& place,
                                 const Value& pair) const {
    const brgemm::Method& method = form_.method;
    const Value start =
        ir::Array{sweep_[&Sweep::b_list], form_.b_list, true}[pair] * sweep_[&Sweep::b_pitch];
    const Value panel = panel_field(place, &Panel::operand);
    if (form_.b == Source::Packed) {
      return Block::packed(
          method, offset(sweep_[&Sweep::b], panel + start * tile.width(), size_of(method.word())),
          tile.width(), tile.lanes);
    }
    return {method.b,
            {offset(sweep_[&Sweep::b], panel + start, size_of(method.b))},
            true,
            sweep_[&Sweep::b_stride]};
  }

  /// Each of the last row panels fetches a share of the next sweep's `b`. The others ask for what
  /// they are reading anyway.
  [[nodiscard]] Value share_of_next_b(const brgemm::Tile& tile, const Place& place,
                                      const Value& pair) const {
    const auto word = static_cast<int>(size_of(form_.method.word()));
    const int shares = std::max(form_.tiling.width * word / brgemm::kBytesAheadPerStep, 1);
    const Value share = place.row_panel + shares - sweep_[&Sweep::window_count];
    const Value step =
        ir::Array{sweep_[&Sweep::b_list], form_.b_list, true}[pair] * sweep_[&Sweep::b_pitch];
    const Value done = (panel_field(place, &Panel::operand) + step * tile.width()) * word;
    return select(
        share < 0, offset(sweep_[&Sweep::b], done, 1),
        offset(sweep_[&Sweep::next_b], (share * sweep_[&Sweep::block_bytes] + done) / shares, 1));
  }

  /// The first panels of a row panel fetch the next row panel's rows, which tend to follow each
  /// other.
  [[nodiscard]] Value share_of_next_row_panel(const brgemm::Tile& tile, const Place& place,
                                              const Value& pair) const {
    const auto word = static_cast<int>(size_of(form_.method.word()));
    const int last_share = (tile.rows * word - 1) / brgemm::kBytesAheadPerStep;
    const Value next = rows_.at(kOperandField, min(place.row + tile.rows, rows_.count - 1)) +
                       ir::Array{sweep_[&Sweep::a_list], DType::Int64, true}[pair];
    return offset(offset(sweep_[&Sweep::a], next, size_of(form_.method.a)),
                  min(place.panel, last_share) * sweep_[&Sweep::depth],
                  brgemm::kBytesAheadPerStep / form_.method.group);
  }

  /// Each of a fiber's tiles fetches a share of the next fiber's blocks.
  [[nodiscard]] std::optional<Value> share_ahead(const brgemm::Tile& tile, const Place& place,
                                                 const Value& pair) const {
    if (form_.has_windows) {
      return form_.prefetches_blocks ? share_of_next_b(tile, place, pair)
                                     : share_of_next_row_panel(tile, place, pair);
    }
    if (!form_.prefetches_blocks) {
      return std::nullopt;
    }
    const auto item = static_cast<std::int64_t>(size_of(form_.method.a));
    const Value share = place.row_panel * sweep_[&Sweep::all_panels] + place.panel;
    const Value within =
        min(share * (form_.depth * brgemm::kBytesAheadPerStep / item), sweep_[&Sweep::a_pitch]);
    return offset(sweep_[&Sweep::a],
                  (pair + (place.end - place.begin)) * sweep_[&Sweep::a_pitch] + within, item);
  }

  [[nodiscard]] Value partial_address(const brgemm::Tile& tile, int row, int vector) const {
    return offset(sweep_[&Sweep::partials],
                  partials_.get() + (row * tile.width() + vector * tile.lanes),
                  size_of(form_.partial));
  }

  /// A sum with that of the earlier sweeps. Adding them last keeps each chain of additions short.
  [[nodiscard]] Value total_of(const Sums& sums, const brgemm::Tile& tile, int row,
                               int vector) const {
    if (!form_.has_partials) {
      return sums.total(row, vector, product_.sum->dtype);
    }
    const Value own = sums.total(row, vector, form_.partial);
    const Value resumes = differ(sweep_[&Sweep::resumes], 0);
    const Value earlier = load(partial_address(tile, row, vector), own.type, resumes);
    if (product_.sum->op == Op::Add) {
      return own + earlier;
    }
    const std::array<Number, 2> both{{{form_.partial, own}, {form_.partial, earlier}}};
    return select(resumes, ir::apply(builder_, product_.sum->op, form_.partial, both).real, own);
  }

  /// The formula's own term, with two numbers in place of its reads.
  [[nodiscard]] brgemm::CustomTerm custom_term() const {
    const auto add = [this](const Number& total, const Number& a, const Number& b) {
      const Expr& term = product_.sum->operands[0];
      Scope scope;
      visit(term, [&](const Expr& node) {
        const Expr& read = is_call(node, Op::Cast) ? node->operands[0] : node;
        if (node->dtype == total.dtype && read->kind == lang::Kind::Access && !read->free.empty()) {
          scope.known[node.get()] = {{same_expr(read, product_.a) ? a : b}};
        }
      });
      return Addend(emitter_, product_.sum->op, term, scope).added_to(total, 0);
    };
    return {identity_of(product_.sum->op, product_.sum->dtype), add};
  }

  void emit_tile(const brgemm::Tile& tile, const Place& place) {
    const Sums sums(builder_, form_.method, tile, form_.is_long, custom_term());
    const Value finishes = form_.has_partials ? differ(sweep_[&Sweep::finishes], 0) : true;
    builder_.when(finishes & (form_.prefetches && !form_.scatters),
                  [&] { prefetch_result(tile, place); });
    builder_.when(form_.has_partials, [&] { prefetch_partials(tile); });
    sums.add_batch(place.begin, place.end, form_.depth > 0 ? form_.depth : sweep_[&Sweep::depth],
                   [&](const Value& pair) {
                     return brgemm::Pair{block_of_a(tile, place, pair),
                                         block_of_b(tile, place, pair),
                                         share_ahead(tile, place, pair)};
                   });
    sums.finish();
    builder_.branch(
        finishes,
        [&] {
          const TileColumns columns = read_columns(tile, place, tile.lanes, 0);
          for (int row = 0; row < tile.rows; ++row) {
            finish_row(sums, tile, place, columns, row);
          }
        },
        [&] {
          for (int sum = 0; sum < tile.rows * tile.vectors(); ++sum) {
            const auto [row, vector] = std::div(sum, tile.vectors());
            store(partial_address(tile, row, vector), total_of(sums, tile, row, vector));
          }
        });
    partials_.add(tile.rows * tile.width());
  }

  void prefetch_partials(const brgemm::Tile& tile) const {
    const auto bytes = static_cast<int>(tile.rows * tile.width() * size_of(form_.partial));
    for (int done = 0; done < bytes; done += kLineBytes) {
      prefetch(offset(partial_address(tile, 0, 0), done, 1));
    }
  }

  [[nodiscard]] Value result_address(const Value& position) const {
    return offset(sweep_[&Sweep::result], position, size_of(nest_.body->dtype));
  }

  /// Those of the epilogue that have an item for each result, as a residual has.
  [[nodiscard]] std::vector<Expr> streamed_accesses() const {
    std::vector<Expr> accesses;
    visit(epilogue_of(nest_), [&](const Expr& node) {
      if (node->kind == lang::Kind::Access && !emitter_.plan.types[node->id].sparse &&
          !node->can_fail && node->free == product_.sum->free) {
        accesses.push_back(node);
      }
    });
    return accesses;
  }

  /// With a scope for every `step`th column from `first` on.
  [[nodiscard]] TileColumns read_columns(const brgemm::Tile& tile, const Place& place, int step,
                                         int first) const {
    TileColumns columns{panel_field(place, &Panel::column), panel_field(place, &Panel::result)};
    for (int column = first; column < tile.columns; column += step) {
      Scope scope{.cursors = std::vector<CursorState>(nest_.cursors.size())};
      bind(scope, product_.batch, batch_, 0);
      bind(scope, product_.columns, columns_, columns.first + column);
      columns.vectors.push_back(std::move(scope));
    }
    return columns;
  }

  void prefetch_result(const brgemm::Tile& tile, const Place& place) const {
    const int per_line = kLineBytes / static_cast<int>(size_of(nest_.body->dtype));
    const int first = (tile.columns - 1) % per_line;
    const TileColumns columns = read_columns(tile, place, per_line, first);
    for (int row = 0; row < tile.rows; ++row) {
      int column = first;
      for (Scope scope : columns.vectors) {
        prefetch(result_address(rows_.at(kResultField, place.row + row) + columns.result + column));
        bind(scope, product_.rows, rows_, place.row + row);
        for (const Expr& access : streamed_accesses()) {
          ir::prefetch(address_of(emitter_, access, scope));
        }
        column += per_line;
      }
    }
  }

  void bind(Scope& scope, const std::vector<int>& indices, const Table& table,
            const Value& line) const {
    int field = kFirstCoordinate;
    for (const int index : coordinates_needed(nest_, indices)) {
      scope.bind(index, table.at(field++, line));
    }
  }

  void finish_row(const Sums& sums, const brgemm::Tile& tile, const Place& place,
                  const TileColumns& columns, int row) {
    const Value& column = columns.first;
    const Value position = rows_.at(kResultField, place.row + row) + columns.result;
    std::vector<Scope> scopes = columns.vectors;
    for (Scope& scope : scopes) {
      bind(scope, product_.rows, rows_, place.row + row);
    }
    for (int vector = 0; vector < tile.vectors(); ++vector) {
      const brgemm::LineRange range = sums.columns(vector);
      Scope& own = scopes[vector];
      own.lanes = lanes_of(range, column);
      own.known[product_.sum.get()] = {
          {brgemm::number_of(
              convert(total_of(sums, tile, row, vector), real_part_of(product_.sum->dtype)),
              product_.sum->dtype)},
          0,
          product_.kind == plan::Product::Kind::Blocked ? place.begin < place.end : true};
      if (product_.mask) {
        read_mask(own, position + range.first, range);
      }
      const Number value = broadcast(evaluate(emitter_, nest_.body, own).parts[0], tile.lanes);
      if (!form_.scatters) {
        store_number(result_address(position + range.first), value, range.mask);
      }
      for (int lane = 0; form_.scatters && lane < range.count; ++lane) {
        store_number(
            result_address(position + columns_.at(kResultField, column + (range.first + lane))),
            extract(value, lane));
      }
    }
  }

  [[nodiscard]] std::optional<Lanes> lanes_of(const brgemm::LineRange& range,
                                              const Value& column) const {
    if (range.lanes == 1) {
      return std::nullopt;
    }
    Lanes lanes{.width = range.lanes,
                .varying = lang::IndexSet(product_.columns),
                .tail = range.mask,
                .tail_count = range.count};
    int field = kFirstCoordinate;
    for (const int index : coordinates_needed(nest_, product_.columns)) {
      for (int lane = 0; form_.scatters && lane < range.lanes; ++lane) {
        lanes.listed[index].push_back(
            columns_.at(field, column + (range.first + std::min(lane, range.count - 1))));
      }
      ++field;
    }
    if (!form_.scatters) {
      lanes.ramp = form_.ramp;
      lanes.varying = lang::IndexSet(std::array{form_.ramp});
    }
    return lanes;
  }

  /// The mask's values lie as the result's do.
  void read_mask(Scope& scope, const Value& position, const brgemm::LineRange& range) {
    const lang::Node& mask = *product_.mask;
    const Value address =
        offset(emitter_.pointer({Argument::Kind::Values, mask.id}), position, size_of(mask.dtype));
    const Term term{{ir::load_number(address, mask.dtype, range.lanes, range.mask, true)}};
    visit(nest_.body, [&](const Expr& node) {
      if (node->kind == lang::Kind::Access && node->id == mask.id) {
        scope.known[node.get()] = term;
      }
    });
  }

  Emitter& emitter_;
  ir::Builder& builder_;
  const plan::Nest& nest_;
  const plan::Product& product_;
  const SweepForm& form_;
  ir::Record<Sweep> sweep_;
  ir::Variable partials_;  // how many the tiles so far have
  Table rows_;
  Table columns_;
  Table batch_;
};

}  // namespace

void SweepForm::split_sum(const lang::Node& sum, std::int64_t products, std::int64_t sweeps) {
  const bool is_narrow = drifts(sum.op, sum.dtype) || sum.dtype != method.sum;
  is_long = is_narrow && products > method.block;
  has_partials = sweeps > 1;
  partial = is_narrow && sweeps > std::min(method.block / 2, kSweepsInFloat32)
                ? carried_type(sum.dtype)
                : sum.dtype;
}

std::vector<int> coordinates_needed(const plan::Nest& nest, const std::vector<int>& indices) {
  return (epilogue_of(nest)->free & lang::IndexSet(indices)).items();
}

Kernel lower_sweep(const plan::Plan& plan, const plan::Nest& nest, const SweepForm& form) {
  const Schedule none;
  Emitter emitter(plan, nest, none);
  SweepEmitter(emitter, form).run();
  return emitter.finish();
}

}  // namespace fibril::cpu
