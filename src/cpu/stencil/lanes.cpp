#include "cpu/stencil/lanes.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "base/arithmetic.hpp"
#include "base/half.hpp"

namespace fibril::cpu {
namespace {

using ir::Number;
using ir::Value;

/// A larger table is read entry by entry, which then takes fewer instructions than its shuffles.
constexpr std::int64_t kMostTableRegisters = 32;

/// Where a lane comes from: a vector, and a lane of it.
using Pick = std::pair<int, int>;

/// `count` lanes from `sources`, which have one length of at least that. Each shuffle adds a
/// source.
Value permute(const std::vector<Value>& sources, int count, FunctionRef<Pick(int)> pick) {
  const int width = sources[0].type.lanes;
  std::map<int, std::vector<Pick>> moves;  // by source: the lanes to and from
  for (int lane = 0; lane < count; ++lane) {
    const auto [source, from] = pick(lane);
    moves[source].emplace_back(lane, from);
  }
  Value merged = sources[moves.begin()->first];
  std::vector<int> lanes(width);
  int taken = 0;
  for (const auto& [source, own] : moves) {
    for (const auto& [to, from] : own) {
      lanes[to] = from + (taken == 0 ? 0 : width);
    }
    const bool is_last = ++taken == std::ssize(moves);
    if (is_last || taken > 1) {
      lanes.resize(is_last ? count : width);
      merged = shuffle(merged, sources[source], lanes);
      for (int lane = 0; lane < std::ssize(lanes); ++lane) {
        lanes[lane] = lane;
      }
    }
  }
  return merged;
}

/// Neighbours among `parts` are joined until they have `width` lanes.
std::vector<Value> join_up(std::vector<Value> parts, int width) {
  while (parts[0].type.lanes < width) {
    std::vector<int> lanes(2 * static_cast<std::size_t>(parts[0].type.lanes));
    for (int lane = 0; lane < std::ssize(lanes); ++lane) {
      lanes[lane] = lane;
    }
    std::vector<Value> joined;
    for (std::size_t at = 0; at < parts.size(); at += 2) {
      joined.push_back(shuffle(parts[at], parts[std::min(at + 1, parts.size() - 1)], lanes));
    }
    parts = std::move(joined);
  }
  return parts;
}

/// The lanes of the vectors in which `lanes` cells of `items` are moved.
int width_for(DType dtype, int lanes, int items, const VectorUnit& unit) {
  const auto whole = static_cast<int>(std::bit_floor(static_cast<unsigned>(lanes * items)));
  return std::max(lanes, std::min(unit.bytes / static_cast<int>(size_of(dtype)), whole));
}

/// Each pair of registers of the table is one shuffle, and the positions' upper bits choose among
/// the pairs.
Value search_registers(const Value& table, std::int64_t first, std::int64_t count, ir::Type type,
                       const Value& positions) {
  const std::size_t bytes = size_of(type.element);
  if (count <= 2 * std::int64_t{type.lanes}) {
    const Value low = load_input(offset(table, first, bytes), type);
    const Value high = load_input(offset(table, first + type.lanes, bytes), type);
    return table.builder->emit(
        {.opcode = ir::Opcode::Shuffle, .type = type, .operands = {low, high, positions}});
  }
  const auto half = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)) / 2);
  const Value lower = search_registers(table, first, half, type, positions);
  const Value upper = search_registers(table, first + half, count - half, type, positions);
  return select(differ(positions & half, 0), upper, lower);
}

/// For items of 2 or 4 bytes.
Value look_up_in_registers(const Value& table, DType dtype, std::int64_t count,
                           const Value& positions, const VectorUnit& unit) {
  const int lanes = positions.type.lanes;
  const ir::Type type{dtype, unit.bytes / static_cast<int>(size_of(dtype))};
  const Value numbers = convert(positions, size_of(dtype) == 2 ? DType::UInt16 : DType::UInt32);
  const Value wide = join_up({numbers}, type.lanes)[0];
  std::vector<Value> parts;
  for (int first = 0; first < lanes; first += type.lanes) {
    parts.push_back(search_registers(table, 0, count, type, extract(wide, first, type.lanes)));
  }
  return extract(join_up(parts, lanes)[0], 0, lanes);
}

}  // namespace

Number load_strided(const Value& pointer, DType dtype, int lanes, int item, int items,
                    const VectorUnit& unit) {
  if (items == 1) {
    return ir::load_number(pointer, dtype, lanes, true, true);
  }
  const int width = width_for(dtype, lanes, items, unit);
  std::vector<int> starts;  // the last vector overlaps the one before, to stay inside the cells
  std::vector<Value> sources;
  for (int start = 0; start < lanes * items; start += width) {
    starts.push_back(std::min(start, lanes * items - width));
    const Value address = offset(pointer, starts.back(), size_of(dtype));
    sources.push_back(ir::load_number(address, dtype, width, true, true).real);
  }
  return {dtype, permute(sources, lanes, [&](int lane) {
            const int place = lane * items + item;
            return Pick(place / width, place - starts[place / width]);
          })};
}

void store_interleaved(const Value& pointer, const std::vector<Number>& planes,
                       const VectorUnit& unit) {
  const DType dtype = planes[0].dtype;
  const int lanes = planes[0].lanes();
  const auto items = static_cast<int>(planes.size());
  const int width = width_for(dtype, lanes, items, unit);
  std::vector<Value> sources(planes.size());
  std::ranges::transform(planes, sources.begin(), &Number::real);
  sources = join_up(std::move(sources), width);
  for (int start = 0; start < lanes * items; start += width) {
    const Value cells = permute(sources, std::min(width, lanes * items - start), [&](int lane) {
      const int place = (start + lane) % items * lanes + (start + lane) / items;
      return Pick(place / width, place % width);
    });
    ir::store_number(offset(pointer, start, size_of(dtype)), {dtype, cells});
  }
}

Number look_up(const Value& table, DType dtype, std::int64_t count, const Value& positions,
               const VectorUnit& unit) {
  const auto bytes = static_cast<std::int64_t>(size_of(dtype));
  const int lanes = positions.type.lanes;
  // Only the widest unit shuffles two registers by a third.
  const bool fits_registers = unit.bytes == 64 && lanes > 1 && bytes <= 4 && !is_half(dtype) &&
                              count * bytes <= kMostTableRegisters * unit.bytes;
  if (fits_registers && bytes > 1) {
    return {dtype, look_up_in_registers(table, dtype, count, positions, unit)};
  }
  if (fits_registers) {
    const Value numbers = convert(positions, DType::UInt16);
    const Value pairs =
        look_up_in_registers(table, DType::UInt16, ceil_divide(count, 2), numbers >> 1, unit);
    return {dtype, convert(convert(pairs >> ((numbers << 3) & 8), DType::UInt8), dtype)};
  }
  const Value safe = min(convert(positions, DType::UInt32), count - 1);
  std::vector<Number> entries;
  for (int lane = 0; lane < lanes; ++lane) {
    const Value address = offset(table, convert(extract(safe, lane), DType::Int64), bytes);
    entries.push_back(ir::load_number(address, dtype, 1, true, true));
  }
  return ir::compose(entries);
}

}  // namespace fibril::cpu
