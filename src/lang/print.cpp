#include "lang/print.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/text.hpp"

namespace fibril::lang {
namespace {

class Printer {
 public:
  Printer(const Names& names, bool in_subscript) : names_(names), in_subscript_(in_subscript) {}

  std::string print(const Expr& expr) {
    switch (expr->kind) {
      case Kind::Literal: return expr->value.to_string();
      case Kind::Index:
        return in_subscript_ ? names_.index(expr->id) : "index(" + names_.index(expr->id) + ")";
      case Kind::Extent: return names_.extent(expr->id);
      case Kind::Access: return print_access(*expr);
      case Kind::Call: return print_call(*expr);
      case Kind::Scan:
        return fmt::format("{}({}, {})", scan_name(expr->op), names_.index(expr->id),
                           print(expr->operands[0]));
      case Kind::Recurrence:
        return fmt::format("linear({}, {}", names_.index(expr->id),
                           print_list(*expr, ", ").substr(1));
      case Kind::Previous: return fmt::format("previous({})", names_.index(expr->id));
      case Kind::Select: return print_select(*expr);
      default: return print_reduce(*expr);
    }
  }

 private:
  std::string print_list(const Node& node, std::string_view separator) {
    return "(" + join(node.operands, separator, [&](const Expr& item) { return print(item); }) +
           ")";
  }

  std::string print_access(const Node& node) {
    const bool outer = std::exchange(in_subscript_, true);
    const std::string subscripts = node.operands.empty() ? "" : print_list(node, ",");
    in_subscript_ = outer;
    return names_.tensor(node.id) + subscripts;
  }

  /// In parentheses if it binds no tighter than `limit`.
  std::string print_above(const Expr& expr, int limit) {
    const bool loose =
        expr->kind == Kind::Call && static_cast<int>(info_of(expr->op).precedence) <= limit;
    return loose ? "(" + print(expr) + ")" : print(expr);
  }

  std::string print_call(const Node& node) {
    const OpInfo& info = info_of(node.op);
    const int own = static_cast<int>(info.precedence);
    if (info.precedence == Precedence::Call) {
      return std::string(node.op == Op::Cast ? name_of(node.dtype) : info.spelling) +
             print_list(node, ", ");
    }
    if (info.arity == 1) {
      return std::string(info.spelling) + print_above(node.operands[0], own);
    }
    const int limit = is_comparison(node.op) ? static_cast<int>(Precedence::And) : own;
    const bool chains = !is_comparison(node.op) && node.op != Op::Power;
    return fmt::format("{} {} {}", print_above(node.operands[0], chains ? limit - 1 : limit),
                       info.spelling, print_above(node.operands[1], limit));
  }

  std::string print_select(const Node& node) {
    const Expr& count = node.operands.back();
    const std::string between = node.operands.size() == 1    ? ""
                                : count->kind == Kind::Index ? names_.index(count->id) + ", "
                                                             : print(count) + ", ";
    return fmt::format("{}({}, {}{})", selection_name(node), names_.index(ranked_index(node)),
                       between, print(node.operands[0]));
  }

  std::string print_reduce(const Node& node) {
    std::string text;
    for (const int index : node.indices) {
      text += fmt::format("{}({}, ", reduction_name(node.op), names_.index(index));
    }
    return text + print(node.operands[0]) + std::string(node.indices.size(), ')');
  }

  const Names& names_;
  bool in_subscript_;
};

}  // namespace

std::string print(const Expr& expr, const Names& names, bool is_subscript) {
  return Printer(names, is_subscript).print(expr);
}

std::string_view selection_name(const Node& select) {
  switch (selection_of(select)) {
    case Selection::Best: return select.op == Op::Min ? "argmin" : "argmax";
    case Selection::Ranked: return "argtopk";
    default: return "topk";
  }
}

std::string scan_name(Op op) {
  return "cum" + std::string(reduction_name(op));
}

std::string_view reduction_name(Op op) {
  switch (op) {
    case Op::Add: return "sum";
    case Op::Multiply: return "prod";
    case Op::Or: return "any";
    case Op::And: return "all";
    default: return info_of(op).spelling;
  }
}

}  // namespace fibril::lang
