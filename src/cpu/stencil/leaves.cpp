#include "cpu/stencil/leaves.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace fibril::cpu::stencil {
namespace {

/// Beyond these, shuffles and lines cost more than the loops of a plain nest.
constexpr std::int64_t kMostItems = 32;
constexpr std::size_t kMostInputs = 48;

Node along_axis(Axis axis, Node node) {
  node.by_row = axis == Axis::Row;
  node.by_column = axis == Axis::Column;
  return node;
}

/// The place of the first of `items` that `matches`, which is `item` if there was none.
template <class Item, class Matches>
int find_or_add(std::vector<Item>& items, const Item& item, const Matches& matches) {
  const auto place = std::ranges::find_if(items, matches) - items.begin();
  if (place == std::ssize(items)) {
    items.push_back(item);
  }
  return static_cast<int>(place);
}

Scalar entry_of(const Tensor& table, std::int64_t position) {
  return Scalar::load(table.dtype(), table.values().data() + position * size_of(table.dtype()));
}

}  // namespace

int Leaves::size_number(std::int64_t value) {
  return find_or_add(pipeline_.sizes, value, [&](std::int64_t known) { return known == value; });
}

int Leaves::table_number(int tensor) {
  Table table{tensor};
  if (source_.operands[tensor] == nullptr) {
    table.values = *source_.constants.values(tensor);
  }
  return find_or_add(pipeline_.tables, table,
                     [&](const Table& known) { return known.tensor == tensor; });
}

Ref Leaves::size(std::int64_t value) {
  return graph_.add({.form = Form::Size, .id = size_number(value), .range = {value, value}});
}

Ref Leaves::coordinate(const Subscript& index, std::int64_t extent) {
  if (index.axis == Axis::None) {
    return graph_.literal(index.first);
  }
  return graph_.add(along_axis(index.axis, {.form = Form::Coordinate,
                                            .first = index.first,
                                            .step = index.step,
                                            .range = {0, extent - 1}}));
}

Ref Leaves::inside(const Subscript& subscript, std::int64_t extent) {
  std::vector own{subscript};
  const Offset shift = remove_shift(own);
  const int cells = size_number(ceil_divide(extent - own[0].first, subscript.step));
  const Node node{.form = Form::Inside, .dtype = DType::Bool, .id = cells, .range = {0, 1}};
  return graph_.shift(graph_.add(along_axis(subscript.axis, node)), shift);
}

Ref Leaves::read(int tensor, std::vector<Subscript> subscripts) {
  const Tensor& operand = *source_.operands[tensor];
  const int rows = mode_along(subscripts, Axis::Row);
  const int columns = mode_along(subscripts, Axis::Column);
  const int unit_mode = unit_stride_mode(*operand.pattern());
  require(std::ranges::count(subscripts, Axis::Row, &Subscript::axis) <= 1 &&
          std::ranges::count(subscripts, Axis::Column, &Subscript::axis) <= 1);
  require(columns < 0 || rows < 0 || unit_mode != rows);
  Stream stream{tensor, operand.dtype()};
  std::int64_t item = 0;
  std::int64_t items = 1;
  if (columns >= 0) {
    item = std::exchange(subscripts[columns].first, 0);
    items = subscripts[columns].step;
    for (int mode = columns + 1; unit_mode != columns && mode < operand.rank(); ++mode) {
      if (const std::int64_t size = operand.shape()[mode]; mode != rows && size <= kMostChannels) {
        stream.inner.push_back(mode);
        item = item * size + std::exchange(subscripts[mode].first, 0);
        items *= size;
        require(items <= kMostItems);
      }
    }
  }
  require(items <= kMostItems && pipeline_.inputs.size() < kMostInputs);
  stream.items = static_cast<int>(items);
  stream.subscripts = std::move(subscripts);
  const int number = find_or_add(pipeline_.inputs, stream, [&](const Stream& known) {
    return known.tensor == tensor && known.subscripts == stream.subscripts;
  });
  return graph_.add({.form = Form::Read,
                     .dtype = operand.dtype(),
                     .id = number,
                     .first = item,
                     .step = items,
                     .range = range_of(operand.dtype()),
                     .by_row = rows >= 0,
                     .by_column = columns >= 0});
}

Ref Leaves::lookup(int tensor, const std::vector<Ref>& subscripts) {
  const Shape& shape = source_.checked.shapes[tensor];
  const DType dtype = source_.checked.tensors[tensor].dtype;
  const bool is_constant = source_.constants.has(tensor);
  const Tensor* table = is_constant ? source_.constants.values(tensor) : source_.operands[tensor];
  require(table != nullptr && saturating_product(shape) <= kMostTableEntries);
  const auto with = [&](Op op, const Ref& a, const Ref& b) {
    return graph_.call(op, DType::Int64, {a, b});
  };
  Ref position = graph_.literal(std::int64_t{0});
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    require(graph_[subscripts[mode]].range.is_within({0, shape[mode] - 1}));
    position =
        with(Op::Add, with(Op::Multiply, position, graph_.literal(shape[mode])), subscripts[mode]);
  }
  const auto last = static_cast<std::int64_t>(graph_[position].range.high);
  auto first = static_cast<std::int64_t>(graph_[position].range.low);
  if (is_constant && first == last) {
    return graph_.literal(entry_of(*table, first));
  }
  Range range = is_constant ? range_of(entry_of(*table, first)) : range_of(dtype);
  for (std::int64_t at = first; is_constant && at <= last; ++at) {
    range = unite(range, range_of(entry_of(*table, at)));
  }
  Node node{.form = Form::Lookup, .dtype = dtype, .id = table_number(tensor), .range = range};
  if (first < last) {
    first -= first % kMostLanes;  // so that registers of entries are aligned
    const DType lane = last - first <= range_of(DType::UInt16).high ? DType::UInt16 : DType::Int32;
    node.operands = {graph_.cast(with(Op::Add, position, graph_.literal(-first)), lane)};
  }
  node.first = first;
  node.step = last - first + 1;
  return graph_.add(std::move(node));
}

}  // namespace fibril::cpu::stencil
