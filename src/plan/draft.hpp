#pragma once

#include "lang/sparsity.hpp"
#include "plan/planner.hpp"

namespace fibril::plan {

/// A plan in the making. Tensors and indices are only added, so those of rejected candidates stay.
class Draft {
 public:
  Draft(Plan start, const Request& wishes)
      : plan(std::move(start)),
        request(wishes),
        sparsity(plan.types, plan.extents, plan.exact_extents) {}

  /// Another index with the same name and extent.
  int copy_index(int index);

  /// A new index that runs along one mode of a tensor.
  int index_along(int tensor, int mode);

  /// A tensor that the plan makes, with its own pattern unless `storage` names one.
  int add_tensor(Storage storage, lang::TensorType type);

  /// The tensor that holds `source` in `format`, and the step that makes it.
  Conversion conversion(int source, const Format& format);

  /// What such a step would cost.
  [[nodiscard]] double conversion_cycles(const Storage& source, const Format& format) const;

  [[nodiscard]] double extent(int index) const { return static_cast<double>(plan.extents[index]); }
  [[nodiscard]] std::vector<double> sizes(const std::vector<int>& indices) const;
  [[nodiscard]] double volume(const std::vector<int>& indices) const;

  /// The estimated share of the entries of `expr` that differ from its fill.
  double density(const Expr& expr);

  /// The estimated share of the values of `index` that lie within all of `limits`.
  [[nodiscard]] double share_within(std::span<const lang::Limits> limits, int index) const;

  /// Resets `effort`, to more than 0 once a long program has had its share.
  void start_search();

  Plan plan;
  const Request& request;
  lang::SparsityAnalysis sparsity;
  /// How many loop nests have been costed. The searches narrow as it grows.
  int effort = 0;

 private:
  [[nodiscard]] double density(const lang::Support& support) const;
  [[nodiscard]] double crowding_along(const lang::Node& access, const IndexSet& indices) const;
  [[nodiscard]] double share_passing(std::span<const lang::Support> parts) const;
  [[nodiscard]] std::int64_t guess(const Expr& expr, double place) const;

  std::int64_t total_effort_ = 0;
  int first_effort_ = 0;  // of this search
  std::map<std::pair<int, std::string>, Conversion> conversions_;
};

/// The storage of a tensor with about `entries` entries, spread evenly in groups of `block`.
Storage estimate_storage(const Format& format, const std::vector<double>& sizes, double entries,
                         double block = 1);

/// Compressed levels in the order of `modes`. The first is dense unless it would be mostly empty.
Format sparse_format(const std::vector<int>& modes, const std::vector<double>& sizes,
                     double entries);

}  // namespace fibril::plan
