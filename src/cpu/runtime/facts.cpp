#include "cpu/runtime/facts.hpp"

#include <algorithm>
#include <set>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "levels/level.hpp"
#include "tensor/arrays.hpp"

namespace fibril::cpu {
namespace {

/// Kernels are made for the exact value of a width up to this, so that it is one register tile.
constexpr std::int64_t kSmallWidth = 256;
/// Likewise for any other extent, such as a filter's.
constexpr std::int64_t kSmallExtent = 16;

/// The indices along which vectors may run, and those that a constant fixes. The others count rows,
/// samples or steps, and tend to differ from call to call.
std::vector<bool> find_widths(const lang::Checked& checked, const plan::Plan& facts) {
  std::vector<bool> widths(checked.extents.size());
  for (const lang::Statement& statement : checked.statements) {
    visit(statement.body, [&](const lang::Expr& node) {
      for (int mode = 0; node->kind == lang::Kind::Access && mode < std::ssize(node->operands);
           ++mode) {
        const plan::Storage& storage = facts.tensors[node->id];
        const bool is_last =
            storage.name.empty() && mode > 0 && mode + 1 == std::ssize(node->operands);
        if (is_last || storage.constant ||
            (mode == storage.unit_mode && storage.sizes.size() > 1)) {
          for (const int index : node->operands[mode]->free.items()) {
            widths[index] = true;
          }
        }
      }
    });
    if (statement.indices.size() > 1) {
      widths[statement.indices.back()] = true;
    }
  }
  return widths;
}

/// The sparse tensors that a statement reads beside another whose indices differ.
std::set<int> find_joined(const lang::Checked& checked) {
  std::set<int> joined;
  for (const lang::Statement& statement : checked.statements) {
    std::vector<const lang::Node*> reads;
    visit(statement.body, [&](const lang::Expr& node) {
      if (node->kind == lang::Kind::Access && checked.tensors[node->id].sparse &&
          node->operands.size() > 1) {
        reads.push_back(node.get());
      }
    });
    for (const lang::Node* read : reads) {
      if (read->free != reads[0]->free) {
        joined.insert({read->id, reads[0]->id});
      }
    }
  }
  return joined;
}

/// The first operand with the same index arrays.
int first_with_pattern(std::span<const Operand> operands, int input) {
  const Tensor& own = *operands[input].tensor;
  for (int earlier = 0; earlier < input && !own.is_dense(); ++earlier) {
    if (operands[earlier].tensor->pattern() == own.pattern()) {
      return earlier;
    }
  }
  return input;
}

/// BSR, as the CSR in which loops would read it.
void describe_blocked(const Pattern& pattern, plan::Storage& storage) {
  const BlockSides sides = sides_of(pattern.format);
  const DType index = index_dtype_for(std::max(pattern.shape[1], pattern.levels.back().positions));
  storage.format = Format::parse("csr", 2);
  storage.bounds = storage.coordinates = {index, index};
  storage.unit_mode = -1;
  storage.blocks = {sides, true,
                    pattern.shape[0] % sides[0] == 0 && pattern.shape[1] % sides[1] == 0};
}

plan::Storage storage_of(const Operand& operand) {
  const Pattern& pattern = *operand.tensor->pattern();
  plan::Storage storage = stored_as(pattern);
  storage.levels = statistics_of(pattern);
  storage.constant = operand.is_constant;
  storage.is_pruned = operand.is_constant && is_pruned(pattern);
  storage.is_diagonal = is_diagonal(pattern);
  for (const std::int64_t size : pattern.shape) {
    storage.sizes.push_back(static_cast<double>(bucket_of(size)));
  }
  if (operand.tensor->is_dense()) {
    storage.unit_mode = unit_stride_mode(pattern);
  } else if (levels::type_of(pattern.format.levels.back().kind).is_full) {
    storage.unit_mode = pattern.format.levels.back().mode;
  }
  if (pattern.format.is_blocked()) {
    describe_blocked(pattern, storage);
  } else if (const std::optional<FoundBlocks> found =
                 operand.is_constant ? find_blocks(pattern) : std::nullopt) {
    storage.blocks = {.sides = found->sides, .pad_empty_lines = found->pad_empty_lines};
  }
  return storage;
}

void add_format(Key& key, const Format& format) {
  for (const LevelFormat& level : format.levels) {
    key << level.kind << static_cast<std::uint8_t>(level.mode);
  }
  if (format.depth() == 4) {
    key << format.levels[0].scale << format.levels[1].scale;
  }
}

}  // namespace

plan::Storage stored_as(const Pattern& pattern) {
  plan::Storage storage{.format = pattern.format};
  for (const Level& level : pattern.levels) {
    storage.bounds.push_back(level.bounds.dtype);
    storage.coordinates.push_back(level.coordinates.dtype);
  }
  return storage;
}

Key signature_of(std::span<const Operand> operands, bool with_shapes) {
  Key key;
  for (int input = 0; input < std::ssize(operands); ++input) {
    const Tensor& tensor = *operands[input].tensor;
    key << operands[input].is_constant << first_with_pattern(operands, input);
    if (operands[input].is_constant) {
      continue;
    }
    key << tensor.is_weak() << tensor.fill() << unit_stride_mode(*tensor.pattern())
        << is_diagonal(*tensor.pattern());
    if (with_shapes) {
      key << tensor.shape();
    }
    add_format(key, tensor.format());
    for (int depth = 0; const Level& level : tensor.pattern()->levels) {
      const LevelStatistics lengths = sample_lengths(*tensor.pattern(), depth++);
      key << level.positions << level.bounds.dtype << level.coordinates.dtype << lengths.skew
          << lengths.is_steady;
    }
  }
  return key;
}

plan::Plan planning_facts(const lang::Program& program, const lang::Checked& checked,
                          std::span<const Operand> operands, const plan::Target& target,
                          bool compares_extents) {
  plan::Plan facts{
      .target = target, .types = checked.tensors, .exact_extents = checked.needs_exact_extents};
  facts.tensors.resize(program.tensors.size());
  const std::set<int> joined = find_joined(checked);
  double entries = 0;
  for (int input = 0; input < std::ssize(operands); ++input) {
    plan::Storage& storage = facts.tensors[program.inputs[input]] = storage_of(operands[input]);
    storage.name = program.tensors[program.inputs[input]].name;
    storage.pattern = program.inputs[first_with_pattern(operands, input)];
    if (joined.contains(program.inputs[input])) {
      storage.crowding =
          storage.pattern == program.inputs[input] || !joined.contains(storage.pattern)
              ? crowding_of(*operands[input].tensor->pattern())
              : facts.tensors[storage.pattern].crowding;
    }
    entries += storage.entries();
  }
  // Small problems share kernels whatever their sizes, since compiling would cost them the most.
  const bool specializes = entries >= static_cast<double>(target.entries_to_specialize);
  const std::vector<bool> widths = find_widths(checked, facts);
  std::map<std::int64_t, int> first_with_extent;
  for (int index = 0; index < std::ssize(program.indices); ++index) {
    const std::int64_t extent = checked.extents[index];
    const bool is_exact = specializes && extent <= (widths[index] ? kSmallWidth : kSmallExtent);
    const int twin = first_with_extent.emplace(extent, index).first->second;
    facts.indices.push_back(
        {program.indices[index].name, compares_extents ? twin : index, is_exact});
    facts.extents.push_back(is_exact || facts.exact_extents ? extent : bucket_of(extent));
  }
  return facts;
}

void assume_classes(plan::Plan& facts, const lang::Checked& checked, const lang::Resizer& resizer,
                    const lang::Modes& varying) {
  const auto class_of = [](std::int64_t extent) {
    std::int64_t nominal = extent == 0 ? 0 : plan::kLeastClass;
    while (ceil_divide(extent, plan::kClassRatio) > nominal) {
      nominal *= plan::kClassRatio;
    }
    return nominal;
  };
  std::map<std::int64_t, int> first_with_extent;
  for (int index = 0; index < std::ssize(facts.indices); ++index) {
    plan::Index& own = facts.indices[index];
    if (resizer.varies(index)) {
      own = {own.name, index, false, true};
      facts.extents[index] = class_of(checked.extents[index]);
    } else {
      own.origin = first_with_extent.emplace(checked.extents[index], index).first->second;
    }
  }
  for (const auto& [tensor, mode] : varying) {
    plan::Storage& storage = facts.tensors[tensor];
    if (mode < 0 || mode >= std::ssize(storage.sizes)) {
      fail(ErrorKind::Value, "{} has no mode {} that could vary", storage.name, mode);
    }
    storage.sizes[mode] = static_cast<double>(class_of(checked.shapes[tensor][mode]));
    for (int level = 0; level < storage.format.depth(); ++level) {
      storage.levels[level].fanout = storage.sizes[storage.format.levels[level].mode];
    }
  }
}

Key variant_key(const plan::Plan& facts, const lang::Checked& checked) {
  Key key;
  key << facts.extents << facts.exact_extents;
  for (const plan::Index& index : facts.indices) {
    key << index.origin << index.exact << index.varies;
  }
  for (const lang::TensorType& type : facts.types) {
    key << type.weak << type.sparse << type.fill << type.value.has_value() << type.value.value_or(0)
        << type.specials.nan << type.specials.plus_infinity << type.specials.minus_infinity
        << type.specials.negative;
  }
  for (const plan::Storage& storage : facts.tensors) {
    key << storage.sizes << storage.crowding << storage.bounds << storage.coordinates
        << storage.pattern << storage.unit_mode << storage.constant << storage.is_diagonal;
    add_format(key, storage.stored_format());
    key << (storage.blocks && storage.blocks->divide_shape);
    for (const LevelStatistics& level : storage.levels) {
      key << level.fanout << level.skew << level.is_steady << level.jumps;
    }
  }
  for (const lang::Statement& statement : checked.statements) {
    visit(statement.body, [&](const lang::Expr& node) { key << node->dtype << node->fits; });
  }
  return key;
}

}  // namespace fibril::cpu
