#include "onyx/chip/datapath.hpp"

#include <algorithm>
#include <set>
#include <variant>

namespace fibril::onyx {
namespace {

// Assumed delays, in hundredths of a PE's, which is that of Onyx's multiply-add.
constexpr int kMultiplyDelay = 70;
constexpr int kCarryDelay = 25;  ///< of an adder, a comparator or a shifter
constexpr int kGateDelay = 5;    ///< of logic, or a multiplexer
constexpr int kPeDelay = kMultiplyDelay + kGateDelay + kCarryDelay;

/// A part of the ALU, by its name among the costs. An operation uses a few.
using Unit = std::string_view;

/// Of one that is no compound.
std::vector<Unit> units_of(Opcode opcode) {
  using enum Opcode;
  switch (opcode) {
    case Adc:
    case Sbc: return {"add"};
    case Abs: return {"absolute"};
    case Mux: return {"mux"};
    case Mult0:
    case Mult1:
    case Mult2: return {"multiply"};
    case Shr: return {"shift_right"};
    case Shl: return {"shift_left"};
    case Or:
    case And:
    case Xor:
    case Not: return {"logic"};
    case Min:
    case Max: return {"compare", "mux"};
    case FloatAdd:
    case FloatSub:
    case FloatCmp: return {"float_add"};
    case FloatMul: return {"float_multiply"};
    default: return {"float_helper"};
  }
}

/// A unit, and its number among those of its kind.
using Instance = std::pair<Unit, int>;

struct Link {
  std::variant<Instance, int> source;  ///< or an operand that has another use already
  Instance sink;
  int port = 0;

  auto operator<=>(const Link&) const = default;
};

/// What one operation takes.
struct Usage {
  std::map<Unit, int> units;
  std::set<Link> links;
  std::set<int> operands;

  /// Returns its first unit.
  Instance add(Opcode opcode) {
    const std::vector<Unit> used = units_of(opcode);
    const Instance first{used[0], units[used[0]]};
    for (const Unit unit : used) {
      ++units[unit];
    }
    return first;
  }

  Instance add(const Compound& compound) {
    std::vector<Link> feeding;
    for (int port = 0; port < std::ssize(compound.parts); ++port) {
      const Compound& part = compound.parts[port];
      const int side = is_commutative(*compound.basic) ? static_cast<int>(feeding.size()) : port;
      if (part.basic) {
        feeding.push_back({add(part), {}, side});
      } else if (!operands.insert(part.operand).second) {
        feeding.push_back({part.operand, {}, side});
      }
    }
    const Instance own = add(opcode_of(*compound.basic));
    for (Link& link : feeding) {
      link.sink = own;
      links.insert(link);
    }
    return own;
  }
};

Usage usage_of(const Chip& chip, Opcode opcode) {
  Usage usage;
  const Compound* compound = compound_of(chip, opcode);
  compound != nullptr ? usage.add(*compound) : usage.add(opcode);
  return usage;
}

/// It adds in the order of the chip's file.
double weighted(const Chip& chip, const Usage& usage, std::string_view section) {
  double sum = 0;
  for (const auto& [name, cost] : costs_of(chip).values) {
    if (name.starts_with(section)) {
      const auto used = usage.units.find(Unit(name).substr(section.size() + 1));
      sum += used == usage.units.end() ? 0 : used->second * cost;
    }
  }
  return sum;
}

int delay_of(Unit unit) {
  if (unit == "multiply") {
    return kMultiplyDelay;
  }
  return unit == "logic" || unit == "mux" ? kGateDelay : kCarryDelay;
}

int delay_of(const Compound& compound) {
  int delay = 0;
  for (const Compound& part : compound.parts) {
    delay = std::max(delay, part.basic ? delay_of(part) + kGateDelay : 0);
  }
  for (const Unit unit : units_of(opcode_of(*compound.basic))) {
    delay += delay_of(unit);
  }
  return delay;
}

}  // namespace

std::vector<Opcode> operations_of(const Chip& chip) {
  std::vector<Opcode> operations;
  for (int code = 0; code < kOpcodes + std::ssize(chip.pe.compounds); ++code) {
    if (has_operation(chip, static_cast<Opcode>(code))) {
      operations.push_back(static_cast<Opcode>(code));
    }
  }
  return operations;
}

double sum_over_units(const Chip& chip, Opcode opcode, std::string_view section) {
  return weighted(chip, usage_of(chip, opcode), section);
}

double alu_area(const Chip& chip) {
  Usage all;
  for (const Opcode opcode : operations_of(chip)) {
    Usage own = usage_of(chip, opcode);
    for (const auto& [unit, count] : own.units) {
      all.units[unit] = std::max(all.units[unit], count);
    }
    all.links.merge(own.links);
  }
  all.units["mux"] += static_cast<int>(all.links.size());
  return costs_of(chip)["area.unit"] * weighted(chip, all, "unit_area");
}

bool fits_a_cycle(const Compound& compound) {
  return delay_of(compound) <= kPeDelay;
}

}  // namespace fibril::onyx
