// Fused stencil pipelines against the interpreter, bit for bit. FIBRIL_PIPELINES says how many
// random ones.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "api/options.hpp"
#include "base/pages.hpp"
#include "base/system.hpp"
#include "cpu/runtime/costs.hpp"
#include "cpu/runtime/dispatcher.hpp"
#include "lang/interpreter.hpp"
#include "support/dice.hpp"
#include "support/tensors.hpp"
#include "tensor/dense.hpp"

namespace fibril::testing {
namespace {

/// Floats are eighths, so that none is NaN.
Tensor random_tensor(Dice& dice, DType dtype, const Shape& shape) {
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  for (std::int64_t at = 0; at < tensor.nnz(); ++at) {
    const int number = dice.between(-70000, 70000);
    const Scalar value = is_float(dtype) ? Scalar(number % 1000 / 8.0) : Scalar(number);
    value.cast(dtype).store(tensor.values().data() + at * size_of(dtype));
  }
  return tensor;
}

/// The same entries with gaps between them, backwards along an axis, or with the last axis first.
Tensor with_random_strides(Dice& dice, const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const int rank = tensor.rank();
  const int turn = rank == 3 && dice.one_in(3) ? 1 : 0;
  Shape strides(rank);
  std::int64_t items = 1;
  std::int64_t first = 0;
  for (int depth = rank; depth-- > 0;) {
    const int mode = (depth + rank - turn) % rank;
    items += dice.one_in(3) ? 1 : 0;
    strides[mode] = dice.one_in(4) ? -items : items;
    first += strides[mode] < 0 ? items * (shape[mode] - 1) : 0;
    items *= shape[mode];
  }
  const auto bytes = static_cast<std::int64_t>(size_of(tensor.dtype()));
  const Buffer memory = random_tensor(dice, tensor.dtype(), {items}).values();
  const Tensor view = Tensor::view(
      tensor.dtype(), shape,
      {memory.data() + first * bytes, memory.bytes() - first * bytes, memory.owner()}, strides);
  copy_dense(tensor, view);
  return view;
}

/// Statements over images (y,x) or (y,x,c), each of which reads earlier ones.
class RandomPipeline {
 public:
  explicit RandomPipeline(Dice& dice) : dice_(dice) {
    const Image input{"I", dice.one_in(6) ? dice.between(1, 6) : dice.between(7, 30),
                      dice.one_in(6) ? dice.between(1, 12) : dice.between(13, 200),
                      dice.one_in(2) ? 0 : dice.between(1, 4)};
    images_.push_back(input);
    Shape shape{input.rows, input.columns, input.channels};
    shape.resize(input.channels > 0 ? 3 : 2);
    const Tensor image = random_tensor(dice, type(), shape);
    inputs_.emplace("I", dice.one_in(3) ? with_random_strides(dice, image) : image);
    inputs_.emplace("T", random_tensor(dice, type(), {dice.among({256, 300, 1100, 2500})}));
    inputs_.emplace("W", random_tensor(dice, DType::Int8, {3, 3}));
    inputs_.emplace("G", random_tensor(dice, type(), {std::max(input.rows, input.columns)}));
    text = fmt::format(
        "K(r:3,s:3) = int8((index(r) * {} + index(s) * index(s)) % 5 - 2)\n"
        "L(v:700) = {}(index(v) * 7919 % 1013 - 300)\n",
        dice.below(4), name_of(type()));
    for (int count = dice.between(1, 4); count > 0; --count) {
      add_stage();
    }
    options.outputs = {images_.back().name};
    if (images_.size() > 2 && dice.one_in(4)) {
      options.outputs.push_back(images_[1].name);
    }
  }

  std::string text;
  Options options;
  Operands operands;

 private:
  struct Image {
    std::string name;
    int rows;
    int columns;
    int channels;
  };

  DType type() {
    using enum DType;
    return dice_.among(
        {UInt8, UInt8, Int8, Int16, Int16, UInt16, UInt16, Int32, UInt32, Int64, Float32, Float64});
  }

  std::string input(const std::string& name) {
    operands.emplace(name, inputs_.at(name));
    return name;
  }

  /// Sets `subscript` to the way in which a stage follows its source, and returns its extent.
  int resample(const std::string& index, int extent, std::string& subscript) {
    const int factor = dice_.among({2, 2, 3});
    const int way = dice_.below(8);
    subscript = way == 0   ? fmt::format("{}*{}", factor, index)
                : way == 1 ? fmt::format("({}+{})//{}", index, dice_.below(2), factor)
                           : index;
    const int scaled = way == 0 ? extent / factor : extent * (way == 1 ? factor : 1);
    return std::clamp(scaled + dice_.between(-4, 1), 1, 260);
  }

  void add_stage() {
    Image stage{fmt::format("S{}", images_.size())};
    stage.rows = resample("y", images_.back().rows, row_);
    stage.columns = resample("x", images_.back().columns, column_);
    stage.channels = dice_.one_in(3) ? dice_.between(1, 3) : 0;
    has_channels_ = stage.channels > 0;
    text += fmt::format("{}(y:{},x:{}{}) = {}({}) + {}\n", stage.name, stage.rows, stage.columns,
                        has_channels_ ? fmt::format(",c:{}", stage.channels) : "", name_of(type()),
                        formula(2), read(images_.back()));
    images_.push_back(stage);
  }

  std::string read(const Image& image, const std::string& row = "",
                   const std::string& column = "") {
    const std::string channel = has_channels_ ? "c" : std::to_string(dice_.below(2));
    return fmt::format("{}({}{:+}{},{}{:+}{}{})", image.name == "I" ? input("I") : image.name, row_,
                       dice_.between(-1, 2), row, column_, dice_.between(-1, 2), column,
                       image.channels > 0 ? "," + channel : "");
  }

  std::string window() {
    const std::string r = fmt::format("r{}", ++windows_);
    const std::string s = fmt::format("s{}", windows_);
    const std::string entry = read(images_.back(), "+" + r, "+" + s);
    if (dice_.one_in(2)) {
      return fmt::format("{}({}:2, {}:3, {})", dice_.among({"sum", "min", "max"}), r, s, entry);
    }
    return fmt::format("sum({0}, {1}, {2}({0},{1}) * {3})", r, s,
                       dice_.one_in(3) ? input("W") : "K", entry);
  }

  std::string leaf() {
    const char* index = dice_.among({"x", "y"});
    switch (dice_.below(10)) {
      case 0: return fmt::format("int16(index({}) * 3 - size({},1))", index, input("I"));
      case 1: return fmt::format("{}({}+1)", input("G"), index);
      case 2: return read(dice_.pick(images_));
      case 3:
      case 4:
      case 5: return window();
      default: return read(images_.back());
    }
  }

  std::string formula(int depth) {
    if (depth == 0) {
      return leaf();
    }
    const auto part = [&] { return formula(dice_.below(depth)); };
    const std::string a = part();
    const auto narrow = [&](const std::string& value) {
      return fmt::format("{}({})", dice_.among({"int8", "uint8", "int16", "uint16"}), value);
    };
    const int number = dice_.between(1, 17);
    switch (dice_.below(11)) {
      case 0: return fmt::format("{}({}, {})", dice_.among({"min", "max"}), a, part());
      case 1: return fmt::format("where({} < {}, {}, {})", a, part(), part(), number);
      case 2:
        return fmt::format("where(index({}) % {} == 1, {}, {})", dice_.among({"x", "y"}),
                           dice_.among({2, 2, 3, 7}), a, part());
      case 3: return fmt::format("{}(uint8({}))", input("T"), a);
      case 4: return fmt::format("L(clamp(int32({}), {}, 699))", a, number * number);
      case 5:
        return fmt::format("{}(int64(uint16({})) % {})", input("T"), a, inputs_.at("T").nnz());
      case 6:
        return narrow(
            fmt::format("(int32({}) * int32({})) >> {}", narrow(a), narrow(part()), number));
      case 7:
        return fmt::format("(int32({}) {} {})", narrow(a),
                           dice_.among({"//", "%", ">>", "<<", "&", "|", "*"}), number);
      case 8: return fmt::format("abs(int64({}) // max(int64({}), 1))", narrow(a), narrow(part()));
      default: return fmt::format("({} {} {})", a, dice_.among({"+", "-", "*"}), part());
    }
  }

  Dice& dice_;
  Operands inputs_;
  std::vector<Image> images_;
  std::string row_;
  std::string column_;
  bool has_channels_ = false;
  int windows_ = 0;
};

bool is_fused(const std::string& plan) {
  return plan.find("a pipeline that fuses") != std::string::npos;
}

/// Whether the program ran as a pipeline, on a target where small images have many tiles.
bool check_if_fused(const RandomPipeline& source, const VectorUnit& unit, Dice& dice) {
  const lang::Program program = lang::read_program(source.text);
  const std::vector<const Tensor*> inputs =
      api::arrange(api::tensor_names(program, program.inputs), source.operands);
  const plan::Request request = api::request_of(program, source.options);
  cpu::Dispatcher dispatcher(program, {}, request,
                             {.unit = unit,
                              .cache_bytes = dice.among({1, 1 << 20}),
                              .task_cycles = 4,
                              .entries_to_specialize = 0,
                              .costs = cpu::kCosts});
  std::vector<cpu::Operand> operands;
  operands.reserve(inputs.size());
  for (const Tensor* input : inputs) {
    operands.push_back({input, dice.one_in(4)});
  }
  if (!is_fused(dispatcher.explain(operands, Stage::Plan))) {
    return false;
  }
  const std::vector<Tensor> expected =
      lang::interpret(program, lang::check(program, inputs, {}), inputs);
  for (const int count : {1, 3}) {
    const ScopedThreads threads(count);
    const std::vector<Tensor> results = dispatcher.run(operands);
    for (std::size_t at = 0; at < results.size(); ++at) {
      EXPECT_TRUE(
          same_entries(results[at], expected[program.tensors[request.outputs[at]].statement]));
    }
  }
  return true;
}

TEST(Pipeline, RandomStencilsMatchTheInterpreter) {
  const int count = std::stoi(environment("FIBRIL_PIPELINES").value_or("60"));
  int fused = 0;
  for (int seed = 0; seed < count && !HasFailure(); ++seed) {
    use_guard_pages(true);
    Dice dice(seed);
    const RandomPipeline source(dice);
    const VectorUnit& unit =
        dice.one_in(2) ? vector_unit() : vector_units()[dice.below(vector_units().size())];
    SCOPED_TRACE(fmt::format("seed {} for {}:\n{}", seed, unit.name, source.text));
    fused += check_if_fused(source, unit, dice) ? 1 : 0;
    use_guard_pages(false);
  }
  fmt::print("{} of {} programs were fused\n", fused, count);
  EXPECT_GT(fused, count / 2);
}

}  // namespace
}  // namespace fibril::testing
