// Random products against the interpreter, with caches so small that every level of blocking is
// used.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/options.hpp"
#include "base/pages.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "cpu/runtime/costs.hpp"
#include "cpu/runtime/dispatcher.hpp"
#include "support/dice.hpp"
#include "support/tensors.hpp"

namespace fibril::testing {
namespace {

class RandomProduct {
 public:
  explicit RandomProduct(std::uint64_t seed) : dice_(seed) {
    const bool of_bytes = dice_.one_in(4);
    const auto type = [&] {
      return of_bytes ? dice_.among({DType::Int8, DType::UInt8})
                      : dice_.among({DType::Float32, DType::Float32, DType::Float64,
                                     DType::BFloat16, DType::Float16});
    };
    a_type_ = type();
    b_type_ = dice_.one_in(of_bytes ? 2 : 5) ? type() : a_type_;
    switch (seed % 4) {
      case 0: make_blocked(); break;
      case 1: dice_.one_in(3) ? make_sampled() : make_dense(); break;
      case 2: make_windowed(); break;
      default: make_dense();
    }
  }

  /// The plan, once its result has been checked.
  std::string check() {
    const ScopedThreads threads(dice_.among({1, 2, 3}));
    plan::Target target{vector_units()[dice_.below(vector_units().size())],
                        dice_.among({2048, 8192, 512 * 1024})};
    target.costs = cpu::kCosts;
    target.task_cycles = 50;
    target.product_cycles = -1e9;
    const lang::Program program = lang::read_program(text);
    cpu::Dispatcher dispatcher(program, api::checks_of(options_),
                               api::request_of(program, options_), target);
    std::vector<cpu::Operand> operands;
    for (const std::string& name : api::tensor_names(program, program.inputs)) {
      operands.push_back(
          {&operands_.at(name), (is_constant_ && name == "A") || (is_b_constant_ && name == "B")});
    }
    std::string plan = dispatcher.explain(operands, Stage::Plan);
    const std::vector<double> result = dense_values(dispatcher.run(operands)[0]);
    const std::vector<double> expected =
        dense_values(interpret(text, operands_, {.extents = options_.extents})[0]);
    EXPECT_TRUE(std::ranges::equal(result, expected, [](double got, double right) {
      return Scalar(got).same_value(right);
    })) << plan;
    return plan;
  }

  std::string text;

 private:
  std::string shuffled(const std::string& letters) { return dice_.shuffled(letters); }

  static std::string access(char name, const std::string& letters) {
    return fmt::format("{}({})", name,
                       join(letters, ",", [](char letter) { return std::string(1, letter); }));
  }

  /// Small whole numbers, with the modes stored in any order, with gaps, or backwards.
  Tensor values(const Shape& shape, DType dtype) {
    std::string order(shape.size(), 0);
    std::iota(order.rbegin(), order.rend(), 0);
    Shape strides(shape.size());
    std::int64_t items = 1;
    std::int64_t origin = 0;
    for (const char mode : dice_.one_in(3) ? shuffled(order) : order) {
      const std::int64_t stride = items * (dice_.one_in(10) ? 2 : 1);
      strides[mode] = dice_.one_in(12) ? -stride : stride;
      origin += strides[mode] < 0 ? stride * (shape[mode] - 1) : 0;
      items += stride * (shape[mode] - 1);
    }
    const Buffer buffer = Buffer::allocate(items, size_of(dtype));
    for (std::int64_t at = 0; at < items; ++at) {
      Scalar(size_of(dtype) == 1 ? dice_.below(256) : dice_.between(-3, 3))
          .cast(dtype)
          .store(buffer.data() + at * size_of(dtype));
    }
    return Tensor::view(dtype, shape,
                        {buffer.data() + origin * size_of(dtype), (items - origin) * size_of(dtype),
                         buffer.owner()},
                        strides);
  }

  std::string operand(char name, const std::string& letters, DType dtype) {
    Shape shape;
    for (const char letter : letters) {
      shape.push_back(extents_.at(letter));
    }
    operands_.emplace(std::string(1, name), values(shape, dtype));
    return access(name, letters);
  }

  /// Up to `most` of `letters`, with extents whose product is about `volume` at most.
  std::string group(std::string letters, int least, int volume) {
    letters.resize(dice_.one_in(2) ? least
                                   : dice_.between(least, static_cast<int>(letters.size())));
    const int each =
        static_cast<int>(
            std::pow(volume, 1.0 / static_cast<double>(std::max<std::size_t>(letters.size(), 1)))) +
        1;
    for (const char letter : letters) {
      extents_[letter] = dice_.between(letter == letters[0] ? 2 : 1, each);
    }
    return letters;
  }

  void finish(const std::string& result, std::string value) {
    const auto some = [&] {
      return shuffled(result).substr(0, dice_.between(1, static_cast<int>(result.size())));
    };
    const DType type = size_of(a_type_) == 1 ? DType::Int32 : DType::Float32;
    switch (dice_.below(8)) {
      case 0: value = fmt::format("relu({} + {})", value, operand('E', some(), type)); break;
      case 1: value = fmt::format("{} * {}", operand('E', some(), type), value); break;
      case 2: value = fmt::format("int16({} - index({}))", value, some()[0]); break;
      case 3: value = fmt::format("where({} > 0, {}, 0)", operand('E', some(), type), value); break;
      default: break;
    }
    text = access('C', result) + " = " + value;
    if (dice_.one_in(6)) {
      std::string modes(result.size(), 0);
      std::iota(modes.begin(), modes.end(), '0');
      options_.format = std::string(result.size(), 'd') + ":" +
                        join(shuffled(modes), ",", [](char mode) { return std::string(1, mode); });
    }
  }

  void make_dense() {
    is_b_constant_ = dice_.one_in(3);
    const std::string batch = group("bc", 0, 3);
    const bool is_deep = dice_.one_in(5);
    const std::string rows = group("ief", 1, is_deep ? 6 : 30);
    const std::string columns = group("jgh", 1, is_deep ? 12 : 70);
    const std::string depth = group("klm", 1, is_deep ? 200 : 24);
    std::string a = operand('A', shuffled(batch + rows + depth), a_type_);
    const std::string b = operand('B', shuffled(batch + depth + columns), b_type_);
    if (batch.empty() && rows.size() == 1 && depth.size() == 2 && dice_.one_in(2)) {
      operands_.at("A") = values({2 * extents_['i'] + extents_['l'] - 1, extents_['k']}, a_type_);
      a = "A(2*i+l+1,k)";
    }
    finish(
        dice_.one_in(2) ? batch + rows + columns : shuffled(batch + rows + columns),
        fmt::format("sum({}, {} * {})", access(' ', depth).substr(2, 2 * depth.size() - 1), a, b));
  }

  /// A convolution in one to three dimensions, whose windows may hang far over any edge.
  void make_windowed() {
    is_b_constant_ = dice_.one_in(2);
    const std::string batch = group("b", 0, 2);
    const std::string rows = group("ief", 1, 30);
    const std::string columns = group("jg", 1, 40);
    std::string depth = dice_.one_in(6) ? "" : "k";
    extents_['k'] = dice_.among({2, 3, 16, 18, 33, rows.size() == 1 ? 150 : 20});
    std::map<char, std::pair<std::string, std::int64_t>> modes;
    for (const char letter : batch + depth) {
      modes[letter] = {std::string(1, letter), extents_[letter]};
    }
    const std::string left = batch + columns + rows;
    for (std::size_t axis = 0; axis < rows.size(); ++axis) {
      const char tap = depth.append(1, "rst"[axis]).back();
      extents_[tap] = dice_.between(axis == 0 ? 2 : 1, 3);
      modes[rows[axis]] = {fmt::format("{}*{}{:+}*{}{:+}", dice_.among({1, 1, 2}), rows[axis],
                                       dice_.among({1, 1, 2, -1}), tap, dice_.between(-3, 1)),
                           extents_[rows[axis]] + dice_.between(0, 3)};
      options_.extents[std::string(1, rows[axis])] = extents_[rows[axis]];
    }
    std::string order = batch + rows + (depth[0] == 'k' ? "k" : "");
    order = dice_.one_in(3) ? shuffled(order) : order;
    Shape shape;
    for (const char letter : order) {
      shape.push_back(modes[letter].second);
    }
    operands_.emplace("A", values(shape, a_type_));
    const std::string b = operand('B', shuffled(batch + depth + columns), b_type_);
    if (is_float(b_type_) && dice_.one_in(5)) {
      Scalar(INFINITY).cast(b_type_).store(operands_.at("B").values().data());
    }
    finish(dice_.one_in(3) ? shuffled(left) : batch + rows + columns,
           fmt::format("sum({}, A({}) * {})", access(' ', depth).substr(2, 2 * depth.size() - 1),
                       join(order, ",", [&](char letter) { return modes[letter].first; }), b));
  }

  /// A matrix with some of its blocks, of which a constant may lack a few entries.
  void add_blocks(char first, char second, const BlockSides& sides, DType dtype) {
    const Shape shape{extents_[first], extents_[second]};
    const Tensor all = values(shape, dtype);
    const std::uint64_t salt = dice_.below(1000);
    const bool has_holes = is_constant_ && dice_.one_in(2);
    std::array<std::vector<std::int64_t>, 2> coordinates;
    std::vector<double> stored;
    for (std::int64_t row = 0; row < shape[0]; ++row) {
      for (std::int64_t column = 0; column < shape[1]; ++column) {
        if (!Dice(salt + row / sides[0] * 1000 + column / sides[1]).one_in(2) &&
            !(has_holes && dice_.one_in(16))) {
          coordinates[0].push_back(row);
          coordinates[1].push_back(column);
          stored.push_back(all.at(std::array{row, column}).as_real());
        }
      }
    }
    const Format format =
        is_constant_ ? Format::parse(dice_.among({"csr", "csc"}), 2) : blocked_format(sides);
    const Entries entries{shape,
                          std::ssize(stored),
                          {indices_of(coordinates[0]), indices_of(coordinates[1])},
                          DType::Float64,
                          buffer_of(stored)};
    operands_.emplace("A", Tensor::from_entries(entries, format).as_type(dtype));
  }

  void make_blocked() {
    is_constant_ = dice_.one_in(3);
    const auto side = [&] {
      return is_constant_ ? dice_.among({4, 8}) : dice_.among({1, 2, 3, 4, 7, 16});
    };
    const BlockSides sides{side(), side()};
    const std::string modes = dice_.one_in(3) ? "ki" : "ik";
    for (const int mode : {0, 1}) {
      extents_[modes[mode]] =
          sides[mode] * dice_.between(2, 4) + (dice_.one_in(3) ? dice_.below(sides[mode]) : 0);
    }
    add_blocks(modes[0], modes[1], sides, a_type_);
    const std::string columns = group("jg", dice_.one_in(6) ? 0 : 1, 60);
    const std::string b = operand('B', shuffled("k" + columns), b_type_);
    if (is_float(b_type_) && dice_.one_in(3)) {
      Scalar(INFINITY).cast(b_type_).store(operands_.at("B").values().data());
    }
    finish(dice_.one_in(2) ? "i" + columns : shuffled("i" + columns),
           fmt::format("sum(k, {} * {})", access('A', modes), b));
  }

  void make_sampled() {
    const BlockSides sides{dice_.among({2, 5, 16}), dice_.among({1, 4, 16, 20, 72})};
    extents_ = {{'i', sides[0] * dice_.between(1, 3)},
                {'j', sides[1] * dice_.between(1, 3)},
                {'k', dice_.between(2, 20)}};
    add_blocks('i', 'j', sides, size_of(a_type_) == 1 ? DType::Int32 : DType::Float32);
    const std::string u = operand('U', shuffled("ik"), a_type_);
    const std::string v = operand('V', shuffled("jk"), b_type_);
    text = dice_.one_in(2) ? fmt::format("C(i,j) = A(i,j) * {} * {}", u, v)
                           : fmt::format("C(i,j) = where(A(i,j) != 0, sum(k, {} * {}) + {}, 0)", u,
                                         v, operand('E', "j", DType::Float32));
  }

  Dice dice_;
  DType a_type_;
  DType b_type_;
  bool is_constant_ = false;
  bool is_b_constant_ = false;
  std::map<char, std::int64_t> extents_;
  Operands operands_;
  Options options_;
};

TEST(Products, MatchTheInterpreter) {
  const std::uint64_t first = std::stoull(environment("FIBRIL_FIRST_CASE").value_or("0"));
  const std::uint64_t cases = std::stoull(environment("FIBRIL_CASES").value_or("240"));
  std::map<std::string, int> met{{"BRGEMM", 0},
                                 {"is one batch", 0},
                                 {"only for the blocks", 0},
                                 {"repacked once as bsr", 0},
                                 {"item by item", 0},
                                 {"through windows", 0},
                                 {"B is packed once", 0},
                                 {"epilogue", 0}};
  use_guard_pages(true);
  for (std::uint64_t seed = first; seed < first + cases && !HasFailure(); ++seed) {
    RandomProduct product(seed);
    SCOPED_TRACE(fmt::format("FIBRIL_FIRST_CASE={} FIBRIL_CASES=1: {}", seed, product.text));
    const std::string plan = product.check();
    for (auto& [words, count] : met) {
      count += plan.find(words) == std::string::npos ? 0 : 1;
    }
  }
  use_guard_pages(false);
  for (const auto& [words, count] : met) {
    EXPECT_TRUE(cases < 200 || count >= 3) << "too few plans say: " << words;
  }
  EXPECT_TRUE(cases < 200 || std::cmp_greater(met["BRGEMM"], cases * 3 / 4));
}

}  // namespace
}  // namespace fibril::testing
