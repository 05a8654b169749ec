#include "plan/operands.hpp"

#include <algorithm>

#include "plan/one_value.hpp"

namespace fibril::plan {
namespace {

using lang::Fit;
using lang::Kind;

bool lies_on_grid(const Expr& access) {
  const auto is_linear = [&](const Expr& subscript) {
    return constant_term(subscript) && std::ranges::all_of(subscript->free.items(), [&](int index) {
             return coefficient_of(subscript, index).has_value();
           });
  };
  return access->kind == Kind::Access && std::ranges::all_of(access->operands, is_linear) &&
         std::ranges::count(access->fits, Fit::Lookup) == 0;
}

class OperandSplitter {
 public:
  OperandSplitter(const Plan& plan, const Expr& top, const Expr& sum, std::vector<Split>& splits)
      : plan_(plan), top_(top), sum_(sum), splits_(splits) {}

  void run() {
    std::vector<Expr> dense;
    std::vector<Expr> sparse;
    for (const Expr& factor : Factors(sum_).inside) {
      (reads_sparse(factor) ? sparse : dense).push_back(factor);
    }
    if (sparse.size() > 1 || (sparse.size() == 1 && (sparse[0]->kind != Kind::Access ||
                                                     !plan_.tensors[sparse[0]->id].blocks))) {
      return;
    }
    if (dense.size() + sparse.size() > 2) {
      absorb_factor(dense);
    } else if (dense.size() + sparse.size() == 2) {
      std::ranges::for_each(dense, [&](const Expr& factor) { put_on_grid(factor); });
    }
    for (const int index : sparse.empty() ? std::vector<int>()
                                          : (IndexSet(sum_->indices) - sparse[0]->free).items()) {
      sample_first(sparse[0], dense, index);
    }
  }

 private:
  [[nodiscard]] bool reads_sparse(const Expr& expr) const {
    bool found = false;
    visit(expr, [&](const Expr& node) {
      found = found || (node->kind == Kind::Access && plan_.types[node->id].sparse);
    });
    return found;
  }

  /// Stores the product of `taken`, summed over `summed`.
  void add(const std::vector<Expr>& taken, const std::vector<int>& summed) {
    std::vector<Expr> others = flatten(sum_->operands[0], Op::Multiply);
    for (const Expr& factor : taken) {
      others.erase(std::ranges::find(others, factor));
    }
    const auto rest = [top = top_, sum = sum_, others, summed](const Expr& stored) {
      std::vector<Expr> all = others;
      all.push_back(stored);
      return replace(top, sum,
                     make_reduce(Op::Add, (IndexSet(sum->indices) - IndexSet(summed)).items(),
                                 make_product(Op::Multiply, all)));
    };
    splits_.push_back({make_reduce(Op::Add, summed, make_product(Op::Multiply, taken)), rest});
  }

  /// Joins the factor with the fewest indices to the next smallest that has them all.
  void absorb_factor(std::vector<Expr> factors) {
    std::ranges::stable_sort(factors, {},
                             [](const Expr& factor) { return factor->free.items().size(); });
    const auto host = std::find_if(factors.begin() + 1, factors.end(), [&](const Expr& factor) {
      return factors[0]->free.is_subset_of(factor->free);
    });
    if (host != factors.end() && (*host)->free != sum_->operands[0]->free) {
      add({*host, factors[0]}, {});
    }
  }

  /// A cast of a cast, or a padded read, becomes plain once it is stored. One with two indices in
  /// a subscript would be far larger than its tensor.
  void put_on_grid(const Expr& factor) {
    const Expr& piece = is_call(factor, Op::Cast) ? factor->operands[0] : factor;
    const bool is_shifted =
        is_padded(piece) && piece->free.items().size() <= piece->operands.size();
    if (is_shifted || is_call(piece, Op::Cast)) {
      splits_.push_back(
          {piece, [top = top_, piece](const Expr& stored) { return replace(top, piece, stored); }});
    }
  }

  /// The two factors that share `index`, computed only in the blocks of `mask`.
  void sample_first(const Expr& mask, const std::vector<Expr>& dense, int index) {
    std::vector<Expr> taken{mask};
    std::ranges::copy_if(dense, std::back_inserter(taken),
                         [&](const Expr& factor) { return factor->free.contains(index); });
    if (taken.size() == 3 && sum_->indices.size() > 1 &&
        (taken[1]->free | taken[2]->free) == (mask->free | IndexSet(std::array{index}))) {
      add(taken, {index});
    }
  }

  const Plan& plan_;
  const Expr& top_;
  const Expr& sum_;
  std::vector<Split>& splits_;
};

}  // namespace

std::vector<Expr> reductions_in(const Expr& expr) {
  std::vector<Expr> found;
  visit(expr, [&](const Expr& node) {
    if (node->kind == Kind::Reduce) {
      found.push_back(node);
    }
  });
  return found;
}

bool suits_tiles(const Expr& sum) {
  const DType dtype = sum->dtype;
  return is_reduce(sum, Op::Add) && (dtype == DType::Float32 || dtype == DType::Float64 ||
                                     dtype == DType::Int32 || dtype == DType::Int64);
}

Factors::Factors(const Expr& sum) {
  for (const Expr& factor : flatten(sum->operands[0], Op::Multiply)) {
    ((factor->free & IndexSet(sum->indices)).empty() ? outside : inside).push_back(factor);
  }
}

Expr operand_of(const Expr& factor) {
  const Expr& access = is_call(factor, Op::Cast) ? factor->operands[0] : factor;
  const bool suits_sum =
      is_float(factor->dtype)
          ? !is_complex(access->dtype)
          : is_integer(factor->dtype) && is_integer(access->dtype) && size_of(access->dtype) == 1;
  return suits_sum && lies_on_grid(access) ? access : nullptr;
}

std::optional<CustomTerm> as_custom_term(const Plan& plan, const Expr& reduce) {
  constexpr int kMostOperations = 8;
  const DType dtype = reduce->dtype;
  if ((reduce->op != Op::Add && reduce->op != Op::Min && reduce->op != Op::Max) ||
      size_of(real_part_of(dtype)) < 4) {
    return std::nullopt;
  }
  std::vector<Expr> reads;
  int operations = reduce->op == Op::Add || is_integer(dtype) ? 1 : 3;  // NaN must win
  const auto suits = [&](const auto& self, const Expr& node) -> bool {
    const Expr& read = is_call(node, Op::Cast) ? node->operands[0] : node;
    if (node->free.empty()) {
      return true;
    }
    if (read->kind == Kind::Access) {
      if (std::ranges::none_of(reads, [&](const Expr& own) { return same_expr(own, read); })) {
        reads.push_back(read);
      }
      return node->dtype == dtype && !plan.types[read->id].sparse && lies_on_grid(read) &&
             !is_padded(read) && read->dtype != DType::Bool;
    }
    if (node->kind != Kind::Call || is_transcendental(node->op) || is_division(node->op) ||
        work_of(*node) == Op::Power) {
      return false;
    }
    operations += work_of(*node) == Op::Multiply && node == reduce->operands[0] ? 0 : 1;
    return std::ranges::all_of(node->operands, [&](const Expr& own) { return self(self, own); });
  };
  if (!suits(suits, reduce->operands[0]) || reads.size() != 2 || operations > kMostOperations) {
    return std::nullopt;
  }
  return CustomTerm{reads[0], reads[1], is_complex(dtype) ? 4 : operations};
}

std::vector<Split> find_operand_splits(const Plan& plan, const Expr& expr) {
  std::vector<Split> splits;
  const IndexSet pinned = pinned_indices(expr);
  for (const Expr& sum : reductions_in(expr)) {
    if (suits_tiles(sum) && !sum->can_fail && !pinned.contains(sum->indices[0])) {
      OperandSplitter(plan, expr, sum, splits).run();
    }
  }
  return splits;
}

}  // namespace fibril::plan
