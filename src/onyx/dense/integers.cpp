#include "onyx/dense/integers.hpp"

#include <algorithm>
#include <bit>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "onyx/flow/arithmetic.hpp"
#include "onyx/flow/words.hpp"

namespace fibril::onyx::dense {
namespace {

constexpr int kWordBits = 16;
constexpr Range kAnything{-(__int128{1} << 100), __int128{1} << 100};
/// A longer shift gives the same range, once that has wrapped.
constexpr int kLongestShift = 62;
/// A higher power of anything but 0 and 1 wraps many times over.
constexpr int kHighestPower = 16;

bool is(const Value& value, double number) {
  return value.known && value.known->as_real() == number;
}

/// Before it wraps. Only the product of two uint64 could pass 128 bits.
Range range_after(Op op, const Range& a, const Range& b) {
  const bool overflows = op == Op::Multiply && std::min(a.high, b.high) > kMaxInt64;
  return overflows ? kAnything : lang::exact_range(op, a, b).value_or(kAnything);
}

Range shifted_right(const Range& range, int count) {
  const int most = std::min(count, kLongestShift);
  return range_after(Op::ShiftRight, range, {most, most});
}

/// The shortest two's complement that holds both.
Range bits_of(const Range& a, const Range& b) {
  const Range both = unite(a, b);
  __int128 top = 1;
  while (top <= both.high || -top > both.low) {
    top *= 2;
  }
  return {both.low < 0 ? -top : 0, top - 1};
}

Reading negated(Reading reading) {
  reading.is_negated = reading.view != Reading::View::Shadow && !reading.is_negated;
  return reading;
}

class Integers {
 public:
  Integers(Builder& builder, DType dtype) : builder_(builder), dtype_(dtype) {}

  Value apply(Op op, const Value& a, const Value& b) {
    switch (op) {
      case Op::Cast: return cast(a);
      case Op::Add: return add(a, b);
      case Op::Subtract: return subtract(a, b);
      case Op::Negate: return subtract(constant(0), a);
      case Op::Multiply: return multiply(a, b);
      case Op::Min:
      case Op::Max: return extreme(op == Op::Min ? Basic::Min : Basic::Max, a, b);
      case Op::Abs: return absolute(a);
      case Op::And: return mask(a, b);
      case Op::Or: return emit(Basic::Or, a, b, bits_of(a.range, b.range));
      case Op::Xor: return emit(Basic::Xor, a, b, bits_of(a.range, b.range));
      case Op::Invert:
        return dtype_ == DType::Bool
                   ? emit(Basic::Xor, a, constant(1), {0, 1})
                   : emit(Basic::Not, a, {}, range_after(Op::Subtract, {-1, -1}, a.range));
      case Op::ShiftLeft: return shift_left(a, builder_.whole(b));
      case Op::ShiftRight: return shift_right(a, builder_.whole(b));
      case Op::FloorDivide: return quotient(a, positive_literal(op, b, UINT16_MAX));
      case Op::Modulo: return remainder(a, positive_literal(op, b, UINT16_MAX));
      case Op::Power: return power(a, positive_literal(op, b, kHighestPower));
      case Op::Sign:
        return extreme(Basic::Min, a.range.low < 0 ? extreme(Basic::Max, a, constant(-1)) : a,
                       constant(1));
      case Op::Imag:
      case Op::IsNan:
      case Op::IsInf: return constant(Scalar(0).cast(dtype_));
      case Op::Floor:
      case Op::Ceil:
      case Op::Round:
      case Op::Conj:
      case Op::Real: return a;
      default:
        fail(ErrorKind::Value, "a PE has no operation for '{}' of integers", info_of(op).spelling);
    }
  }

 private:
  static int positive_literal(Op op, const Value& value, int most) {
    if (!value.known || !value.range.is_within(Range{1, most})) {
      fail(ErrorKind::Value,
           "on integers, a PE has '{}' only by a constant from 1 to {}; look the result up in a "
           "table instead",
           info_of(op).spelling, most);
    }
    return static_cast<int>(value.range.low);
  }

  /// A result whose range was `range` before it wrapped. A byte is kept extended to 16 bits.
  Value wrap(Operand operand, const Range& range) {
    if (is_inside(range, dtype_)) {
      return {dtype_, operand, range};
    }
    if (dtype_ == DType::UInt8) {
      operand = builder_.add(Basic::And, operand, word(0xff));
    } else if (dtype_ == DType::Int8) {
      operand = builder_.add(Basic::Shr, builder_.add(Basic::Mul, operand, word(256)), word(8));
    }
    return {dtype_, operand, range_of(dtype_)};
  }

  Value emit(Basic basic, const Value& a, const Value& b, const Range& range,
             bool is_signed = true) {
    if (heeds_sign(basic) || !is_wide(dtype_) || !tracks(a, b)) {
      return wrap(builder_.add(basic, a.operand, b.operand, is_signed), range);
    }
    return tracked(builder_.add(basic, a.followed(), is_unary(basic) ? b.operand : b.followed()),
                   range);
  }

  Value tracked(const Operand& operand, const Range& range) {
    Value value = wrap(operand, range);
    value.tracking.is_tracked = true;
    return value;
  }

  Value cast(const Value& a) {
    Value result = wrap(a.operand, a.range);
    const bool keeps_high_half = size_of(dtype_) >= size_of(a.dtype) && is_inside(a.range, dtype_);
    result.factors = keeps_high_half ? a.factors : nullptr;
    // A shadow is right modulo the size of its type, and that of a word may not be extended.
    const bool unwraps = size_of(dtype_) > size_of(a.dtype) && range_of(a.dtype).is_within(a.range);
    result.tracking.is_tracked = a.tracking.is_tracked && !fits_words(a.range) && !unwraps;
    return result;
  }

  Value add(const Value& a, const Value& b) {
    if (is(a, 0) || is(b, 0)) {
      return is(a, 0) ? b : a;
    }
    return emit(Basic::Add, a, b, range_after(Op::Add, a.range, b.range));
  }

  /// Of what a PE can subtract, only a product cannot come second. Its constant is negated instead.
  Value subtract(const Value& a, const Value& b) {
    const Range range = range_after(Op::Subtract, a.range, b.range);
    if (b.operand.node != kNone && !is(a, 0)) {
      const Node& node = builder_.graph.nodes[b.operand.node];
      if (node.basic == Basic::Mul && node.operands[1].node == kNone) {
        Operand factor = word(-node.operands[1].constant);
        factor.reading = negated(node.operands[1].reading);
        Operand product =
            builder_.add(Basic::Mul, shifted(node.operands[0], b.operand.shift), factor);
        if (!is_wide(dtype_) || !tracks(a, b)) {
          return wrap(builder_.add(Basic::Add, a.operand, product), range);
        }
        product.reading = negated(b.followed().reading);
        return tracked(builder_.add(Basic::Add, a.followed(), product), range);
      }
    }
    return is(b, 0) ? a : emit(Basic::Sub, a, b, range);
  }

  Value multiply(const Value& a, const Value& b) {
    if (a.known) {
      return multiply(b, a);
    }
    if (is(b, 0) || is(b, 1)) {
      return is(b, 0) ? b : a;
    }
    Range range = range_after(Op::Multiply, a.range, b.range);
    if (a.operand == b.operand && unite(a.range, b.range).is_within(kSignedWords)) {
      range.low = std::max<__int128>(range.low, 0);  // of a square
    }
    Value product = emit(Basic::Mul, a, b, range);
    if (size_of(dtype_) > sizeof(Word) || is_inside(range, dtype_)) {
      product.factors = std::make_shared<std::array<Value, 2>>(std::array{a, b});
    }
    return product;
  }

  Value power(const Value& a, int exponent) {
    if (exponent == 1) {
      return a;
    }
    const Value half = power(a, exponent / 2);
    return exponent % 2 == 0 ? multiply(half, half) : multiply(multiply(half, half), a);
  }

  Value extreme(Basic basic, Value a, Value b) {
    if (a.known) {
      std::swap(a, b);
    }
    const bool is_min = basic == Basic::Min;
    if (a.range.high <= b.range.low || b.range.high <= a.range.low) {
      const bool takes_a = (a.range.high <= b.range.low) == is_min;
      if (!(takes_a ? b : a).tracking.is_checked) {
        return takes_a ? a : b;
      }
    }
    const Range both = unite(a.range, b.range);
    a = builder_.whole(a, both);
    b = builder_.whole(b, both);
    const bool is_signed = sign_for(unite(a.range, b.range), "an operand of min or max");
    const Range range = range_after(is_min ? Op::Min : Op::Max, a.range, b.range);
    const Node inner = a.operand.node == kNone ? Node() : builder_.graph.nodes[a.operand.node];
    if (is_min && b.known && inner.basic == Basic::Max && inner.operands[1].node == kNone &&
        inner.instruction.is_signed == is_signed &&
        inner.operands[1].constant == static_cast<Word>(a.range.low)) {
      // A clamp is the same either way round, and MINMAX takes the minimum first.
      const Operand least = builder_.add(Basic::Min, shifted(inner.operands[0], a.operand.shift),
                                         b.operand, is_signed);
      return wrap(builder_.add(Basic::Max, least, inner.operands[1], is_signed), range);
    }
    return emit(basic, a, b, range, is_signed);
  }

  Value absolute(const Value& operand) {
    if (operand.range.low >= 0) {
      return operand;
    }
    const Value a = builder_.whole(operand);
    sign_for(a.range, "the operand of abs");
    return emit(Basic::Abs, a, {}, {0, std::max(-a.range.low, a.range.high)});
  }

  Value mask(const Value& a, const Value& b) {
    return emit(Basic::And, a, b,
                lang::exact_range(Op::And, a.range, b.range).value_or(bits_of(a.range, b.range)));
  }

  /// A negative count shifts everything out, as a large one does.
  static int count_of(const Value& count) {
    return count.range.is_within(Range{0, 63}) ? static_cast<int>(count.range.low) : 64;
  }

  Value shift_left(const Value& a, const Value& b) {
    if (!b.known) {
      sign_for(b.range, "the count of a shift");
      return emit(Basic::Shl, a, b, kAnything);
    }
    const int most = std::min(count_of(b), kLongestShift);
    return emit(Basic::Shl, a, constant(count_of(b)),
                range_after(Op::ShiftLeft, a.range, {most, most}));
  }

  Value shift_right(const Value& a, const Value& b) {
    if (b.known) {
      return shift_right(a, count_of(b));
    }
    sign_for(b.range, "the count of a shift");
    const Value all = builder_.whole(a);
    return emit(Basic::Shr, all, b, unite(all.range, {}),
                sign_for(all.range, "what is shifted right"));
  }

  Value shift_right(const Value& a, int count) {
    if (count == 0) {
      return a;
    }
    // In int64, the product of a sum that needs a check needs only one of its own.
    const bool checks_product = a.factors && a.tracking.is_tracked && dtype_ == DType::Int64 &&
                                !std::ranges::all_of(*a.factors, fits_words, &Value::range);
    if (a.factors && !checks_product && (!fits_words(a.range) || count == 8)) {
      return shift_product(a, count);
    }
    const Value all = builder_.whole(a);
    return emit(Basic::Shr, all, constant(count), shifted_right(all.range, count),
                sign_for(all.range, "what is shifted right"));
  }

  Value shift_product(const Value& product, int count) {
    const auto& [left, right] = *product.factors;
    const Value a = builder_.whole(left, unite(left.range, right.range));
    const Value b = builder_.whole(right, unite(left.range, right.range));
    const bool is_whole = fits_words(left.range) && fits_words(right.range);
    const Range exact = is_whole ? product.range : range_after(Op::Multiply, a.range, b.range);
    const bool is_signed = sign_for(unite(a.range, b.range), "a factor of a shifted product");
    const Range middle = shifted_right(exact, 8);
    if (count == 8 || (count > 8 && count < kWordBits && middle.is_within(kSignedWords))) {
      return shift_right(emit(Basic::MulMid, a, b, middle, is_signed), count - 8);
    }
    const Value high = emit(Basic::MulHigh, a, b, shifted_right(exact, kWordBits), is_signed);
    if (count >= kWordBits) {
      return shift_right(high, count - kWordBits);
    }
    const Operand upper = builder_.add(Basic::Mul, high.operand, word(1 << (kWordBits - count)));
    const Operand lower = builder_.add(Basic::Shr, product.operand, word(count), false);
    return wrap(builder_.add(Basic::Add, upper, lower), shifted_right(exact, count));
  }

  /// By a reciprocal, as in Granlund and Montgomery (1994), for x from 0 to `most`.
  Operand unsigned_quotient(const Operand& x, __int128 most, int divisor) {
    const auto shift = [&](const Operand& operand, int count) {
      return count == 0 ? operand : builder_.add(Basic::Shr, operand, word(count), false);
    };
    const int bits = std::bit_width(static_cast<unsigned>(divisor));
    for (int extra = 0; extra < bits; ++extra) {
      const std::int64_t scale = std::int64_t{1} << (kWordBits + extra);
      const std::int64_t reciprocal = ceil_divide(scale, divisor);
      if (reciprocal <= UINT16_MAX && most * (reciprocal * divisor - scale) < scale) {
        return shift(builder_.add(Basic::MulHigh, x, word(reciprocal), false), extra);
      }
    }
    // The reciprocal has 17 bits, of which the top one is an addition.
    const std::int64_t reciprocal = ceil_divide(std::int64_t{1} << (kWordBits + bits), divisor);
    const Operand high = builder_.add(Basic::MulHigh, x, word(reciprocal), false);
    const Operand half = shift(builder_.add(Basic::Sub, x, high), 1);
    return shift(builder_.add(Basic::Add, half, high), bits - 1);
  }

  Value quotient(const Value& dividend, int divisor) {
    if (std::has_single_bit(static_cast<unsigned>(divisor))) {
      return shift_right(dividend, std::countr_zero(static_cast<unsigned>(divisor)));
    }
    const Value a = builder_.whole(dividend);
    sign_for(a.range, "what is divided");
    const Range range = range_after(Op::FloorDivide, a.range, {divisor, divisor});
    if (a.range.low >= 0) {
      return wrap(unsigned_quotient(a.operand, a.range.high, divisor), range);
    }
    // For a negative a, a // d is ~(~a // d).
    const Operand sign = builder_.add(Basic::Shr, a.operand, word(kWordBits - 1));
    const Operand folded = unsigned_quotient(builder_.add(Basic::Xor, a.operand, sign),
                                             std::max(-a.range.low, a.range.high), divisor);
    return wrap(builder_.add(Basic::Xor, folded, sign), range);
  }

  Value remainder(const Value& a, int divisor) {
    if (std::has_single_bit(static_cast<unsigned>(divisor))) {
      return mask(a, constant(divisor - 1));
    }
    const Operand whole = builder_.add(Basic::Mul, quotient(a, divisor).operand, word(-divisor));
    return wrap(builder_.add(Basic::Add, whole, a.operand), {0, divisor - 1});
  }

  Builder& builder_;
  DType dtype_;
};

/// The truth table of an operation on bools, for `Builder::logic`.
std::optional<unsigned> table_of(Op op) {
  switch (op) {
    case Op::And: return 0b1000;
    case Op::Or: return 0b1110;
    case Op::Xor: return 0b0110;
    default: return std::nullopt;
  }
}

Value compare(Builder& builder, Op op, Value a, Value b) {
  if ((a.range.high < b.range.low || b.range.high < a.range.low) && !a.tracking.is_checked &&
      !b.tracking.is_checked) {
    return constant(
        *apply(op, DType::Bool, std::array<Scalar, 2>{a.range.low < b.range.low ? -1 : 1, 0}));
  }
  const Range both = unite(a.range, b.range);
  a = builder.whole(a, both);
  b = builder.whole(b, both);
  const bool a_is_signed = sign_for(a.range, "what is compared");
  if (sign_for(b.range, "what is compared") == a_is_signed || unite(a.range, b.range).low >= 0) {
    return builder.compare(condition_of(op), a, b);
  }
  // One side may be negative, and the other may have its top bit set.
  const auto as_unsigned = [](Value value) {
    value.range = kUnsignedWords;
    return value;
  };
  const Value negative = builder.compare(Condition::Less, a_is_signed ? a : b, constant(0));
  const bool if_negative =
      !apply(op, DType::Bool, std::array<Scalar, 2>{a_is_signed ? -1 : 1, 0})->is_zero();
  return builder.logic(if_negative ? 0b1110 : 0b0100, negative,
                       builder.compare(condition_of(op), as_unsigned(a), as_unsigned(b)));
}

}  // namespace

Value apply_to_integers(Builder& builder, Op op, DType result, const Value& a, const Value& b) {
  if (is_comparison(op)) {
    return compare(builder, op, a, b);
  }
  if (op == Op::Cast && result == DType::Bool) {
    return compare(builder, Op::NotEqual, a, constant(0));
  }
  if (a.is_bit && op == Op::Invert) {
    return builder.logic(0b0001, a, constant(false));
  }
  if (const std::optional<unsigned> table = table_of(op); table && (a.is_bit || b.is_bit)) {
    return builder.logic(*table, a, b);
  }
  return Integers(builder, result).apply(op, builder.as_word(a), builder.as_word(b));
}

}  // namespace fibril::onyx::dense
