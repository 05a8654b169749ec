#include "lang/extents.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/arithmetic.hpp"

namespace fibril::lang {
namespace {

constexpr std::int64_t kUnknown = -1;

/// One subscript of one access.
struct Read {
  Expr subscript;
  int tensor;
  int axis;
  std::int64_t size;
};

class ExtentSolver {
 public:
  ExtentSolver(const Program& program, int statement, std::span<const Tensor* const> operands,
               Checked& checked)
      : program_(program), operands_(operands), checked_(checked), extents_(checked.extents) {
    for (const Index& index :
         std::ranges::equal_range(program.indices, statement, {}, &Index::statement)) {
      extents_[indices_.emplace_back(&index - program.indices.data())] = kUnknown;
    }
    visit(program.statements[statement].body, [&](const Expr& node) { collect_reads(*node); });
  }

  void run(const CheckOptions& options) {
    for (const int index : indices_) {
      extents_[index] = stated_extent(program_.indices[index]);
    }
    apply_plain_subscripts();
    for (const int index : indices_) {
      const auto given = options.extents.find(program_.indices[index].name);
      if (extents_[index] == kUnknown && given != options.extents.end() &&
          !program_.indices[index].reach) {
        extents_[index] = given->second;
      }
    }
    while (solve_one_left_over(true) || solve_one_left_over(false)) {
    }
    for (const int index : indices_) {
      if (const Expr& reach = program_.indices[index].reach) {  // whose indices come before it
        extents_[index] = extent_reached(reach);
      } else if (extents_[index] == kUnknown) {
        ask_for_extent(index, program_.indices[index].place, "nothing gives index {} an extent");
      }
    }
    for (const Read& read : reads_) {
      const std::optional<Range> range = range_of_subscript(read.subscript, extents_);
      if (!range || range->high == kMaxInt64) {
        refuse_at(program_.text, {read.subscript->place},
                  "this subscript can pass 2^63; give its indices smaller extents");
      }
      require_inside_if_bare(read, options);
    }
  }

 private:
  [[noreturn]] void ask_for_extent(int index, Place place,
                                   fmt::format_string<const std::string&> problem) const {
    const std::string& name = program_.indices[index].name;
    refuse_at(
        program_.text, {place},
        fmt::format("{}; write {}:n on the left or in its reduction, or use the extents option",
                    fmt::format(problem, name), name));
  }

  [[nodiscard]] std::int64_t extent_reached(const Expr& subscript) const {
    const std::vector<int> indices = subscript->free.items();
    if (std::ranges::any_of(indices, [&](int index) { return extents_[index] == 0; })) {
      return 0;
    }
    const std::optional<Range> range = range_of_subscript(subscript, extents_);
    if (!range || range->high == kMaxInt64 || range->low < 0) {
      refuse_at(
          program_.text, {subscript->place},
          range && range->low < 0
              ? fmt::format("this subscript falls to {0}, outside the result; write {1} + {2}",
                            range->low, print(subscript, program_, true), -range->low)
              : "this subscript can pass 2^63; give its indices smaller extents");
    }
    return static_cast<std::int64_t>(range->high) + 1;
  }

  /// `node`, or a scalar operand's value, on which the checked program then relies.
  Expr with_value(const Expr& node) {
    if (node->kind != Kind::Access) {
      return node;
    }
    const auto input = std::ranges::find(program_.inputs, node->id) - program_.inputs.begin();
    const Tensor& operand = *operands_[input];
    if (operand.rank() > 0 || !is_integer(operand.dtype())) {
      refuse_at(program_.text, {node->place},
                fmt::format("an extent must be an integer scalar, and {} is {} ({})",
                            program_.tensors[node->id].name, name_of(operand.dtype()),
                            describe_shape(operand.shape())),
                ErrorKind::Type);
    }
    checked_.assumptions.push_back(
        {Assumption::About::Extent, static_cast<int>(input), make_literal(operand.item())});
    return make_literal(operand.item().cast(DType::Int64));
  }

  /// Only an extent that the user has stated may take a bare subscript past its axis.
  void require_inside_if_bare(const Read& read, const CheckOptions& options) const {
    const int index = read.subscript->id;
    if (read.subscript->kind != Kind::Index || extents_[index] <= read.size) {
      return;
    }
    const Index& own = program_.indices[index];
    const auto given = options.extents.find(own.name);
    if (!own.extent && (given == options.extents.end() || given->second != extents_[index])) {
      refuse_two_sizes(read, *first_reads_.at(index));
    }
  }

  [[noreturn]] void refuse_two_sizes(const Read& first, const Read& second) const {
    refuse_at(program_.text, {first.subscript->place, second.subscript->place},
              fmt::format("index {} has two sizes: {} in {} (mode {}) and {} in {} (mode {})",
                          program_.indices[first.subscript->id].name, first.size,
                          program_.tensors[first.tensor].name, first.axis, second.size,
                          program_.tensors[second.tensor].name, second.axis));
  }

  void collect_reads(const Node& node) {
    if (node.kind != Kind::Access) {
      return;
    }
    const Shape& shape = checked_.shapes[node.id];
    if (shape.size() != node.operands.size()) {
      refuse_at(program_.text, {node.place},
                fmt::format("{} has rank {} ({}), and is used with {} subscript{}",
                            program_.tensors[node.id].name, shape.size(), describe_shape(shape),
                            node.operands.size(), node.operands.size() == 1 ? "" : "s"));
    }
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (is_affine(node.operands[axis]) && !node.operands[axis]->free.empty()) {
        reads_.push_back({node.operands[axis], node.id, axis, shape[axis]});
      }
    }
  }

  [[nodiscard]] std::optional<Scalar> evaluate(const Expr& expr) const {
    if (expr->kind != Kind::Call) {
      const Scalar value = expr->kind == Kind::Extent ? Scalar(extents_[expr->id]) : expr->value;
      return value.dtype() == DType::Int64 ? std::optional(value) : std::nullopt;
    }
    std::vector<Scalar> operands;
    for (const Expr& operand : expr->operands) {
      const std::optional<Scalar> value = evaluate(operand);
      if (!value || expr->op == Op::Divide || is_transcendental(expr->op)) {
        return std::nullopt;
      }
      operands.push_back(*value);
    }
    return apply(expr->op, DType::Int64, operands);
  }

  /// The extent that `size(T, axis)` or `name:n` states. Sizes come before the indices that use
  /// them.
  std::int64_t stated_extent(const Index& index) {
    if (index.sized_tensor >= 0) {
      const Shape& shape = checked_.shapes[index.sized_tensor];
      if (index.sized_axis >= std::ssize(shape)) {
        refuse_at(
            program_.text, {index.place},
            fmt::format("{} has rank {}, so it has no axis {}",
                        program_.tensors[index.sized_tensor].name, shape.size(), index.sized_axis));
      }
      return shape[index.sized_axis];
    }
    if (!index.extent) {
      return kUnknown;
    }
    const Expr extent = transform(index.extent, [&](const Expr& node) { return with_value(node); });
    const std::optional<Scalar> value = evaluate(extent);
    const bool overflows = is_affine(extent) && !range_of_subscript(extent, extents_);
    if (!value || overflows || value->as_integer() < 0) {
      refuse_at(
          program_.text, {index.place},
          fmt::format("the extent of {} must be a whole number from 0 to 2^63 - 1{}", index.name,
                      value && !overflows ? ", and is " + value->to_string() : ""));
    }
    return value->as_integer();
  }

  [[nodiscard]] bool is_also_read_with_offset(const Read& read) const {
    return std::ranges::any_of(reads_, [&](const Read& other) {
      return other.tensor == read.tensor && other.axis == read.axis &&
             other.subscript->kind != Kind::Index;
    });
  }

  void apply_plain_subscripts() {
    for (const Read& read : reads_) {
      const int index = read.subscript->id;
      if (read.subscript->kind != Kind::Index || program_.indices[index].extent ||
          is_also_read_with_offset(read)) {
        continue;
      }
      const Read& first = *first_reads_.emplace(index, &read).first->second;
      if (first.size != read.size) {
        refuse_two_sizes(first, read);
      }
      extents_[index] = read.size;
    }
  }

  /// Gives one index the longest range for which its reads stay in bounds. Reads that involve
  /// another unknown index are passed over, or with `all_reads` rule the index out.
  bool solve_one_left_over(bool all_reads) {
    for (const int index : indices_) {
      std::vector<const Read*> usable;
      bool complete = true;
      for (const Read& read : reads_) {
        if (extents_[index] == kUnknown && read.subscript->free.contains(index)) {
          const bool alone = std::ranges::all_of(read.subscript->free.items(), [&](int other) {
            return other == index || extents_[other] != kUnknown;
          });
          complete = complete && alone;
          if (alone) {
            usable.push_back(&read);
          }
        }
      }
      if (!usable.empty() && (complete || !all_reads)) {
        solve_left_over(index, usable);
        return true;
      }
    }
    return false;
  }

  void solve_left_over(int index, const std::vector<const Read*>& reads) {
    extents_[index] = 1;
    for (const Read* read : reads) {
      const std::optional<Range> range = range_of_subscript(read->subscript, extents_);
      if (range && range->low < 0) {
        ask_for_extent(index, read->subscript->place,
                       "this read falls below 0, so {} needs an extent");
      }
    }
    std::int64_t fitting = 0;
    for (int bit = 62; bit >= 0; --bit) {
      extents_[index] = fitting + (std::int64_t{1} << bit);
      if (std::ranges::all_of(reads, [&](const Read* read) {
            return fit_of(read->subscript, read->size, extents_) != Fit::Padded;
          })) {
        fitting = extents_[index];
      }
    }
    if (fitting == kMaxInt64) {
      ask_for_extent(index, reads[0]->subscript->place, "no read bounds index {}");
    }
    extents_[index] = fitting;
  }

  const Program& program_;
  std::span<const Tensor* const> operands_;
  Checked& checked_;
  std::vector<std::int64_t>& extents_;
  std::vector<int> indices_;
  std::vector<Read> reads_;
  std::map<int, const Read*> first_reads_;  // by index: the bare subscript that gave its extent
};

}  // namespace

bool is_affine(const Expr& subscript) {
  if (subscript->kind != Kind::Call) {
    return subscript->kind == Kind::Index || subscript->kind == Kind::Extent ||
           (subscript->kind == Kind::Literal && subscript->value.dtype() == DType::Int64);
  }
  const Op op = subscript->op;
  const Node& right = *subscript->operands.back();
  const bool divides = (op == Op::FloorDivide || op == Op::Modulo) && right.kind == Kind::Literal &&
                       right.value.as_real() > 0;
  const bool is_ring =
      op == Op::Add || op == Op::Subtract || op == Op::Multiply || op == Op::Negate;
  return (divides || is_ring) && std::ranges::all_of(subscript->operands, is_affine);
}

void infer_extents(const Program& program, int statement, const CheckOptions& options,
                   std::span<const Tensor* const> operands, Checked& checked) {
  ExtentSolver(program, statement, operands, checked).run(options);
  const Statement& solved = program.statements[statement];
  if (solved.indices.size() > kMaxRank) {
    refuse_at(program.text, {program.tensors[solved.tensor].place},
              fmt::format("a tensor may have {} modes", kMaxRank));
  }
  for (const int index : solved.indices) {
    checked.shapes[solved.tensor].push_back(checked.extents[index]);
  }
}

std::optional<Range> range_of_subscript(const Expr& subscript,
                                        std::span<const std::int64_t> extents) {
  switch (subscript->kind) {
    case Kind::Literal: return range_of(subscript->value);
    case Kind::Index: return Range{0, std::max<std::int64_t>(extents[subscript->id] - 1, 0)};
    case Kind::Extent: return range_of(extents[subscript->id]);
    default: break;
  }
  const std::optional<Range> a = range_of_subscript(subscript->operands[0], extents);
  const std::optional<Range> b =
      subscript->operands.size() == 1 ? a : range_of_subscript(subscript->operands[1], extents);
  const std::optional<Range> range = a && b ? exact_range(subscript->op, *a, *b) : std::nullopt;
  return range && range->is_within({-kMaxInt64, kMaxInt64}) ? range : std::nullopt;
}

std::vector<int> indices_in_order(const Expr& subscript) {
  std::vector<int> indices;
  visit(subscript, [&](const Expr& node) {
    if (node->kind == Kind::Index) {
      indices.push_back(node->id);
    }
  });
  return indices;
}

bool joins_indices(const Expr& subscript, std::int64_t size,
                   std::span<const std::int64_t> extents) {
  const std::vector<int> indices = indices_in_order(subscript);
  const bool is_bent = has_node(subscript, [](const Expr& node) {
    const auto is_fixed = [](const Expr& factor) { return factor->free.empty(); };
    return !node->free.empty() && node->kind != Kind::Index && !is_call(node, Op::Add) &&
           !(is_call(node, Op::Multiply) && std::ranges::any_of(node->operands, is_fixed));
  });
  if (is_bent || indices.size() != subscript->free.items().size()) {
    return false;
  }
  const auto is_at_unit = [&](int unit, std::int64_t value) {
    std::map<int, Expr> point;
    for (const int index : indices) {
      point[index] = make_literal(std::int64_t{index == unit ? 1 : 0});
    }
    const std::optional<Range> range = range_of_subscript(substitute(subscript, point), extents);
    return range && range->low == value && range->high == value;
  };
  std::int64_t stride = 1;
  for (const int index : std::views::reverse(indices)) {
    if (!is_at_unit(index, stride)) {
      return false;
    }
    stride = saturating_multiply(stride, extents[index]);
  }
  return is_at_unit(-1, 0) && stride == size;
}

Fit fit_of(const Expr& subscript, std::int64_t size, std::span<const std::int64_t> extents) {
  if (subscript->kind == Kind::Index && extents[subscript->id] == size) {
    return Fit::Exact;
  }
  if (!is_affine(subscript)) {
    return Fit::Lookup;
  }
  const std::optional<Range> range = range_of_subscript(subscript, extents);
  return range && range->low >= 0 && range->high < size ? Fit::Inside : Fit::Padded;
}

}  // namespace fibril::lang
