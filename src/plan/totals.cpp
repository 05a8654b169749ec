#include "plan/totals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>

#include "base/long_sums.hpp"
#include "lang/print.hpp"
#include "plan/algebra.hpp"

namespace fibril::plan {
namespace {

using lang::Fit;
using lang::Kind;

/// A float32 total takes this many windows, at two roundings each, before it must be wider.
constexpr double kWindowsInSum = 48;
constexpr double kWindowsInProduct = 1280;
/// A formula is written out in its readers up to this size.
constexpr int kMostInlinedNodes = 200;

Expr operation(Op op, const Expr& a, const Expr& b) {
  return lang::make_call(op, a->dtype, {a, make_cast(b, a->dtype)});
}

/// The subscripts that `access` gives each of `indices`.
std::map<int, Expr> subscripts_of(const std::vector<int>& indices, const lang::Node& access) {
  std::map<int, Expr> subscripts;
  for (std::size_t mode = 0; mode < indices.size(); ++mode) {
    subscripts[indices[mode]] = access.operands[mode];
  }
  return subscripts;
}

class TotalMaker {
 public:
  TotalMaker(Draft& draft, double windows) : draft_(draft), windows_(windows) {}

  std::optional<Totals> run(const std::vector<Member>& members, FunctionRef<bool(int)> is_kept) {
    for (Member member : members) {
      member_ = &member;
      member.body = with_totals(member.body);
      const bool has_column = member.column_mode_of(*member.result()) >= 0;
      if (!is_late(member.body)) {
        (has_column ? phases_.each : phases_.first).push_back(member);
        continue;
      }
      const bool inlines = !member.body->reduces && count_nodes(member.body) <= kMostInlinedNodes;
      is_sound_ = is_sound_ && (inlines || !has_column);
      if (inlines) {
        inlined_[member.tensor] = member;
      }
      if (!inlines || is_kept(member.tensor)) {
        late_.insert(member.tensor);
        phases_.last.push_back(member);
      }
    }
    const bool rescales = std::ranges::any_of(
        peaks_, [](const auto& entry) { return entry.second.weights != nullptr; });
    return is_sound_ ? std::optional(Totals{std::move(phases_), rescales}) : std::nullopt;
  }

 private:
  /// A running maximum.
  struct Peak {
    Member next;
    Expr previous;
    Expr term;
    int column = 0;
    // Once a sum follows it:
    Expr weights;  ///< exp(term - next)
    Expr factor;   ///< exp(previous - next)
  };

  /// What a sum's term is made of.
  struct Factoring {
    std::vector<Expr> inside;
    std::vector<std::pair<Op, Expr>> outside;  ///< applied to the finished total
    Expr factor;                               ///< that rescales the total before each window
    Expr peak;
  };

  /// Whether `expr` needs a total of all columns.
  [[nodiscard]] bool is_late(const Expr& expr) const {
    return (expr->kind == Kind::Access && late_.contains(expr->id)) ||
           std::ranges::any_of(expr->operands, [&](const Expr& part) { return is_late(part); });
  }

  /// `expr` with each reduction over columns as a read of its total.
  Expr with_totals(const Expr& expr) {
    if (expr->kind == Kind::Access && inlined_.contains(expr->id)) {
      const Member& source = inlined_.at(expr->id);
      is_sound_ = is_sound_ && std::ranges::count(expr->fits, Fit::Exact) == std::ssize(expr->fits);
      const Expr body = substitute(source.body, subscripts_of(source.indices, *expr));
      names_[body] = draft_.plan.tensors[expr->id].name;
      return body;
    }
    Expr own = map_operands(expr, [&](const Expr& operand) { return with_totals(operand); });
    return (IndexSet(own->indices) & member_->columns).empty() ? own : add_total(*own);
  }

  /// A statement like `model`, with a new result.
  Member add_member(Member model, std::string name, Expr body) {
    Storage storage = dense_storage(draft_, model.indices);
    storage.name = std::move(name);
    model.tensor = draft_.add_tensor(std::move(storage),
                                     {.dtype = body->dtype, .fill = Scalar(0).cast(body->dtype)});
    model.body = std::move(body);
    return model;
  }

  Expr add_total(const lang::Node& reduce) {
    const Expr& term = reduce.operands[0];
    const std::vector<int> columns = (term->free & member_->columns).items();
    Factoring parts;
    take_factors(term, reduce, parts);
    if (columns.size() != 1 || !(reduce.free & member_->columns).empty() || parts.inside.empty()) {
      is_sound_ = false;
      return term;
    }
    const Expr window =
        make_reduce(reduce.op, reduce.indices, make_product(Op::Multiply, parts.inside));
    Member model = *member_;
    std::erase_if(model.indices, [&](int index) { return !window->free.contains(index); });
    std::ranges::copy((window->free - IndexSet(model.indices)).items(),
                      std::back_inserter(model.indices));
    const bool is_product = std::ranges::any_of(
        parts.inside, [&](const Expr& factor) { return factor->free != parts.inside[0]->free; });
    const bool is_wide = drifts(reduce.op, reduce.dtype) &&
                         windows_ > (is_product ? kWindowsInProduct : kWindowsInSum);
    const DType dtype = is_wide ? carried_type(reduce.dtype) : reduce.dtype;
    const std::string name =
        fmt::format("{}{}", lang::reduction_name(reduce.op), phases_.states.size() + 1);
    const Member& start = phases_.first.emplace_back(
        add_member(model, name, lang::make_literal(identity_of(reduce.op, dtype))));
    const Expr total = start.result();
    const Expr before = parts.factor ? operation(Op::Multiply, total, parts.factor) : total;
    const Member& next = phases_.each.emplace_back(
        add_member(model, name + "'", operation(reduce.op, before, window)));
    phases_.states.push_back({start.tensor, next.tensor});
    late_.insert(start.tensor);
    if (reduce.op == Op::Max && reduce.indices.size() == 1) {
      peaks_[start.tensor] = {next, total, term, columns[0]};
    }
    Expr value = make_cast(total, reduce.dtype);
    if (parts.peak) {  // a maximum of -inf gives NaN, as it does in the formula as written
      value = operation(Op::Add, value, operation(Op::Subtract, parts.peak, parts.peak));
    }
    for (const auto& [op, operand] : parts.outside) {
      value = operation(op, value, operand);
    }
    return value;
  }

  void take_factors(const Expr& expr, const lang::Node& reduce, Factoring& parts) {
    const auto is_fixed = [&](const Expr& part) {
      return (part->free & IndexSet(reduce.indices)).empty();
    };
    if (!is_late(expr)) {
      parts.inside.push_back(expr);
    } else if (reduce.op != Op::Add) {
      is_sound_ = false;
    } else if (is_fixed(expr)) {
      parts.outside.emplace_back(Op::Multiply, expr);
    } else if (is_call(expr, Op::Multiply)) {
      take_factors(expr->operands[0], reduce, parts);
      take_factors(expr->operands[1], reduce, parts);
    } else if (is_call(expr, Op::Divide) && is_fixed(expr->operands[1])) {
      take_factors(expr->operands[0], reduce, parts);
      parts.outside.emplace_back(Op::Divide, expr->operands[1]);
    } else {
      is_sound_ = is_sound_ && !parts.peak && take_weights(expr, reduce, parts);
    }
  }

  /// Takes exp(x - max(x)).
  bool take_weights(const Expr& expr, const lang::Node& reduce, Factoring& parts) {
    if (!is_call(expr, Op::Exp) || !is_call(expr->operands[0], Op::Subtract)) {
      return false;
    }
    const Expr& x = expr->operands[0]->operands[0];
    const Expr& top = expr->operands[0]->operands[1];
    const std::vector<int> column = (x->free & member_->columns).items();
    if (top->kind != Kind::Access || !peaks_.contains(top->id) || column.size() != 1 ||
        !(top->free & IndexSet(reduce.indices)).empty()) {
      return false;
    }
    Peak& peak = peaks_.at(top->id);
    std::map<int, Expr> subscripts = subscripts_of(peak.next.indices, *top);
    subscripts[peak.column] = lang::make_index(column[0]);
    if (!same_expr(substitute(peak.term, subscripts), x)) {
      return false;
    }
    if (!peak.weights) {
      add_weights(peak, names_[expr]);
    }
    parts.inside.push_back(substitute(peak.weights, subscripts));
    parts.factor = substitute(peak.factor, subscripts);
    parts.peak = top;
    return true;
  }

  /// While all terms so far are -inf, the lowest finite number stands in for their maximum.
  void add_weights(Peak& peak, const std::string& name) {
    const DType dtype = peak.term->dtype;
    const double lowest = dtype == DType::Float32 ? std::numeric_limits<float>::lowest()
                                                  : std::numeric_limits<double>::lowest();
    const Member floor = add_member(
        peak.next, "", operation(Op::Max, peak.next.result(), lang::make_literal(lowest)));
    const auto weight_of = [&](const Expr& value) {
      return lang::make({.kind = Kind::Call,
                         .op = Op::Exp,
                         .dtype = dtype,
                         .id = lang::kWeight,
                         .operands = {operation(Op::Subtract, value, floor.result())}});
    };
    const Member factor = add_member(peak.next, "", weight_of(peak.previous));
    Member model = peak.next;
    model.indices.push_back(peak.column);
    const Member weights = add_member(model, name, weight_of(peak.term));
    phases_.each.insert(std::ranges::find(phases_.each, peak.next.tensor, &Member::tensor) + 1,
                        {floor, factor, weights});
    peak.factor = factor.result();
    peak.weights = weights.result();
  }

  Draft& draft_;
  double windows_;
  const Member* member_ = nullptr;
  Phases phases_;
  std::set<int> late_;
  std::map<int, Member> inlined_;
  std::map<Expr, std::string> names_;  // of what has been written out
  std::map<int, Peak> peaks_;          // by the tensor of their total
  bool is_sound_ = true;
};

}  // namespace

bool mark_columns(std::vector<Member>& members, std::size_t owner, int index,
                  FunctionRef<bool(int)> is_kept) {
  std::map<int, int> modes;  // by tensor that a member makes: the one of its columns, or -1
  for (Member& member : members) {
    member.columns = {};
    modes[member.tensor] = -1;
  }
  members[owner].columns.insert(index);
  bool is_sound = true;
  for (bool grew = true; is_sound && std::exchange(grew, false);) {
    for (Member& member : members) {
      const auto link = [&](const Expr& node) {
        const bool is_made = node->kind == Kind::Access && modes.contains(node->id);
        for (int mode = 0; is_made && mode < std::ssize(node->operands); ++mode) {
          int& known = modes[node->id];
          const IndexSet& used = node->operands[mode]->free;
          const bool is_reached = !(used & member.columns).empty();
          if (is_reached || known == mode) {
            is_sound = is_sound && node->fits[mode] == Fit::Exact && (known < 0 || known == mode);
            grew = grew || is_reached != (known == mode);
            member.columns |= used;
            known = mode;
          }
        }
      };
      visit(member.body, link);
      link(member.result());
    }
  }
  return is_sound && std::ranges::all_of(members, [&](const Member& member) {
           bool suits = !member.body->can_fail && !member.body->scans &&
                        (member.columns & IndexSet(member.axes)).empty() &&
                        (modes[member.tensor] < 0 || !is_kept(member.tensor));
           visit(member.body, [&](const Expr& node) {
             // A pinned sum must be grouped as it is in its other readers.
             suits = suits && !is_call(node, Op::Pin) &&
                     (node->free & member.columns).items().size() <= 1;
           });
           return suits && std::ranges::all_of(member.columns.items(), [&](int column) {
                    return is_separable(member.body, column);
                  });
         });
}

std::optional<Totals> with_running_totals(Draft& draft, const std::vector<Member>& members,
                                          double windows, FunctionRef<bool(int)> is_kept) {
  return TotalMaker(draft, windows).run(members, is_kept);
}

}  // namespace fibril::plan
