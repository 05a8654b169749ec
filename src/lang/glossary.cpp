#include "lang/glossary.hpp"

#include <algorithm>
#include <set>

#include "lang/print.hpp"

namespace fibril::lang {
namespace {

const Program kNoProgram;

/// The indices to which plain subscripts give the right extent, and no other.
std::set<int> implied_indices(const Equation& equation, std::span<const Shape> shapes) {
  std::set<std::pair<int, std::size_t>> shifted;
  std::vector<std::tuple<int, int, std::size_t>> plain;
  bool reduces_in_subscript = false;  // where a reduction needs an extent
  visit(equation.body, [&](const Expr& node) {
    for (std::size_t axis = 0; node->kind == Kind::Access && axis < node->operands.size(); ++axis) {
      reduces_in_subscript |= node->reduces;
      if (node->operands[axis]->kind == Kind::Index) {
        plain.emplace_back(node->operands[axis]->id, node->id, axis);
      } else {
        shifted.emplace(node->id, axis);
      }
    }
  });
  std::set<int> implied;
  for (const auto& [index, tensor, axis] : plain) {
    if (!shifted.contains({tensor, axis}) && !reduces_in_subscript) {
      implied.insert(index);
    }
  }
  for (const auto& [index, tensor, axis] : plain) {
    if (shapes[tensor][axis] != equation.extents[index]) {
      implied.erase(index);
    }
  }
  return implied;
}

class EquationWriter {
 public:
  EquationWriter(const Glossary& glossary, const Equation& equation, builder::Builder namer)
      : glossary_(glossary),
        equation_(equation),
        builder_(std::move(namer)),
        implied_(implied_indices(equation, glossary.shapes)) {}

  std::string run() {
    const builder::List<builder::Binding> left = bind(equation_.left);
    return statement(glossary_.names[equation_.tensor], left, write(*equation_.body));
  }

 private:
  [[nodiscard]] builder::Symbol symbol(int tensor) const {
    return builder::Symbol(glossary_.names[tensor]);
  }

  /// A long extent is written as an input's size, so that one text serves many lengths.
  [[nodiscard]] builder::Expression spell(std::int64_t extent) const {
    constexpr std::int64_t kShort = 16;
    for (const int input : glossary_.program.inputs) {
      const Shape& shape = glossary_.shapes[input];
      if (const auto axis = std::ranges::find(shape, extent);
          extent > kShort && axis != shape.end()) {
        return symbol(input).size(static_cast<int>(axis - shape.begin()));
      }
    }
    return extent;
  }

  builder::List<builder::Binding> bind(std::span<const int> indices) {
    builder::List<builder::Binding> bindings;
    for (const int index : indices) {
      const builder::Index own(builder_.fresh(equation_.wishes[index]));
      indices_.insert_or_assign(index, own);
      bindings.push_back(implied_.contains(index) ? own
                                                  : own.below(spell(equation_.extents[index])));
    }
    return bindings;
  }

  builder::Expression write(const Node& node) {
    const builder::List<builder::Binding> reduced = bind(node.indices);
    builder::List<builder::Expression> operands;
    for (const Expr& operand : node.operands) {
      operands.push_back(write(*operand));
    }
    switch (node.kind) {
      case Kind::Literal: return node.value;
      case Kind::Index: return indices_.at(node.id);
      case Kind::Extent: {
        if (node.id < 0) {
          return spell(node.value.as_integer());
        }
        const Index& sized = glossary_.program.indices[node.id];
        return symbol(sized.sized_tensor).size(sized.sized_axis);
      }
      case Kind::Access: return symbol(node.id)(operands);
      case Kind::Call:
        return builder::call(node.op == Op::Cast ? name_of(node.dtype) : info_of(node.op).spelling,
                             operands);
      case Kind::Reduce: return builder::reduce(reduction_name(node.op), reduced, operands[0]);
      case Kind::Scan: return builder::scan(scan_name(node.op), indices_.at(node.id), operands[0]);
      case Kind::Select: return write_select(node, reduced, operands);
      case Kind::Recurrence: return operands[0];
      default: return write_previous(node.id);
    }
  }

  [[nodiscard]] builder::Expression write_select(
      const Node& node, const builder::List<builder::Binding>& reduced,
      const builder::List<builder::Expression>& operands) const {
    switch (selection_of(node)) {
      case Selection::Best: return builder::reduce(selection_name(node), reduced, operands[0]);
      case Selection::Ranked:
        return builder::argtopk(reduced[0], indices_.at(node.operands[1]->id), operands[0]);
      default: return builder::topk(indices_.at(ranked_index(node)), operands[2], operands[0]);
    }
  }

  [[nodiscard]] builder::Expression write_previous(int along) const {
    builder::List<builder::Expression> subscripts;
    for (const int index : equation_.left) {
      const builder::Expression& own = indices_.at(index);
      subscripts.push_back(index == along ? own - 1 : own);
    }
    return symbol(equation_.tensor)(subscripts);
  }

  const Glossary& glossary_;
  const Equation& equation_;
  builder::Builder builder_;
  std::set<int> implied_;
  std::map<int, builder::Index> indices_;
};

}  // namespace

Shape Equation::shape_of(std::span<const int> indices) const {
  Shape shape;
  for (const int index : indices) {
    shape.push_back(extents[index]);
  }
  return shape;
}

Glossary::Glossary() : program(kNoProgram) {}

Glossary::Glossary(const Program& source, const Checked& checked)
    : program(source), extents(checked.extents), shapes(checked.shapes) {
  for (const Symbol& symbol : source.tensors) {
    names.push_back(namer_.fresh(symbol.name));
  }
}

int Glossary::add(std::string_view wish, Shape shape) {
  names.push_back(namer_.fresh(wish));
  shapes.push_back(std::move(shape));
  return static_cast<int>(names.size()) - 1;
}

std::string Glossary::write(const Equation& equation) const {
  return EquationWriter(*this, equation, namer_).run();
}

}  // namespace fibril::lang
