#include "lang/names.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "lang/print.hpp"
#include "lang/program.hpp"

namespace fibril::lang {
namespace {

constexpr std::array kReductions{Op::Add, Op::Multiply, Op::Min, Op::Max, Op::Or, Op::And};
constexpr std::array kScans{Op::Add, Op::Multiply, Op::Min, Op::Max};
constexpr auto kSpecialForms =
    std::to_array<std::string_view>({"index", "size", "relu", "clamp", "mean"});
constexpr auto kSelections =
    std::to_array<std::string_view>({"argmin", "argmax", "argtopk", "topk"});
/// The functions whose names are common for tensors too, or that derived programs never need.
constexpr auto kYielding = std::to_array<std::string_view>(
    {"mean",  "argmin", "argmax", "argtopk", "topk",  "log1p", "expm1",  "log2",
     "log10", "tan",    "asin",   "acos",    "atan",  "atan2", "sinh",   "cosh",
     "rsqrt", "sign",   "round",  "isnan",   "isinf", "silu",  "lgamma", "softplus"});

}  // namespace

std::optional<Op> find_reduction(std::string_view name) {
  const auto* found = std::ranges::find(kReductions, name, reduction_name);
  return found == kReductions.end() ? std::nullopt : std::optional(*found);
}

std::optional<Op> find_scan(std::string_view name) {
  const auto* found = std::ranges::find(kScans, name, scan_name);
  return found == kScans.end() ? std::nullopt : std::optional(*found);
}

std::optional<Op> find_function(std::string_view name) {
  const auto found = std::ranges::find(all_ops(), name, &OpInfo::spelling);
  return found == all_ops().end() ? std::nullopt : std::optional(found->op);
}

std::optional<DType> find_cast(std::string_view name) {
  const auto* found = std::ranges::find(kDTypes, name, &DTypeInfo::name);
  return found == kDTypes.end() ? std::nullopt : std::optional(found->dtype);
}

std::optional<Scalar> find_literal(std::string_view name) {
  if (name == "inf" || name == "nan") {
    using Limits = std::numeric_limits<double>;
    return name == "inf" ? Limits::infinity() : Limits::quiet_NaN();
  }
  if (name == "true" || name == "false") {
    return name == "true";
  }
  return std::nullopt;
}

bool is_selection(std::string_view name) {
  return std::ranges::count(kSelections, name) > 0;
}

bool is_function(std::string_view name) {
  return find_reduction(name) || find_scan(name) || find_function(name) || find_cast(name) ||
         is_selection(name) || std::ranges::count(kSpecialForms, name) > 0;
}

bool is_builtin(std::string_view name) {
  return (is_function(name) && std::ranges::count(kYielding, name) == 0) || find_literal(name);
}

}  // namespace fibril::lang
