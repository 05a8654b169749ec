#pragma once

#include <string>

#include "lang/expr.hpp"

namespace fibril::lang {

struct Names {
  FunctionRef<std::string(int)> tensor;
  FunctionRef<std::string(int)> index;
  FunctionRef<std::string(int)> extent;
};

/// `expr` in the language's own syntax, with every sum written out.
std::string print(const Expr& expr, const Names& names, bool is_subscript = false);

/// `sum` for `Op::Add`, and so on.
std::string_view reduction_name(Op op);
std::string scan_name(Op op);

std::string_view selection_name(const Node& select);

}  // namespace fibril::lang
