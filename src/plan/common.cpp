#include "plan/common.hpp"

#include <algorithm>
#include <set>

#include "base/key.hpp"
#include "lang/specials.hpp"
#include "plan/members.hpp"

namespace fibril::plan {
namespace {

using lang::Kind;

/// An expression with its indices numbered in the order in which they occur.
class Outline {
 public:
  Outline(const lang::Program& program, const Expr& expr) {
    std::set<int> sized;
    bool is_plain = true;
    visit(expr, [&](const Expr& node) {
      key_ << node->kind << node->op << node->dtype << node->value << node->fits
           << node->operands.size();
      if (node->kind == Kind::Extent) {
        const lang::Index& index = program.indices[node->id];
        is_plain = is_plain && index.sized_tensor >= 0;
        key_ << index.sized_tensor << index.sized_axis;
      } else {
        key_ << (node->kind == Kind::Index ? number_of(node->id) : node->id);
      }
      key_ << node->indices.size();
      for (const int index : node->indices) {
        key_ << number_of(index);
      }
      for (std::size_t mode = 0; mode < node->fits.size(); ++mode) {
        if (node->fits[mode] == lang::Fit::Exact) {
          sized.insert(node->operands[mode]->id);
        }
      }
    });
    // Two occurrences have the same extents only if they take them from the same axes.
    is_comparable = is_plain && sized.size() == indices_.size();
    std::ranges::copy_if(indices_, std::back_inserter(free),
                         [&](int index) { return expr->free.contains(index); });
  }

  [[nodiscard]] std::string key() const { return std::string(key_.bytes()); }

  bool is_comparable = false;
  std::vector<int> free;

 private:
  int number_of(int index) {
    const auto number = static_cast<int>(std::ranges::find(indices_, index) - indices_.begin());
    if (number == std::ssize(indices_)) {
      indices_.push_back(index);
    }
    return number;
  }

  Key key_;
  std::vector<int> indices_;
};

class Namer {
 public:
  Namer(Draft& draft, const lang::Program& program) : draft_(draft), program_(program) {}

  std::vector<lang::Statement> run(const std::vector<lang::Statement>& statements) {
    for (const lang::Statement& statement : statements) {
      count(statement.body);
    }
    for (lang::Statement statement : statements) {
      statement.body = rewrite(statement.body);
      statements_.push_back(std::move(statement));
    }
    return std::move(statements_);
  }

 private:
  struct Common {
    int uses = 0;
    int tensor = -1;
  };

  /// What a repeated reduction holds is counted once.
  void count(const Expr& expr) {
    if (expr->kind == Kind::Reduce && !expr->can_fail && !expr->scans && !expr->weak &&
        draft_.sparsity.of(expr).support.is_dense()) {
      if (const Outline outline(program_, expr); outline.is_comparable) {
        Common* common = places_[expr] = &by_outline_[outline.key()];
        if (++common->uses > 1) {
          return;
        }
      }
    }
    for (const Expr& operand : expr->operands) {
      if (operand->reduces) {
        count(operand);
      }
    }
  }

  Expr rewrite(const Expr& expr) {
    const auto inner = [&] {
      return map_operands(
          expr, [&](const Expr& operand) { return operand->reduces ? rewrite(operand) : operand; });
    };
    const auto place = places_.find(expr);
    if (place == places_.end() || place->second->uses == 1) {
      return inner();
    }
    const std::vector<int> indices = Outline(program_, expr).free;
    int& tensor = place->second->tensor;
    if (tensor < 0) {
      const Expr body = inner();
      tensor = draft_.add_tensor(dense_storage(draft_, indices),
                                 {.dtype = expr->dtype,
                                  .fill = Scalar(0).cast(expr->dtype),
                                  .specials = specials_of(expr, draft_.plan.types)});
      statements_.push_back({tensor, indices, body});
    }
    return lang::make_access(tensor, expr->dtype, indices);
  }

  Draft& draft_;
  const lang::Program& program_;
  std::map<std::string, Common> by_outline_;
  std::map<Expr, Common*> places_;
  std::vector<lang::Statement> statements_;
};

}  // namespace

std::vector<lang::Statement> name_common_reductions(
    Draft& draft, const lang::Program& program, const std::vector<lang::Statement>& statements) {
  return Namer(draft, program).run(statements);
}

}  // namespace fibril::plan
