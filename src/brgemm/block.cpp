#include "brgemm/block.hpp"

#include <numeric>

namespace fibril::brgemm {
namespace {

/// Shuffles are quickest within parts of this size.
constexpr int kPartBytes = 16;

Value address_of(const Block& block, int line, const Value& along) {
  const std::size_t bytes = size_of(block.dtype);
  const Value start =
      block.has_neighbouring_lines ? ir::offset(block.lines[0], line, bytes) : block.lines[line];
  return ir::offset(start, along * block.stride, bytes);
}

/// Neighbouring items, each of the type that it has in a word.
Value load_items(const Method& method, const Block& block, const Value& address, int count,
                 const Value& mask = true) {
  if (method.group == 1) {
    return words_of(cast(ir::load_number(address, block.dtype, count, mask, true), method.sum));
  }
  const DType stored = block.dtype == DType::BFloat16 ? DType::UInt16 : block.dtype;
  return convert(load_input(address, {stored, count}, mask),
                 method.group == 2 ? DType::UInt16 : DType::UInt8);
}

/// `count` words from one line whose items are neighbours.
Value load_words(const Method& method, const Block& block, int line, const Value& step, int count) {
  const Value items =
      load_items(method, block, address_of(block, line, step * method.group), count * method.group);
  return method.group == 1 ? items : bitcast(items, {DType::Int32, count});
}

/// Words whose items are loaded one k at a time, for lines that are neighbours or for one line.
Value assemble_words(const Method& method, const Block& block, const LineRange& lines,
                     const Value& step, int items) {
  Value words = 0;
  for (int item = 0; item < items; ++item) {
    const Value address = address_of(block, lines.first, step * method.group + item);
    const Value loaded = load_items(method, block, address, lines.lanes, lines.mask);
    words = method.group == 1
                ? loaded
                : words | (convert(loaded, DType::Int32) << (item * 32 / method.group));
  }
  return words;
}

/// Lanes past the end repeat the last line, so that no load needs a mask.
int line_in_lane(const LineRange& lines, int lane) {
  return lines.first + std::min(lane, lines.count - 1);
}

/// Alternates the lanes of `a` and `b`, from the low or the high half of each part of `size` lanes.
Value interleave(const Value& a, const Value& b, int size, int half) {
  std::vector<int> lanes(a.type.lanes);
  for (int lane = 0; lane < a.type.lanes; ++lane) {
    lanes[lane] = lane - lane % size + half * size / 2 + lane % size / 2 + lane % 2 * a.type.lanes;
  }
  return shuffle(a, b, std::move(lanes));
}

}  // namespace

Value concatenate(std::span<const Value> parts) {
  if (parts.size() == 1) {
    return parts[0];
  }
  std::vector<int> lanes(parts.size() * parts[0].type.lanes);
  std::iota(lanes.begin(), lanes.end(), 0);
  const Value low = concatenate(parts.first(parts.size() / 2));
  return shuffle(low, concatenate(parts.subspan(parts.size() / 2)), std::move(lanes));
}

Value words_of(const ir::Number& number) {
  if (!is_complex(number.dtype)) {
    return number.real;
  }
  return number.lanes() == 1 ? ir::compose(std::vector{number.real, number.imaginary})
                             : concatenate(std::array{number.real, number.imaginary});
}

ir::Number number_of(const Value& words, DType dtype) {
  const int lanes = words.type.lanes / 2;
  return is_complex(dtype)
             ? ir::Number{dtype, extract(words, 0, lanes), extract(words, lanes, lanes)}
             : ir::Number{dtype, words};
}

Value first_lanes(ir::Builder& builder, const Value& count, int lanes) {
  return count.is(lanes) || lanes == 1
             ? true
             : builder.ramp({DType::Int32, lanes}) < convert(count, DType::Int32);
}

Value read_step(const Method& method, const Block& block, const LineRange& lines, const Value& step,
                int items) {
  if (block.is_packed && is_complex(block.dtype)) {
    const int within = lines.first % block.packed_lanes;
    const ir::Type type{real_part_of(block.dtype), lines.lanes};
    const Value start = address_of(block, lines.first - within, step);
    const auto part = [&](int first) {
      return load_input(offset(start, first, size_of(type.element)), type);
    };
    return words_of({block.dtype, part(within), part(within + block.packed_lanes)});
  }
  if (block.is_packed) {
    return load_input(address_of(block, lines.first, step), {block.dtype, lines.lanes});
  }
  if (lines.lanes == 1 && block.stride.is(1) && items == method.group) {
    return load_words(method, block, lines.first, step, 1);
  }
  if (lines.lanes == 1 || block.has_neighbouring_lines) {
    return assemble_words(method, block, lines, step, items);
  }
  std::vector<ir::Number> words;
  words.reserve(lines.lanes);
  for (int lane = 0; lane < lines.lanes; ++lane) {
    words.push_back(number_of(read_step(method, block, {line_in_lane(lines, lane)}, step, items),
                              method.word()));
  }
  return words_of(ir::compose(words));
}

Value broadcast_step(const Method& method, const Block& block, int line, int lanes,
                     const Value& step, int items) {
  // Sixteen bits are best spread over the lanes as they are loaded, and widened there.
  const bool is_whole = items == method.group && (items == 1 || block.stride.is(1));
  if (block.is_packed || !is_whole || lanes == 1 || size_of(block.dtype) * items != 2 ||
      size_of(method.sum) != 4) {
    return words_of(
        broadcast(number_of(read_step(method, block, {line}, step, items), method.word()), lanes));
  }
  const Value bits = load_input(address_of(block, line, step * items), {DType::UInt16});
  if (items == 2) {
    return bitcast(
        convert(bitcast(broadcast(bits, lanes), {block.dtype, 2 * lanes}), DType::UInt16),
        {DType::Int32, lanes});
  }
  if (block.dtype == DType::BFloat16) {
    return bitcast(bitcast(broadcast(bits, 2 * lanes), {DType::UInt32, lanes}) << 16,
                   {DType::Float32, lanes});
  }
  return convert(bitcast(broadcast(bits, lanes), {block.dtype, lanes}), method.sum);
}

int steps_per_read(const Method& method, const Block& block, int lanes) {
  const int size = kPartBytes / static_cast<int>(size_of(method.word()));
  return !block.has_neighbouring_lines && block.stride.is(1) && lanes >= size && method.parts() == 1
             ? size
             : 1;
}

std::vector<Value> read_steps(const Method& method, const Block& block, const LineRange& lines,
                              const Value& first_step) {
  const int size = steps_per_read(method, block, lines.lanes);
  if (size == 1) {
    return {read_step(method, block, lines, first_step, method.group)};
  }
  // Each part of these vectors is one row of a small square, which the interleaving transposes.
  std::vector<Value> vectors;
  for (int row = 0; row < size; ++row) {
    std::vector<Value> parts;
    for (int lane = row; lane < lines.lanes; lane += size) {
      parts.push_back(load_words(method, block, line_in_lane(lines, lane), first_step, size));
    }
    vectors.push_back(concatenate(parts));
  }
  for (int round = 1; round < size; round *= 2) {
    const std::vector<Value> before = vectors;
    for (int row = 0; row < size; ++row) {
      vectors[row] = interleave(before[row / 2], before[row / 2 + size / 2], size, row % 2);
    }
  }
  return vectors;
}

}  // namespace fibril::brgemm
