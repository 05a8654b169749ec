#include "cpu/stencil/pass.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "cpu/stencil/lanes.hpp"

namespace fibril::cpu {
namespace {

using namespace stencil;
using ir::Number;
using ir::Value;

class PassEmitter {
 public:
  PassEmitter(const Pipeline& pipeline, int pass, const VectorUnit& unit)
      : pipeline_(pipeline),
        graph_(pipeline.graph),
        number_(pass),
        pass_(pipeline.passes[pass]),
        unit_(unit) {
    for (int buffer = 0; buffer < std::ssize(pipeline.buffers); ++buffer) {
      buffer_of_[pipeline.buffers[buffer].node] = buffer;
    }
  }

  ir::Function run() {
    builder_.for_range(0, builder_.parameter(5), pass_.lanes, [&](const Value& cell) {
      own_.cell = unslid_.cell = cell;
      ahead_.cell = cell + pass_.lanes;
      for (const Line& line : pass_.lines) {
        if (line.of == Line::Of::NextInput) {
          fetch(line);
        } else if (line.of == Line::Of::Output) {
          write_output(line);
        } else if (line.of == Line::Of::Buffer && pipeline_.buffers[line.id].pass == number_) {
          const LineBuffer& buffer = pipeline_.buffers[line.id];
          const Number plane = whole({buffer.node, buffer.anchor});
          ir::store_number(address(line, 0, plane.dtype), plane);
        }
      }
    });
    return builder_.finish();
  }

 private:
  /// The vector of cells at which planes are being computed.
  struct Place {
    Value cell = 0;
    std::map<Ref, Number> known;
  };

  Value word(int parameter, std::int64_t place, ir::Type type) {
    const Value words = builder_.parameter(parameter);
    return builder_.at_entry([&] { return load_input(offset(words, place, 8), type); });
  }

  Value start_of(const Line& line) {
    return word(0, std::ranges::lower_bound(pass_.lines, line) - pass_.lines.begin(), ir::kPointer);
  }

  Value address(const Line& line, std::int64_t column, DType dtype, int items = 1) {
    const std::size_t bytes = size_of(dtype) * items;
    return offset(offset(start_of(line), place_->cell, bytes), column, bytes);
  }

  /// An instruction needs a builder, which a constant does not have.
  Value owned(const Value& value) {
    return value.is_constant() ? builder_.variable(value).get() : value;
  }

  Number whole(const Ref& plane) {
    const Number number = broadcast(value(plane), pass_.lanes);
    return {number.dtype, owned(number.real)};
  }

  void fetch(const Line& line) {
    const Stream& stream = pipeline_.inputs[line.id];
    const auto bytes =
        static_cast<std::int64_t>(size_of(stream.dtype)) * stream.items * pass_.parts;
    const Value start =
        offset(start_of(line), (own_.cell * bytes) >> std::countr_zero(unsigned{kLineParts}), 1);
    for (std::int64_t done = 0; done * kLineParts < bytes * pass_.lanes; done += kCacheLine) {
      prefetch(offset(start, done, 1));
    }
  }

  void write_output(const Line& line) {
    const Stream& stream = pipeline_.outputs[line.id];
    std::vector<Number> planes;
    planes.reserve(stream.values.size());
    for (const Ref& plane : stream.values) {
      planes.push_back(whole(plane));
    }
    store_interleaved(address(line, 0, planes[0].dtype, stream.items), planes, unit_);
  }

  Number value(const Ref& plane) {
    if (const auto found = place_->known.find(plane); found != place_->known.end()) {
      return found->second;
    }
    const auto kept = buffer_of_.find(plane.node);
    if (kept == buffer_of_.end() || pipeline_.buffers[kept->second].pass == number_) {
      return place_->known[plane] = compute(graph_[plane], plane.at);
    }
    const DType dtype = graph_[plane].dtype;
    const std::int64_t column = plane.at.column - pipeline_.buffers[kept->second].anchor.column;
    const Value pointer = address({Line::Of::Buffer, kept->second, plane.at.row}, column, dtype);
    return place_->known[plane] = ir::load_number(pointer, dtype, pass_.lanes, true, true);
  }

  Value whole_at(Place& place, const Ref& plane) {
    place_ = &place;
    const Value result = whole(plane).real;
    place_ = &own_;
    return result;
  }

  /// The plane is computed a vector ahead, and the loop carries it to its next turn.
  Number slide(const Node& node, const Offset& at) {
    const Ref plane = graph_.shift(node.operands[0], at);
    if (place_ != &own_) {
      return value(graph_.shift(plane, {0, node.first}));
    }
    if (node.step > pass_.lanes) {
      return {node.dtype, whole_at(unslid_, graph_.shift(plane, {0, node.first}))};
    }
    if (!windows_.contains(plane)) {
      ir::Variable carried;
      builder_.at_entry([&] {
        carried = builder_.variable(whole_at(first_, plane));
        return Value();
      });
      windows_[plane] = {carried.get(), whole_at(ahead_, plane)};
      carried.set(windows_[plane].second);
    }
    std::vector<int> lanes(pass_.lanes);
    std::iota(lanes.begin(), lanes.end(), static_cast<int>(node.first));
    return {node.dtype, shuffle(windows_[plane].first, windows_[plane].second, std::move(lanes))};
  }

  Number compute(const Node& node, const Offset& at) {
    if (node.form == Form::Slide) {
      return slide(node, at);
    }
    std::vector<Number> operands;
    operands.reserve(node.operands.size());
    for (const Ref& operand : node.operands) {
      operands.push_back(value(graph_.shift(operand, at)));
    }
    switch (node.form) {
      case Form::Literal: return ir::constant_number(node.value);
      case Form::Size: return {node.dtype, word(1, node.id, ir::kInt64)};
      case Form::Coordinate: return {node.dtype, coordinate(node, at)};
      case Form::Inside: return {node.dtype, inside(node, at)};
      case Form::Read: return read(node, at);
      case Form::Lookup: return lookup(node, operands);
      case Form::HighProduct: {
        const DType wide = node.dtype == DType::Int16 ? DType::Int32 : DType::UInt32;
        const auto factor = [&](int side) {
          return convert(broadcast(operands[side].real, pass_.lanes), wide);
        };
        const Value product = factor(0) * factor(1);
        return {node.dtype, convert(product >> 16, node.dtype)};
      }
      default: return ir::apply(builder_, node.op, node.dtype, operands);
    }
  }

  Value coordinate(const Node& node, const Offset& at) {
    if (node.by_row) {
      return (builder_.parameter(3) + at.row) * node.step + node.first;
    }
    const Value first = (builder_.parameter(4) + at.column + place_->cell) * node.step + node.first;
    return builder_.ramp(ir::kInt64.with_lanes(pass_.lanes)) * node.step + first;
  }

  /// Columns are counted from the call's first, so that they fit 16 bits.
  Value inside(const Node& node, const Offset& at) {
    const Value size = word(1, node.id, ir::kInt64);
    if (node.by_row) {
      const Value row = builder_.parameter(3) + at.row;
      return (row >= 0) & (row < size);
    }
    const auto near = [&](const Value& column) {
      const Value cells = column - (builder_.parameter(4) + at.column);
      return convert(min(max(cells, 0), 0xffff), DType::UInt16);
    };
    const Value cells =
        builder_.ramp({DType::UInt16, pass_.lanes}) + convert(place_->cell, DType::UInt16);
    return (cells >= near(0)) & (cells < near(size));
  }

  Number read(const Node& node, const Offset& at) {
    const Stream& stream = pipeline_.inputs[node.id];
    const Line line{Line::Of::Input, node.id, at.row};
    if (!node.by_column) {
      return ir::load_number(start_of(line), node.dtype, 1, true, true);
    }
    return load_strided(address(line, at.column - stream.low.column, node.dtype, stream.items),
                        node.dtype, pass_.lanes, static_cast<int>(node.first), stream.items, unit_);
  }

  Number lookup(const Node& node, const std::vector<Number>& operands) {
    const Value table = offset(word(2, node.id, ir::kPointer), node.first, size_of(node.dtype));
    return operands.empty() ? ir::load_number(table, node.dtype, 1, true, true)
                            : look_up(table, node.dtype, node.step, owned(operands[0].real), unit_);
  }

  const Pipeline& pipeline_;
  const Graph& graph_;
  int number_;
  const Pass& pass_;
  const VectorUnit& unit_;
  ir::Builder builder_{
      {ir::kPointer, ir::kPointer, ir::kPointer, ir::kInt64, ir::kInt64, ir::kInt64}};
  std::map<int, int> buffer_of_;  // by node
  Place own_;
  Place unslid_;  // the same cells, inside a window that is too long to slide
  Place ahead_;
  Place first_;  // before the loop
  Place* place_ = &own_;
  std::map<Ref, std::pair<Value, Value>> windows_;  // a plane at `own_` and at `ahead_`
};

}  // namespace

ir::Function lower_pass(const Pipeline& pipeline, int pass, const VectorUnit& unit) {
  return PassEmitter(pipeline, pass, unit).run();
}

}  // namespace fibril::cpu
