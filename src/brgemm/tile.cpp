#include "brgemm/tile.hpp"

#include <bit>

namespace fibril::brgemm {
namespace {

/// Steps in one turn of the loop: its own instructions against the time to compile it.
constexpr int kUnroll = 4;
/// A known depth of up to this many steps has no loop, since one so short is mostly its start and
/// its end.
constexpr int kStraightSteps = 16;

}  // namespace

Sums::Sums(ir::Builder& builder, const Method& method, const Tile& tile, bool is_long,
           CustomTerm custom)
    : builder_(builder), method_(method), tile_(tile), custom_(std::move(custom)) {
  const Value start(custom_.identity.cast(real_part_of(method.sum)), tile.lanes * method.parts());
  for (int sum = 0; sum < tile.rows * tile.vectors(); ++sum) {
    sums_.push_back(builder.variable(start, "sum"));
  }
  if (is_long) {
    carry_.emplace(builder, sums_, method.block);
  }
}

void Sums::finish() const {
  if (carry_ && is_inexact(method_.sum)) {
    carry_->round_into_totals();
  }
}

Value Sums::total(int row, int vector, DType dtype) const {
  return carry_ && dtype == DType::Int64 ? carry_->whole(row * tile_.vectors() + vector)
                                         : convert(at(row, vector).get(), real_part_of(dtype));
}

bool Sums::has_blocks(const Value& depth) const {
  return carry_ && !(depth <= method_.block).is_true();
}

LineRange Sums::columns(int vector) const {
  const int count = tile_.columns_in(vector);
  const bool is_tail = tail_ && vector + 1 == tile_.vectors();
  return {vector * tile_.lanes, count, tile_.lanes,
          is_tail ? *tail_ : first_lanes(builder_, count, tile_.lanes)};
}

void Sums::add_batch(const Value& begin, const Value& end, const Value& depth,
                     FunctionRef<Pair(const Value&)> pair_at) const {
  const auto add_pairs = [&](const Value& first, const Value& last) {
    builder_.for_range(
        first, last, 1, [&](const Value& number) { add_pair(pair_at(number), depth); },
        "the batch");
  };
  if (!carry_ || has_blocks(depth)) {
    add_pairs(begin, end);
    return;
  }
  // Room is made for many short pairs at once, which keeps the carry out of their loop.
  const std::int64_t pairs = method_.block / std::max<std::int64_t>(depth.constant.as_integer(), 1);
  builder_.for_range(
      begin, end, pairs,
      [&](const Value& first) {
        const Value last = min(first + pairs, end);
        carry_->make_room((last - first) * depth);
        add_pairs(first, last);
      },
      "blocks of the batch");
}

void Sums::add_pair(const Pair& pair, const Value& depth) const {
  const auto add_alone = [&](const Value& step, int items) {
    add_step(pair, step, items,
             [&](int vector) { return read_step(method_, pair.b, columns(vector), step, items); });
  };
  const Value steps = depth >> std::countr_zero(static_cast<unsigned>(method_.group));
  const Value unrolled = steps & -kUnroll;
  const auto add_unrolled = [&](const Value& first) {
    for (int done = 0; pair.ahead && done < pair.bytes_ahead; done += kBytesAheadPerStep) {
      prefetch(offset(offset(*pair.ahead, first, pair.bytes_ahead), done, kUnroll));
    }
    add_whole_steps(pair, first, kUnroll);
  };
  const std::int64_t block = method_.block;
  if (carry_ && has_blocks(depth)) {
    const std::int64_t block_steps = block / method_.group;
    const auto add_block = [&](const Value& first) {
      carry_->make_room(min(depth - first * method_.group, block));
      builder_.for_range(first, min(first + block_steps, unrolled), kUnroll, add_unrolled, "k");
    };
    // The last block may have only the rest of k.
    builder_.for_range(0, (depth + (method_.group - 1)) / method_.group, block_steps, add_block,
                       "blocks of k");
  } else if (depth.is_constant() && (unrolled <= kStraightSteps).is_true()) {
    for (int first = 0; (first < unrolled).is_true(); first += kUnroll) {
      add_unrolled(first);
    }
  } else {
    builder_.for_range(0, unrolled, kUnroll, add_unrolled, "k");
  }
  if (!depth.is_constant()) {
    builder_.for_range(
        unrolled, steps, 1, [&](const Value& step) { add_alone(step, method_.group); },
        "the rest of k");
    return;
  }
  const std::int64_t end = depth.constant.as_integer();
  for (std::int64_t k = unrolled.constant.as_integer() * method_.group; k < end;
       k += method_.group) {
    add_alone(k / method_.group, static_cast<int>(std::min<std::int64_t>(method_.group, end - k)));
  }
}

void Sums::add_whole_steps(const Pair& pair, const Value& first, int count) const {
  const int together = steps_per_read(method_, pair.b, tile_.lanes);
  for (int done = 0; done < count; done += together) {
    std::vector<std::vector<Value>> read(tile_.vectors());
    for (int step = 0; step < together; ++step) {
      add_step(pair, first + (done + step), method_.group, [&](int vector) {
        if (step == 0) {
          read[vector] = read_steps(method_, pair.b, columns(vector), first + done);
        }
        return read[vector][step];
      });
    }
  }
}

/// The shorter side of the tile stays in registers, and the other goes by a word at a time.
void Sums::add_step(const Pair& pair, const Value& step, int items,
                    FunctionRef<Value(int)> read_b) const {
  std::vector<Value> a;
  std::vector<Value> b;
  const auto add = [&](int row, int vector) {
    if (vector == std::ssize(b)) {
      b.push_back(read_b(vector));
    }
    if (row == std::ssize(a)) {
      a.push_back(broadcast_step(method_, pair.a, row, tile_.lanes, step, items));
    }
    add_product(row, vector, a[row], b[vector]);
  };
  const int vectors = tile_.vectors();
  for (int sum = 0; sum < tile_.rows * vectors; ++sum) {
    if (vectors <= tile_.rows) {
      add(sum / vectors, sum % vectors);
    } else {
      add(sum % tile_.rows, sum / tile_.rows);
    }
  }
}

void Sums::add_product(int row, int vector, const Value& a, const Value& b) const {
  const ir::Variable& sum = at(row, vector);
  if (method_.custom_operations > 0) {
    const auto number = [&](const Value& words) { return number_of(words, method_.sum); };
    sum.set(words_of(custom_.add(number(sum.get()), number(a), number(b))));
    return;
  }
  if (method_.group == 1) {
    sum.set(multiply_add(a, b, sum.get()));
    return;
  }
  const bool swaps = method_.multiply == ir::Opcode::DotBytes && method_.a == DType::Int8;
  sum.set(dot_add(method_.multiply, swaps ? b : a, swaps ? a : b, sum.get()));
}

}  // namespace fibril::brgemm
