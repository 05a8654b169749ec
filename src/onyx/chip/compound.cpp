#include "onyx/chip/compound.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "onyx/chip/chip.hpp"

namespace fibril::onyx {
namespace {

constexpr int kCarry = 3;  ///< the operand d

/// By `Basic`.
constexpr std::array<std::pair<std::string_view, Opcode>, 14> kBasics{{
    {"add", Opcode::Adc},
    {"sub", Opcode::Sbc},
    {"mul", Opcode::Mult0},
    {"mulmid", Opcode::Mult1},
    {"mulhigh", Opcode::Mult2},
    {"shr", Opcode::Shr},
    {"shl", Opcode::Shl},
    {"and", Opcode::And},
    {"or", Opcode::Or},
    {"xor", Opcode::Xor},
    {"not", Opcode::Not},
    {"abs", Opcode::Abs},
    {"min", Opcode::Min},
    {"max", Opcode::Max},
}};
static_assert(kBasics.size() == static_cast<int>(Basic::Max) + 1);

Opcode after(Opcode first, std::ptrdiff_t places) {
  return static_cast<Opcode>(static_cast<int>(first) + places);
}

int places_after(Opcode first, Opcode opcode) {
  return static_cast<int>(opcode) - static_cast<int>(first);
}

Encoding encoded(Opcode opcode, bool is_signed) {
  Encoding encoding{{.opcode = opcode, .is_signed = is_signed}};
  if (opcode == Opcode::Sbc || opcode == Opcode::SubAdd || opcode == Opcode::SubSub) {
    encoding.instruction.constants[kCarry] = 1;
  }
  if (opcode == Opcode::Shr) {
    encoding.ports = {0, 2, 1};
  }
  return encoding;
}

/// The instruction that gives a compound's bit, with the compound's word as both a and b.
Instruction passing(Instruction instruction) {
  instruction.opcode = Opcode::Or;
  return instruction;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Compound parse() && {
    Compound compound = tree();
    skip_spaces();
    expect(rest_.empty(), "its end");
    if (basics_ < 2) {
      fail(ErrorKind::Value, "{:?} is no compound: it needs two operations at least", text_);
    }
    return compound;
  }

 private:
  void expect(bool is_met, std::string_view wanted) const {
    if (!is_met) {
      fail(ErrorKind::Value, "{:?} is no compound: expected {} at character {}", text_, wanted,
           text_.size() - rest_.size() + 1);
    }
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  void take(std::string_view mark) {
    skip_spaces();
    expect(rest_.starts_with(mark), fmt::format("'{}'", mark));
    rest_.remove_prefix(mark.size());
  }

  Compound tree() {
    skip_spaces();
    const std::string_view word = rest_.substr(0, rest_.find_first_of("(), "));
    if (word == "a" || word == "b" || word == "c") {
      take(word);
      return {.operand = word[0] - 'a'};
    }
    const auto* found = std::ranges::find(kBasics, word, [](const auto& row) { return row.first; });
    expect(found != kBasics.end(),
           "a, b, c, add, sub, mul, mulmid, mulhigh, shr, shl, and, or, xor, not, abs, min or max");
    if (++basics_ > kMostBasics) {
      fail(ErrorKind::Value, "{:?} is no compound: it has over {} operations", text_, kMostBasics);
    }
    const auto basic = static_cast<Basic>(found - kBasics.begin());
    Compound compound{basic};
    take(word);
    take("(");
    compound.parts.push_back(tree());
    if (!is_unary(basic)) {
      take(",");
      compound.parts.push_back(tree());
    }
    take(")");
    return compound;
  }

  std::string_view text_;
  std::string_view rest_;
  int basics_ = 0;
};

}  // namespace

Opcode opcode_of(Basic basic) {
  return kBasics[static_cast<int>(basic)].second;
}

Encoding encoding_of(const Chip& chip, Basic basic, bool is_signed) {
  if (basic < Basic::Min || !has_operation(chip, Opcode::MinMax)) {
    return encoded(opcode_of(basic), is_signed);
  }
  // The bound that is not needed is one that no word passes.
  Encoding encoding = encoded(Opcode::MinMax, is_signed);
  if (basic == Basic::Min) {
    encoding.instruction.constants[2] = is_signed ? 0x8000 : 0;
  } else {
    encoding.instruction.constants[1] = is_signed ? 0x7FFF : 0xFFFF;
    encoding.ports = {0, 2, 1};
  }
  return encoding;
}

Encoding encoding_of(const Chip& chip, int compound, bool is_signed) {
  const std::vector<Compound>& named = onyx_compounds();
  const auto found = std::ranges::find(named, chip.pe.compounds.at(compound));
  return encoded(found == named.end() ? after(Opcode::FirstCompound, compound)
                                      : after(Opcode::MulAdd, found - named.begin()),
                 is_signed);
}

Outcome execute(const Chip& chip, const Instruction& instruction,
                const std::array<Word, 6>& operands) {
  if (instruction.opcode < Opcode::FirstCompound) {
    return execute(instruction, operands);
  }
  Outcome outcome;
  Burst cycle{.cycles = 1, .words = &outcome.word};
  std::ranges::transform(operands, cycle.operands.begin(), [](const Word& word) { return &word; });
  const auto operate = [&](Opcode opcode, const Burst& own, int) {
    const Outcome inner = execute({opcode, instruction.is_signed}, own.operands_in(0));
    own.words[0] = inner.word;
    outcome.hazard = std::max(outcome.hazard, inner.hazard);
  };
  for_each_operation(*compound_of(chip, instruction.opcode), cycle, operate);
  std::array<Word, 6> passed = operands;
  passed[0] = passed[1] = outcome.word;
  outcome.bit = execute(passing(instruction), passed).bit;
  return outcome;
}

void execute_burst(const Chip& chip, const Instruction& instruction, const Burst& burst) {
  if (instruction.opcode < Opcode::FirstCompound) {
    execute_burst(instruction, burst);
    return;
  }
  const auto operate = [&](Opcode opcode, const Burst& own, int) {
    execute_burst({opcode, instruction.is_signed}, own);
  };
  PieceOf<Word> room;
  for (int done = 0; done < burst.cycles; done += kPieceCycles) {
    Burst piece = piece_at(burst, done);
    piece.words = piece.words == nullptr ? room.data() : piece.words;
    for_each_operation(*compound_of(chip, instruction.opcode), piece, operate);
    piece.operands[0] = piece.operands[1] = std::exchange(piece.words, nullptr);
    execute_burst(passing(instruction), piece);
  }
}

bool has_operation(const Chip& chip, Opcode opcode) {
  if (opcode == Opcode::Min || opcode == Opcode::Max) {
    return !has_operation(chip, Opcode::MinMax);
  }
  const Compound* compound = compound_of(chip, opcode);
  if (opcode >= Opcode::FirstCompound) {
    return compound != nullptr && std::ranges::count(onyx_compounds(), *compound) == 0;
  }
  return compound == nullptr || std::ranges::count(chip.pe.compounds, *compound) > 0;
}

const Compound* compound_of(const Chip& chip, Opcode opcode) {
  if (opcode >= Opcode::MulAdd && opcode <= Opcode::MulShr) {
    return &onyx_compounds()[places_after(Opcode::MulAdd, opcode)];
  }
  const int place = places_after(Opcode::FirstCompound, opcode);
  return place >= 0 && place < std::ssize(chip.pe.compounds) ? &chip.pe.compounds[place] : nullptr;
}

std::string to_string(const Compound& compound) {
  if (!compound.basic) {
    return {static_cast<char>('a' + compound.operand)};
  }
  std::string text(kBasics[static_cast<int>(*compound.basic)].first);
  for (const Compound& part : compound.parts) {
    text += &part == compound.parts.data() ? '(' : ',';
    text += to_string(part);
  }
  return text + ')';
}

Compound parse_compound(std::string_view text) {
  return Parser(text).parse();
}

int count_basics(const Compound& compound) {
  int basics = compound.basic ? 1 : 0;
  for (const Compound& part : compound.parts) {
    basics += count_basics(part);
  }
  return basics;
}

const std::vector<Compound>& onyx_compounds() {
  static const std::vector<Compound> compounds{
      parse_compound("add(mul(a,b),c)"), parse_compound("sub(mul(a,b),c)"),
      parse_compound("add(add(a,b),c)"), parse_compound("sub(add(a,b),c)"),
      parse_compound("add(sub(a,b),c)"), parse_compound("sub(sub(a,b),c)"),
      parse_compound("max(min(a,b),c)"), parse_compound("shr(mul(a,b),c)")};
  return compounds;
}

}  // namespace fibril::onyx
