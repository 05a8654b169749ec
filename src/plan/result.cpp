#include "plan/result.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plan/cursors.hpp"
#include "tensor/entries.hpp"

namespace fibril::plan {
namespace {

/// A reduction's result that is sparse along one mode only is stored dense from this density on,
/// or while it is no larger than a few times its operands.
constexpr double kDenseRows = 1.0 / 16;
constexpr double kCellsPerOperandEntry = 4;
/// The density from which an intermediate is stored dense.
constexpr double kDenseIntermediate = 0.25;

class ResultChooser {
 public:
  ResultChooser(Draft& draft, const Goal& goal, Nest& nest)
      : draft_(draft),
        plan_(draft.plan),
        goal_(goal),
        nest_(nest),
        condition_(condition_of(plan_, nest.cursors, draft.sparsity.of(nest.body).support)),
        cells_(draft.volume(goal.indices)),
        entries_(cells_ * draft.density(goal.expr)),
        sizes_(draft.sizes(goal.indices)) {
    for (int cursor = 0; cursor < std::ssize(nest.cursors); ++cursor) {
      for (int level = 0; mentions(condition_, cursor) && level < nest.cursors[cursor].depth;
           ++level) {
        sparse_ |= subscript_at(plan_, *nest.cursors[cursor].access, level)->free;
      }
    }
    has_entries_ = !sparse_.empty();
    for (const lang::Test& test : tests_in(condition_)) {
      sparse_ |= test.comparison->free;
    }
    sparse_ = sparse_ & IndexSet(goal.indices);
  }

  Storage run() {
    nest_.useful_entries = entries_;
    const std::optional<Format>& wanted = goal_.format;
    if (sparse_.empty() || cells_ == 0 || (wanted && wanted->is_dense())) {
      return dense_result();
    }
    const bool has_tests = !tests_in(condition_).empty();
    const bool has_other_fill =
        has_tests && goal_.fill && !goal_.fill->same_value(draft_.sparsity.of(goal_.expr).fill);
    if (has_other_fill || (!wanted && goal_.is_output && is_dense_by_rule()) ||
        (has_tests && is_filled_by_terms())) {
      return dense_result();
    }
    if (const std::optional<Format> listed = has_tests ? format_to_list() : std::nullopt) {
      nest_.assembly = Assembly::List;
      nest_.scatters_wide = false;
      return estimate_storage(*listed, sizes_, entries_);
    }
    const std::optional<Storage> shared = shared_pattern();
    if (wanted && (!shared || shared->format != *wanted) && try_append(*wanted)) {
      return estimate_appended(*wanted);
    }
    const bool suits_dense = !wanted && is_better_dense();
    if (shared && (!suits_dense || shared->pattern >= 0)) {
      nest_.assembly = Assembly::SharedPattern;
      nest_.shared_cursor = condition_.cursor;
      return *shared;
    }
    return suits_dense ? dense_result() : natural_result();
  }

 private:
  /// The language's rule: the result of dense operands is dense if it fits, unless it is a scatter.
  [[nodiscard]] bool is_dense_by_rule() const {
    return !has_entries_ && !holds_scatter(nest_.body) && fits_dense(draft_, goal_);
  }

  /// Whether conditions leave so many entries, or scatter so many terms, that an array is better.
  [[nodiscard]] bool is_filled_by_terms() const {
    const double terms = draft_.volume(nest_.outer) * draft_.density(nest_.body);
    if (nest_.scatter && cells_ <= kCellsPerOperandEntry * terms) {
      return true;
    }
    return !goal_.format && !has_entries_ && entries_ >= kDenseRows * cells_;
  }

  /// A scatter that no outer loop sorts is listed. A workspace suits a vector, or one fiber.
  [[nodiscard]] std::optional<Format> format_to_list() const {
    if (!nest_.scatter || nest_.scatter == Op::Multiply || sizes_.size() < 2 ||
        mode_of(nest_.outer[0]) >= 0) {
      return std::nullopt;
    }
    const std::optional<Format>& wanted = goal_.format;
    if (wanted && is_plain(*wanted) && !wanted->is_blocked()) {
      return wanted;
    }
    std::vector<int> modes(sizes_.size());
    std::iota(modes.begin(), modes.end(), 0);
    return sparse_format(modes, sizes_, entries_);
  }

  [[nodiscard]] Storage dense_result() const {
    const bool is_wanted = goal_.format && goal_.format->is_dense();
    return estimate_storage(is_wanted ? *goal_.format : Format::row_major(sizes_.size()), sizes_,
                            cells_);
  }

  /// Dense levels along which no operand is sparse are full wherever they have an entry.
  [[nodiscard]] Storage estimate_appended(const Format& format) const {
    double block = 1;
    for (int level = sparse_depth(format); level < format.depth(); ++level) {
      block *= sparse_.contains(index_at(format, level)) ? 1 : sizes_[format.levels[level].mode];
    }
    return estimate_storage(format, sizes_, entries_, block);
  }

  [[nodiscard]] int mode_of(int index) const {
    const auto found = std::ranges::find(goal_.indices, index);
    return found == goal_.indices.end() ? -1 : static_cast<int>(found - goal_.indices.begin());
  }

  /// The result's storage, if one operand alone says where it has entries and that operand's
  /// first levels are the result's. Its other indices become dense levels below them.
  [[nodiscard]] std::optional<Storage> shared_pattern() const {
    if (condition_.form != Condition::Form::Present) {
      return std::nullopt;
    }
    const lang::Node& access = *nest_.cursors[condition_.cursor].access;
    const Storage& source = plan_.tensors[access.id];
    const int rank = source.format.depth();
    if (std::ranges::count(access.fits, lang::Fit::Exact) != rank ||
        std::ssize(access.free.items()) != rank) {
      return std::nullopt;
    }
    Format format;
    while (format.depth() < rank && mode_of(subscript_at(plan_, access, format.depth())->id) >= 0) {
      format.levels.push_back({source.format.levels[format.depth()].kind,
                               mode_of(subscript_at(plan_, access, format.depth())->id)});
    }
    const int shared = sparse_depth(format);
    if (shared == 0 || (shared < format.depth() && shared < sparse_depth(source.format)) ||
        std::ssize((access.free & IndexSet(goal_.indices)).items()) != format.depth()) {
      return std::nullopt;
    }
    for (int mode = 0; mode < std::ssize(sizes_); ++mode) {
      if (!access.free.contains(goal_.indices[mode])) {
        format.levels.push_back({LevelKind::Dense, mode});
      }
    }
    if (!is_plain(format) && format.depth() != rank) {
      return std::nullopt;  // no format has a name for those levels
    }
    Storage storage = estimate_storage(format, sizes_, entries_);
    std::copy_n(source.levels.begin(), shared, storage.levels.begin());
    std::copy_n(source.bounds.begin(), shared, storage.bounds.begin());
    std::copy_n(source.coordinates.begin(), shared, storage.coordinates.begin());
    storage.pattern =
        format == source.format && access.free == IndexSet(goal_.indices) ? source.pattern : -1;
    return storage;
  }

  /// Those that the loops read. A sparse vector, such as a frontier, may leave most of a matrix
  /// unread.
  [[nodiscard]] double operand_entries() const {
    double count = 0;
    double chosen = HUGE_VAL;
    visit(nest_.body, [&](const Expr& node) {
      if (node->kind == lang::Kind::Access) {
        const Storage& storage = plan_.tensors[node->id];
        count += storage.entries() + (storage.levels.empty() ? 0 : storage.levels[0].fanout);
        if (storage.format.depth() == 1 && is_compressed(storage, 0)) {
          chosen = std::min(chosen, storage.entries());
        }
      }
    });
    return std::min(count,
                    chosen + draft_.volume(nest_.body->free.items()) * draft_.density(nest_.body));
  }

  /// An output that is sparse in two modes stays sparse, since a banded product's density is
  /// easily overestimated.
  [[nodiscard]] bool is_better_dense() const {
    if (sparse_.items().size() == 1 && (goal_.expr->reduces || !goal_.is_output)) {
      return entries_ >= kDenseRows * cells_ || cells_ <= kCellsPerOperandEntry * operand_entries();
    }
    return !goal_.is_output && entries_ >= kDenseIntermediate * cells_;
  }

  Storage natural_result() {
    std::vector<int> modes;
    for (const int index : nest_.outer) {
      if (mode_of(index) >= 0) {
        modes.push_back(mode_of(index));
      }
    }
    // The first that the loop order can assemble, from the densest levels down.
    for (const bool dense_below : {true, false}) {
      for (const bool dense_above : {true, false}) {
        Format format = sparse_format(modes, sizes_, std::max(entries_, operand_entries()));
        for (int level = format.depth();
             dense_below && !sparse_.contains(index_at(format, --level));) {
          format.levels[level].kind = LevelKind::Dense;
        }
        format.levels[0].kind = dense_above ? format.levels[0].kind : LevelKind::Compressed;
        if (try_append(format)) {
          return estimate_storage(format, sizes_, entries_);
        }
      }
    }
    return dense_result();
  }

  [[nodiscard]] int index_at(const Format& format, int level) const {
    return goal_.indices[format.levels[level].mode];
  }

  /// Appending needs dense levels only above or below the compressed ones. Those above are
  /// written in loop order. The rest go through a workspace if a reduced loop comes first.
  bool try_append(const Format& format) {
    const int depth = sparse_depth(format);
    if (depth == 0 || !is_plain(format) || format.is_blocked()) {
      return false;
    }
    int direct = 0;
    while (direct < depth && nest_.outer[direct] == index_at(format, direct)) {
      ++direct;
    }
    const auto is_full = [&](int level) {
      return levels::type_of(format.levels[level].kind).is_full;
    };
    for (int level = 0; level < depth; ++level) {
      if (is_full(level) && (level >= direct || (level > 0 && !is_full(level - 1)))) {
        return false;
      }
    }
    if (direct < depth && (mode_of(nest_.outer[direct]) >= 0 || depth < format.depth())) {
      return false;
    }
    nest_.assembly = Assembly::Append;
    nest_.direct_levels = direct;
    if (direct < depth) {
      nest_.workspace = direct + 1 == depth && suits_array(sizes_[format.levels.back().mode])
                            ? Workspace::Dense
                            : Workspace::Hash;
    }
    return true;
  }

  /// An array must be zeroed, so the work has to be of its order.
  [[nodiscard]] bool suits_array(double size) const {
    constexpr double kBytesPerEntry = 2048;  // as long to zero as an entry takes to hash
    double skew = 1;                         // a frontier reaches the long rows first
    for (const Cursor& cursor : nest_.cursors) {
      skew = std::max(skew, plan_.tensors[cursor.access->id].levels.back().skew);
    }
    return size <= static_cast<double>(plan_.target.longest_array) &&
           size * static_cast<double>(size_of(nest_.total_type()) + 1) <=
               kBytesPerEntry * skew * (entries_ + operand_entries());
  }

  Draft& draft_;
  const Plan& plan_;
  const Goal& goal_;
  Nest& nest_;
  Condition condition_;
  double cells_;
  double entries_;
  std::vector<double> sizes_;
  IndexSet sparse_;  // the result's indices along which some operand or condition is sparse
  bool has_entries_ = false;  // whether an operand is
};

}  // namespace

bool fits_dense(const Draft& draft, const Goal& goal) {
  const double bytes = draft.volume(goal.indices) * static_cast<double>(size_of(goal.expr->dtype));
  return 2 * bytes <= draft.plan.target.memory_bytes;
}

Storage choose_result(Draft& draft, const Goal& goal, Nest& nest) {
  return ResultChooser(draft, goal, nest).run();
}

}  // namespace fibril::plan
