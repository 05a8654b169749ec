#include "plan/draft.hpp"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "levels/level.hpp"
#include "tensor/convert.hpp"

namespace fibril::plan {
namespace {

/// Estimates are clamped here, so that products of huge extents stay finite.
constexpr double kLargestCount = 1e150;

/// The chance that any of `trials` entries is stored, if each is with chance `density`.
double chance_of_any(double density, double trials) {
  return density >= 1 ? std::min(trials, 1.0) : -std::expm1(trials * std::log1p(-density));
}

double product(const std::vector<double>& sizes) {
  double count = 1;
  for (const double size : sizes) {
    count = std::min(count * size, kLargestCount);
  }
  return count;
}

}  // namespace

int Draft::copy_index(int index) {
  if (plan.indices.size() == IndexSet::kCapacity) {
    fail(ErrorKind::Value, "fusing this program needs over {} loops; use fuse=False",
         IndexSet::kCapacity);
  }
  plan.indices.push_back(plan.indices[index]);
  plan.extents.push_back(plan.extents[index]);
  return static_cast<int>(plan.indices.size()) - 1;
}

void Draft::start_search() {
  constexpr std::int64_t kEffortPerProgram = 10'000;
  constexpr int kSpent = 1 << 20;
  total_effort_ += effort - first_effort_;
  effort = first_effort_ = total_effort_ > kEffortPerProgram ? kSpent : 0;
}

int Draft::add_tensor(Storage storage, lang::TensorType type) {
  const int tensor = static_cast<int>(plan.tensors.size());
  storage.pattern = storage.pattern < 0 ? tensor : storage.pattern;
  type.sparse = !storage.format.is_dense();
  plan.tensors.push_back(std::move(storage));
  plan.types.push_back(type);
  return tensor;
}

Conversion Draft::conversion(int source, const Format& format) {
  const auto key = std::pair(source, format.to_string());
  if (!conversions_.contains(key)) {
    const Storage& from = plan.tensors[source];
    const bool moves_blocks = format.depth() > 2 && is_transpose(from.format, format);
    const double block = moves_blocks ? product({from.sizes.begin() + 2, from.sizes.end()}) : 1;
    Storage storage = estimate_storage(format, from.sizes, from.entries(), block);
    storage.name = from.name;
    storage.constant = from.constant;
    if (std::ranges::count(from.bounds, DType::Int64) == 0 && !from.format.is_dense() &&
        from.entries() < static_cast<double>(kMaxInt32) / std::exp2(format.depth())) {
      std::ranges::fill(storage.bounds, DType::Int32);
    }
    for (LevelStatistics& level : storage.levels) {
      level.skew = from.levels.back().skew;  // a graph's degrees tend to be skewed both ways
    }
    const double cycles = from.constant ? 0 : conversion_cycles(from, format);
    conversions_[key] = {source, add_tensor(std::move(storage), plan.types[source]),
                         Conversion::Kind::Copy, cycles};
  }
  return conversions_[key];
}

double Draft::conversion_cycles(const Storage& source, const Format& format) const {
  const Costs& costs = plan.target.costs;
  if (source.format.is_dense() && format.is_dense()) {
    return costs.dense_copy * source.entries();
  }
  if (is_transpose(source.format, format)) {
    const double moved = source.levels[0].fanout * source.levels[1].fanout;
    return costs.transpose * (moved + source.sizes[0] + source.sizes[1]) +
           (format.depth() > 2 ? costs.transpose * moved + costs.next_value * source.entries() : 0);
  }
  return costs.sort * source.entries();
}

std::vector<double> Draft::sizes(const std::vector<int>& indices) const {
  std::vector<double> extents(indices.size());
  std::ranges::transform(indices, extents.begin(), [&](int index) { return extent(index); });
  return extents;
}

double Draft::volume(const std::vector<int>& indices) const {
  double count = 1;
  for (const int index : indices) {
    count = std::min(count * extent(index), kLargestCount);
  }
  return count;
}

double Draft::density(const Expr& expr) {
  return density(sparsity.of(expr).support);
}

double Draft::density(const lang::Support& support) const {
  using Form = lang::Support::Form;
  double joined = support.form == Form::Any ? 0 : 1;
  for (const lang::Support& part : support.parts) {
    const double own = density(part);
    joined = support.form == Form::Any ? joined + own - joined * own : joined * own;
  }
  if (support.form == Form::Stored) {
    const Storage& storage = plan.tensors[support.node->id];
    return std::min(1.0, storage.entries() / std::max(product(storage.sizes), 1.0));
  }
  return support.form == Form::Reduced ? chance_of_any(joined, volume(support.node->indices))
                                       : joined;
}

Storage estimate_storage(const Format& format, const std::vector<double>& sizes, double entries,
                         double block) {
  Storage storage{.format = format, .sizes = sizes};
  const double cells = std::max(product(sizes), 1.0);
  double prefixes = 1;
  double positions = 1;
  for (const LevelFormat& level : format.levels) {
    const double size = sizes[level.mode];
    prefixes = std::min(prefixes * size, kLargestCount);
    const double occupied =
        prefixes * chance_of_any(entries / cells, cells / std::max(prefixes * block, 1.0));
    const bool is_full = levels::type_of(level.kind).is_full;
    const double fanout = is_full || positions == 0 ? size : occupied / positions;
    storage.levels.push_back({fanout});
    storage.bounds.push_back(DType::Int64);
    storage.coordinates.push_back(size <= kMaxInt32 ? DType::Int32 : DType::Int64);
    storage.unit_mode = is_full ? level.mode : -1;
    positions *= fanout;
  }
  return storage;
}

Format sparse_format(const std::vector<int>& modes, const std::vector<double>& sizes,
                     double entries) {
  constexpr double kFibersPerEntry = 8;
  constexpr double kCheapFibers = 4096;
  Format format;
  for (const int mode : modes) {
    format.levels.push_back({LevelKind::Compressed, mode});
  }
  if (modes.size() > 1 && sizes[modes[0]] <= kCheapFibers + kFibersPerEntry * entries) {
    format.levels[0].kind = LevelKind::Dense;
  }
  return format;
}

}  // namespace fibril::plan
