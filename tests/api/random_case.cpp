// Makes a random case's operands, prints it, and shrinks it.

#include "api/random_case.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "base/text.hpp"
#include "lang/program.hpp"
#include "tensor/arrays.hpp"
#include "tensor/convert.hpp"
#include "tensor/dense.hpp"

namespace fibril::testing {
namespace {

using Layout = RandomOperand::Layout;

std::int64_t extent_of(const RandomCase& source, char index) {
  return source.sizes[source.index_classes[index - 'i']];
}

/// A `?` is the extent of the index before it.
std::string text_of(const Formula& formula, const RandomCase& source) {
  std::string text;
  auto operand = formula.operands.begin();
  for (const char letter : formula.text) {
    if (letter == '?') {
      text += std::to_string(extent_of(source, text.end()[-2]));
    } else {
      text += letter == '$' ? text_of(*operand++, source) : std::string(1, letter);
    }
  }
  return text;
}

Scalar random_value(const RandomOperand& operand, const RandomCase& source,
                    std::mt19937_64& engine) {
  if (operand.lookup_class >= 0) {
    return Scalar(engine() % source.sizes[operand.lookup_class]).cast(operand.dtype);
  }
  const auto draw = [&] {
    return static_cast<double>(engine() % 5) -
           (kind_of(operand.dtype) > DTypeKind::Unsigned ? 1 : 0);
  };
  const double real = draw();
  return Scalar(std::complex(real, is_complex(operand.dtype) ? draw() : 0)).cast(operand.dtype);
}

/// The same dense values, every other item of a larger array or backwards.
Tensor with_strides(const Tensor& dense, bool reversed) {
  const auto item = static_cast<std::int64_t>(size_of(dense.dtype()));
  Shape strides = dense.pattern()->strides;
  for (std::int64_t& stride : strides) {
    stride *= reversed ? -1 : 2;
  }
  const Buffer room = Buffer::zeroed(reversed ? dense.nnz() : 2 * dense.nnz() - 1, item);
  const Buffer first(room.data() + (reversed ? (dense.nnz() - 1) * item : 0), room.bytes(),
                     room.owner());
  const Tensor view = Tensor::view(dense.dtype(), dense.shape(), first, strides);
  copy_dense(dense, view);
  return view.with_fill(dense.fill());
}

Tensor make_operand(const RandomOperand& operand, const RandomCase& source) {
  std::mt19937_64 engine(source.data_seed * 1000 + std::stoi(operand.name.substr(1)));
  Shape shape;
  for (const Axis& axis : operand.axes) {
    shape.push_back(source.sizes[axis.size_class] + axis.extra);
  }
  const Format format = Format::parse(operand.format, static_cast<int>(shape.size()));
  const double density = format.is_dense() ? 1 : source.density;
  Entries entries = random_tensor(shape, operand.dtype, engine(), density).to_entries();
  for (std::int64_t at = 0; at < entries.count; ++at) {
    random_value(operand, source, engine)
        .store(entries.values.data() + at * size_of(operand.dtype));
  }
  Tensor tensor = Tensor::from_entries(entries, format, operand.fill);
  if (operand.layout == Layout::Plain || tensor.nnz() == 0) {
    return tensor;
  }
  if (operand.layout == Layout::Weak) {
    return Tensor::number(tensor.item());
  }
  const std::vector<DType> wide(format.depth(), DType::Int64);
  return tensor.is_dense() ? with_strides(tensor, operand.layout == Layout::Reversed)
                           : with_index_dtypes(tensor, wide, wide);
}

std::string python_number(const Scalar& value) {
  return value.dtype() == DType::Bool ? std::to_string(value.as_integer()) : value.to_string();
}

std::string python_list(const std::vector<std::string>& names) {
  return "[" + join(names, ", ", [](const std::string& name) { return "'" + name + "'"; }) + "]";
}

std::string python_tensor(const Tensor& tensor) {
  if (tensor.is_weak()) {
    return python_number(tensor.item());
  }
  const Entries entries = tensor.to_entries();
  const auto list = [&](const auto& item) {
    std::string text = "[";
    for (std::int64_t at = 0; at < entries.count; ++at) {
      text += item(at) + ",";
    }
    return text + "]";
  };
  const std::string coordinates = join(entries.coordinates, ", ", [&](const IndexArray& mode) {
    return list([&](std::int64_t at) { return std::to_string(mode[at]); });
  });
  const std::string values = list([&](std::int64_t at) {
    return python_number(
        Scalar::load(entries.dtype, entries.values.data() + at * size_of(entries.dtype)));
  });
  return fmt::format("fb.from_coo([{}], fb.tensor({}, dtype='{}'), [{}], '{}', {})", coordinates,
                     values, name_of(tensor.dtype()),
                     join(tensor.shape(), ",", [](auto size) { return std::to_string(size); }),
                     tensor.format().to_string(), python_number(tensor.fill()));
}

/// Each way to replace one node by one of its operands.
std::vector<Formula> simpler_formulas(const Formula& formula) {
  std::vector<Formula> simpler = formula.operands;
  for (std::size_t at = 0; at < formula.operands.size(); ++at) {
    for (Formula& operand : simpler_formulas(formula.operands[at])) {
      simpler.push_back(formula);
      simpler.back().operands[at] = std::move(operand);
    }
  }
  return simpler;
}

}  // namespace

Instance instantiate(const RandomCase& source) {
  const std::string text = join(source.statements, "; ", [&](const RandomStatement& statement) {
    return statement.left + "= " + text_of(statement.right, source);
  });
  const lang::Program program = lang::read_program(text);
  Instance instance{text, {}, source.options};
  for (const RandomOperand& operand : source.operands) {
    if (std::ranges::count(program.tensors, operand.name, &lang::Symbol::name) > 0) {
      instance.operands.emplace(operand.name, make_operand(operand, source));
    }
  }
  Options& options = instance.options;
  for (const lang::Index& index : program.indices) {
    if (index.name.size() == 1) {
      options.extents[index.name] = extent_of(source, index.name[0]);
    }
  }
  std::erase_if(options.order,
                [&](const std::string& name) { return !options.extents.contains(name); });
  std::erase_if(options.constant,
                [&](const std::string& name) { return !instance.operands.contains(name); });
  return instance;
}

std::string describe(const RandomCase& source) {
  const auto [program, operands, options] = instantiate(source);
  std::string text =
      fmt::format("fb.set_num_threads({})\nfb.compile('{}',\n", source.threads, program);
  for (const auto& [name, tensor] : operands) {
    text += fmt::format("  {}={},\n", name, python_tensor(tensor));
  }
  text += options.format ? fmt::format("  format='{}',\n", *options.format) : "";
  text += options.fuse ? fmt::format("  fuse={},\n", *options.fuse ? "True" : "False") : "";
  text += options.prune ? "  prune=True,\n" : "";
  const std::string extents = join(options.extents, ", ", [](const auto& extent) {
    return fmt::format("{}={}", extent.first, extent.second);
  });
  return text + fmt::format(
                    "  order={}, outputs={}, constant={}, extents=dict({}))()\n"
                    "# vector unit {}, as if large: {}, as if huge: {}\n",
                    python_list(options.order), python_list(options.outputs),
                    python_list(options.constant), extents, source.vector_unit, source.acts_large,
                    source.avoids_arrays);
}

std::vector<RandomCase> simplifications(const RandomCase& source) {
  std::vector<RandomCase> simpler;
  const auto add_if = [&](bool differs, const auto& change) {
    if (differs) {
      change(simpler.emplace_back(source));
    }
  };
  add_if(!source.options.outputs.empty(), [](RandomCase& copy) { copy.options.outputs.clear(); });
  add_if(source.options.format.has_value(), [](RandomCase& copy) { copy.options.format.reset(); });
  for (std::size_t at = 0; at < source.statements.size(); ++at) {
    add_if(source.statements.size() > 1,
           [&](RandomCase& copy) { copy.statements.erase(copy.statements.begin() + at); });
    for (const Formula& formula : simpler_formulas(source.statements[at].right)) {
      add_if(true, [&](RandomCase& copy) { copy.statements[at].right = formula; });
    }
  }
  add_if(!source.options.order.empty(), [](RandomCase& copy) { copy.options.order.clear(); });
  add_if(!source.options.constant.empty(), [](RandomCase& copy) { copy.options.constant.clear(); });
  add_if(source.options.fuse.has_value(), [](RandomCase& copy) { copy.options.fuse.reset(); });
  add_if(source.options.prune, [](RandomCase& copy) { copy.options.prune = false; });
  add_if(source.threads > 1, [](RandomCase& copy) { copy.threads = 1; });
  add_if(source.acts_large, [](RandomCase& copy) { copy.acts_large = false; });
  add_if(source.avoids_arrays, [](RandomCase& copy) { copy.avoids_arrays = false; });
  for (std::size_t at = 0; at < source.sizes.size(); ++at) {
    add_if(source.sizes[at] > 1,
           [&](RandomCase& copy) { copy.sizes[at] = copy.sizes[at] * 2 / 3; });
  }
  for (std::size_t at = 0; at < source.operands.size(); ++at) {
    add_if(source.operands[at].format != "dense",
           [&](RandomCase& copy) { copy.operands[at].format = "dense"; });
    add_if(source.operands[at].layout != Layout::Plain,
           [&](RandomCase& copy) { copy.operands[at].layout = Layout::Plain; });
  }
  return simpler;
}

}  // namespace fibril::testing
