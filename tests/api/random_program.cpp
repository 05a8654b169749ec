#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "api/random_case.hpp"
#include "base/text.hpp"
#include "support/dice.hpp"

namespace fibril::testing {
namespace {

constexpr int kIndices = 5;
constexpr int kSizeClasses = 3;
constexpr std::uint64_t kCasesPerProgram = 5;

using Indices = std::vector<int>;
using Layout = RandomOperand::Layout;

std::string index_name(int index) {
  return {static_cast<char>('i' + index)};
}

Indices first_numbers(std::size_t count) {
  Indices numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

class ProgramMaker {
 public:
  explicit ProgramMaker(std::uint64_t seed) : dice_(seed), is_everyday_(seed % 3 == 2) {}

  RandomCase run() {
    flavour_ =
        dice_.pick<Flavour>({Flavour::Products, Flavour::Products, Flavour::Reals, Flavour::Reals,
                             Flavour::Integers, Flavour::Tropical, Flavour::Complex});
    for (int index = 0; index < kIndices; ++index) {
      case_.index_classes.push_back(dice_.below(dice_.percent(60) ? 2 : kSizeClasses));
    }
    main_dtype_ = pick_dtype();
    if (dice_.percent(15)) {
      return work_on_rows();
    }
    for (int count = dice_.pick<int>({1, 1, 1, 2, 2, 3}); count > 0; --count) {
      add_statement();
    }
    choose_options();
    return case_;
  }

 private:
  enum class Flavour : std::uint8_t { Products, Reals, Integers, Tropical, Complex };

  DType pick_dtype() {
    using enum DType;
    switch (flavour_) {
      case Flavour::Integers:
        return dice_.pick<DType>({Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32});
      case Flavour::Tropical: return dice_.pick<DType>({Float32, Float64});
      case Flavour::Complex: return dice_.pick<DType>({Complex64, Complex128, Float32});
      default:
        return dice_.pick<DType>({Float32, Float32, Float64, Float64, Float64, Int32, Int64, Int8,
                                  Float16, BFloat16, UInt64});
    }
  }

  std::string pick_format(std::size_t rank) {
    if (is_all_dense_) {
      return rank == 2 && dice_.percent(25) ? "dd:1,0" : "dense";
    }
    if (rank == 2 && dice_.percent(50)) {
      return dice_.pick<std::string>({"csr", "csr", "csr", "csc", "csc", "dcsr", "dcsc", "coo",
                                      "bsr(2,3)", "bsr(2,2)", "bsr(1,2)", "dia", "dia:1,0"});
    }
    if (rank == 0 || dice_.percent(15)) {
      return rank == 0 ? "dense" : dice_.pick<std::string>({"csf", "csf", "coo"});
    }
    const bool is_dense = dice_.percent(50);
    const Indices modes =
        dice_.percent(60) ? first_numbers(rank) : dice_.shuffled(first_numbers(rank));
    return join(modes, "", [&](int) { return is_dense || dice_.percent(35) ? "d" : "s"; }) + ":" +
           join(modes, ",", [](int mode) { return std::to_string(mode); });
  }

  RandomOperand& add_operand(const std::vector<Axis>& axes) {
    RandomOperand operand{fmt::format("T{}", case_.operands.size()), axes,
                          dice_.percent(80) ? main_dtype_ : pick_dtype(), pick_format(axes.size())};
    if (flavour_ == Flavour::Tropical && dice_.percent(80)) {
      operand.fill = std::numeric_limits<double>::infinity();
    } else if (flavour_ != Flavour::Products && dice_.percent(10)) {
      operand.fill = 1;
    }
    if (dice_.percent(25)) {
      operand.layout =
          axes.empty()
              ? Layout::Weak
              : dice_.pick<Layout>({Layout::Strided, Layout::Reversed, Layout::WideIndices});
    }
    return case_.operands.emplace_back(operand);
  }

  /// Reads a known tensor again, if the indices in scope have its sizes.
  std::optional<Formula> reuse(const std::string& name, const std::vector<Axis>& axes,
                               const Indices& scope) {
    std::vector<std::string> subscripts;
    Indices candidates = dice_.shuffled(scope);
    for (const Axis& axis : axes) {
      const auto match = std::ranges::find(candidates, axis.size_class,
                                           [&](int index) { return case_.index_classes[index]; });
      if (match == candidates.end() || axis.extra != 0) {
        return std::nullopt;
      }
      subscripts.push_back(index_name(*match) +
                           (dice_.percent(6) ? dice_.pick<std::string>({"+1", "-1"}) : ""));
      std::rotate(match, match + 1, candidates.end());
    }
    return Formula{fmt::format("{}({})", name, join(subscripts, ","))};
  }

  /// A vector of subscripts for `axis`, and as long.
  std::string add_table(const Axis& axis) {
    RandomOperand& table = add_operand({axis});
    table = {table.name, table.axes, DType::Int32, table.format, 0, Layout::Plain, axis.size_class};
    return table.name;
  }

  std::string subscript(int index, const Indices& scope, Axis& axis) {
    std::string name = index_name(index);
    if (dice_.percent(flavour_ == Flavour::Products && !is_everyday_ ? 97 : 88)) {
      return name;
    }
    if (dice_.percent(is_everyday_ ? 70 : 20)) {
      return fmt::format("{}({})", add_table(axis), name);
    }
    axis.extra = 1 + dice_.below(2);
    const std::string other = index_name(dice_.pick(scope));
    return dice_.pick<std::string>({name + "+1", name + "-1", name + "+" + other,
                                    name + "-" + other + "+1", "2*" + name, name + "//2",
                                    name + "%3", "3-" + name, "1"});
  }

  Formula access(const Indices& scope, int needed = -1) {
    if (!results_.empty() && dice_.percent(45)) {
      const auto& [name, axes] = results_[dice_.below(results_.size())];
      if (const std::optional<Formula> again = reuse(name, axes, scope)) {
        return *again;
      }
    }
    if (!case_.operands.empty() && dice_.percent(20)) {
      const RandomOperand& known = case_.operands[dice_.below(case_.operands.size())];
      if (const std::optional<Formula> again = reuse(known.name, known.axes, scope);
          again && known.lookup_class < 0) {
        return *again;
      }
    }
    Indices indices = dice_.shuffled(scope);
    indices.resize(std::min<std::size_t>(indices.size(),
                                         dice_.pick<int>({0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3})));
    if (needed >= 0 && !indices.empty() && std::ranges::count(indices, needed) == 0) {
      indices.back() = needed;
    }
    if (indices.size() > 1 && dice_.percent(4)) {
      indices[0] = indices[1];
    }
    std::vector<Axis> axes;
    const std::string subscripts = join(indices, ",", [&](int index) {
      return subscript(index, scope, axes.emplace_back(case_.index_classes[index]));
    });
    return {fmt::format("{}({})", add_operand(axes).name, subscripts)};
  }

  std::vector<std::string> operations() const {
    switch (flavour_) {
      case Flavour::Tropical:
        return {"($ + $)", "($ + $)", "min($, $)", "max($, $)", "where(($ < 2), $, inf)"};
      case Flavour::Complex:
        return {"($ + $)",  "($ - $)", "($ * $)",
                "($ * $)",  "conj($)", "real($)",
                "($ * 1j)", "($ / 2)", "where(($ != 0), $, $)"};
      case Flavour::Integers:
        return {"($ + $)",        "($ * $)",   "($ * $)",  "($ & $)",
                "($ | $)",        "xor($, $)", "(~$)",     "($ >> 1)",
                "($ << ($ & 3))", "($ // 2)",  "($ % 3)",  "($ // (int32($) * 2 + 1))",
                "min($, $)",      "($ > $)",   "int16($)", "($ ** 2)",
                "abs($)"};
      default:
        return {"($ + $)",
                "($ + $)",
                "($ - $)",
                "($ * $)",
                "($ * $)",
                "($ * $)",
                "min($, $)",
                "max($, $)",
                "relu($)",
                "abs($)",
                "(-$)",
                "($ + 1)",
                "($ * 2)",
                "float32($ > 0)",
                "int32($ == $)",
                "where(($ != 0), $, 0)",
                "where(($ > 0), $, $)",
                "floor(exp(min(float64($), 1)))",
                "float64($)",
                "clamp($, 0, 2)"};
    }
  }

  Indices with_fresh_index(Indices scope) {
    for (const int index : dice_.shuffled(first_numbers(kIndices))) {
      if (std::ranges::count(scope, index) == 0) {
        scope.push_back(index);
        break;
      }
    }
    return scope;
  }

  Formula reduction(const Indices& scope, int depth) {
    const Indices inner = with_fresh_index(scope);
    std::vector<std::string> forms{"sum({}, $)", "sum({}, $)", "sum({}, $)", "int8(any({}, $))",
                                   "int8(all({}, $))"};
    if (flavour_ == Flavour::Tropical) {
      forms = {"min({}, $)"};
    } else if (flavour_ != Flavour::Complex) {
      // Clamped, since a reduction over nothing gives an infinity.
      forms.insert(forms.end(),
                   {"max(max({}, $), 0)", "min(min({}, $), 1)", "prod({}, int32($) + 1) % 5"});
    }
    const std::string text =
        fmt::format(fmt::runtime(dice_.pick(forms)), index_name(inner.back()) + ":?");
    return {"(" + text + ")", {expression(inner, depth - 1, inner.back())}};
  }

  /// A condition on indices, and perhaps on labels.
  std::string test_of(const Indices& scope) {
    const int row = dice_.pick(scope);
    const std::string a = fmt::format("index({})", index_name(row));
    const std::string b = fmt::format("index({})", index_name(dice_.pick(scope)));
    if (dice_.percent(25)) {
      return fmt::format("({}({}) {} {})", add_table({case_.index_classes[row]}), index_name(row),
                         dice_.pick<std::string>({"==", "==", "==", "<", "!="}), b);
    }
    if (dice_.percent(20)) {
      const std::string first = test_of(scope);
      return fmt::format("({} {} {})", first, dice_.pick<std::string>({"&", "|"}), test_of(scope));
    }
    return fmt::format(fmt::runtime(dice_.pick<std::string>(
                           {"({0} == {1})", "({0} == {1})", "({0} != {1})", "({0} <= {1})",
                            "({0} > {1} + 1)", "({0} - 1 == {1})", "(abs({0} - {1}) < 2)",
                            "(abs({0} - {1}) == 1)", "({0} // 2 == {1} // 2)", "(2 * {0} == {1})",
                            "(3 - {0} >= {1})", "(~({0} < {1}))", "(-{0} * 2 < 1 - {1})"})),
                       a, b);
  }

  /// Conditions, selections, and reductions over entries that are not stored.
  Formula everyday_form(const Indices& scope, int depth, int needed) {
    const Indices inner = with_fresh_index(scope);
    const std::string fresh = index_name(inner.back()) + ":?";
    const auto within = [&] { return expression(inner, depth - 1, inner.back()); };
    const auto beside = [&] { return expression(scope, depth - 1, needed); };
    const bool is_tropical = flavour_ == Flavour::Tropical;
    const int form = dice_.below(flavour_ == Flavour::Complex ? 3 : scope.size() < 4 ? 9 : 4);
    switch (form) {
      case 0:
        return {fmt::format("where({}, $, {})", test_of(scope), is_tropical ? "inf" : "0"),
                {beside()}};
      case 1: return {fmt::format("where({}, {}, $)", test_of(scope), dice_.below(2)), {beside()}};
      case 2:
        return is_tropical ? beside()
                           : Formula{fmt::format("(int8({}) * $ + $)", test_of(scope)),
                                     {beside(), beside()}};
      case 3: {
        const int along = dice_.pick(scope);
        return {fmt::format("topk({}, {}, $)", index_name(along), dice_.below(3)),
                {expression(scope, depth - 1, along)}};
      }
      case 4:
        return {
            fmt::format("int32({}({}, $))", dice_.pick<std::string>({"argmin", "argmax"}), fresh),
            {within()}};
      case 5: {
        const Indices rest(inner.begin() + 1, inner.end());
        return {fmt::format("int32(argtopk({}, {}, $))", fresh, index_name(scope[0])),
                {expression(rest, depth - 1, inner.back())}};
      }
      default: break;
    }
    const auto body = dice_.pick<std::string>(
        {"($ - $) ** 2", "($ + $) ** 2", "abs($ - $)", "(($ + 1) * $)", "max($, $)"});
    const auto reduction = dice_.pick<std::string>(
        {"sum({}, {})", "sum({}, {})", "max(max({}, {}), 0)", "floor(sum({}, {}) / 2)"});
    return is_tropical
               ? beside()
               : Formula{fmt::format(fmt::runtime(reduction), fresh, body),
                         {access(inner, inner.back()), access(dice_.percent(40) ? scope : inner)}};
  }

  Formula expression(const Indices& scope, int depth, int needed = -1) {
    if (is_everyday_ && depth > 0 && !scope.empty() && dice_.percent(40)) {
      return everyday_form(scope, depth, needed);
    }
    if (depth == 0 || dice_.percent(10)) {
      const bool counts = !scope.empty() && dice_.percent(4);
      return counts ? Formula{fmt::format("int32(index({}) % 3)", index_name(dice_.pick(scope)))}
                    : access(scope, needed);
    }
    if (scope.size() < 4 && dice_.percent(30)) {
      return reduction(scope, depth);
    }
    Formula call{dice_.pick(operations())};
    if (is_everyday_ && flavour_ == Flavour::Reals && dice_.percent(20)) {
      call.text = dice_.pick<std::string>(
          {"sign($)", "round($ / 2)", "($ ** 3)", "int8(isnan($))", "($ % 2)"});
    }
    for (auto count = std::ranges::count(call.text, '$'); count > 0; --count) {
      call.operands.push_back(expression(scope, depth - 1, needed));
    }
    return call;
  }

  /// The sums are implicit.
  Formula sum_of_products(const Indices& left, int terms) {
    if (terms > 1) {
      return {dice_.percent(80) ? "$ + $" : "$ - $",
              {sum_of_products(left, terms - 1), sum_of_products(left, 1)}};
    }
    Indices scope = left;
    for (int count = dice_.pick<int>({0, 1, 1, 1, 2}); count > 0 && scope.size() < 4; --count) {
      scope = with_fresh_index(scope);
    }
    Formula product = access(scope);
    for (int count = dice_.pick<int>({0, 1, 1, 1, 2, 2, 3}); count > 0; --count) {
      product = {"$ * $", {product, access(scope)}};
    }
    return product;
  }

  void add_statement() {
    Indices left = dice_.shuffled(first_numbers(kIndices));
    left.resize(dice_.pick<int>({0, 1, 1, 2, 2, 2, 2, 3}));
    const std::string name = fmt::format("R{}", results_.size());
    if (is_everyday_ && !left.empty() && dice_.percent(35)) {
      return add_scatter(name, left);
    }
    const Formula right = flavour_ == Flavour::Products
                              ? sum_of_products(left, dice_.pick<int>({1, 1, 1, 2, 2, 3}))
                              : expression(left, 1 + dice_.below(results_.empty() ? 3 : 2));
    case_.statements.push_back({fmt::format("{}({})", name, join(left, ",", index_name)), right});
    std::vector<Axis> axes;
    for (const int index : left) {
      axes.push_back({case_.index_classes[index]});
    }
    results_.emplace_back(name, axes);
  }

  /// Each subscript is an index, a table of it, or affine. The last kind has extents of its own, so
  /// no later statement reads the result.
  void add_scatter(const std::string& name, const Indices& left) {
    std::vector<Axis> axes;
    Indices scope;
    const std::string subscripts = join(left, ",", [&](int index) {
      const int own = scope.empty() || dice_.percent(80) ? scope.emplace_back(index) : scope[0];
      Axis& axis = axes.emplace_back(case_.index_classes[own]);
      const int form = dice_.below(10);
      if (form < 5) {
        return fmt::format("{0}({1}):size({0},0)", add_table(axis), index_name(own));
      }
      axis.extra = form < 7 ? 1 : 0;
      return index_name(own) + (form == 5 ? "+" + index_name(scope[0]) : form == 6 ? "*2+1" : "");
    });
    const bool sums =
        flavour_ != Flavour::Tropical && (flavour_ != Flavour::Integers || dice_.percent(50));
    const char* combine = sums                                                 ? ""
                          : flavour_ == Flavour::Tropical || dice_.percent(50) ? " min"
                                                                               : " max";
    case_.statements.push_back({fmt::format("{}({}){}", name, subscripts, combine),
                                flavour_ == Flavour::Products ? sum_of_products(scope, 1)
                                                              : expression(scope, dice_.below(3))});
    results_.emplace_back(name, axes);
  }

  /// Dense statements that hand each other rows, as those of a region do.
  RandomCase work_on_rows() {
    is_all_dense_ = true;
    is_everyday_ = false;
    const auto operand = [&](int row, int column) {
      const std::string name =
          add_operand({{case_.index_classes[row]}, {case_.index_classes[column]}}).name;
      return Formula{fmt::format("{}({},{})", name, index_name(row), index_name(column))};
    };
    const bool is_tropical = flavour_ == Flavour::Tropical;
    const Formula dots{is_tropical ? "min(l:?, $ + $)" : "sum(l:?, $ * $)",
                       {operand(0, 3), operand(1, 3)}};
    Formula scores{dice_.percent(70) ? "($ + $)" : "($ * $)", {dots, expression({0, 1}, 1)}};
    if (dice_.percent(60)) {
      scores = {fmt::format(
                    "where({}, $, 0)",
                    dice_.pick<std::string>({"index(j) <= index(i)", "abs(index(i) - index(j)) < 2",
                                             "index(i) // 3 == index(j) // 3"})),
                {scores}};
    }
    case_.statements.push_back({"R0(i,j)", scores});
    case_.statements.push_back(
        {"R1(i)",
         {flavour_ == Flavour::Complex || dice_.percent(50) ? "sum(j:?, R0(i,j))"
                                                            : "max(max(j:?, R0(i,j)), 0)"}});
    case_.statements.push_back(
        dice_.percent(60)
            ? RandomStatement{"R2(i,k)", {"sum(j:?, R0(i,j) * $) + R1(i)", {operand(1, 2)}}}
            : RandomStatement{"R2(i,j)", {"(R0(i,j) - R1(i)) * $", {expression({0, 1}, 1)}}});
    case_.options.outputs =
        dice_.percent(30) ? std::vector<std::string>{"R1", "R2"} : std::vector<std::string>{"R2"};
    case_.vector_unit = dice_.below(4);
    case_.acts_large = true;
    return case_;
  }

  void choose_options() {
    Options& options = case_.options;
    if (dice_.percent(45)) {
      options.format = pick_format(results_.back().second.size());
    }
    for (const int index :
         dice_.percent(40) ? dice_.shuffled(first_numbers(kIndices)) : Indices()) {
      options.order.push_back(index_name(index));
    }
    if (dice_.percent(25)) {
      options.fuse = dice_.percent(60);
    }
    for (const auto& [name, axes] : dice_.percent(30) ? results_ : decltype(results_)()) {
      options.outputs.push_back(name);
    }
    for (const RandomOperand& operand : case_.operands) {
      if (dice_.percent(25)) {
        options.constant.push_back(operand.name);
      }
    }
    case_.vector_unit = dice_.below(4);
    case_.acts_large = dice_.percent(60);
    case_.avoids_arrays = dice_.percent(20);
    options.prune = is_everyday_ && dice_.percent(20);
  }

  Dice dice_;
  bool is_everyday_;  // whether it may scatter, rank, prune and test indices
  Flavour flavour_ = Flavour::Products;
  DType main_dtype_ = DType::Float64;
  bool is_all_dense_ = false;
  RandomCase case_;
  std::vector<std::pair<std::string, std::vector<Axis>>> results_;
};

}  // namespace

RandomCase random_case(std::uint64_t number) {
  RandomCase made = ProgramMaker(number / kCasesPerProgram).run();
  Dice dice(~number);
  for (int size_class = 0; size_class < kSizeClasses; ++size_class) {
    made.sizes.push_back(dice.percent(6) ? dice.below(2) : 2 + dice.below(6));
  }
  // A long axis, for vectors and tails, where few indices have it.
  const int size_class = dice.below(kSizeClasses);
  if (const auto users = std::ranges::count(made.index_classes, size_class);
      users <= 2 && dice.percent(50)) {
    made.sizes[size_class] = 8 + dice.below(users == 2 ? 14 : 140);
  }
  made.density = dice.pick<double>({0.1, 0.3, 0.5, 0.5, 0.7, 0.9, 1.0});
  made.data_seed = number;
  made.threads = dice.pick<int>({1, 2, 3});
  made.guard_pages = dice.percent(30);
  return made;
}

}  // namespace fibril::testing
