#include "plan/recurrences.hpp"

#include <algorithm>

#include "plan/loop_order.hpp"
#include "plan/members.hpp"
#include "plan/scans.hpp"

namespace fibril::plan {
namespace {

using lang::Kind;

/// Fewer values than this in a step do not fill a vector, and a scan along time is faster.
constexpr double kLeastStates = 16;
/// Threads share an outer index from this extent on, and otherwise the vectors.
constexpr double kItemsToShare = 16;

std::vector<Expr> find_all(const Expr& expr, FunctionRef<bool(const lang::Node&)> test) {
  std::vector<Expr> found;
  visit(expr, [&](const Expr& node) {
    if (test(*node)) {
      found.push_back(node);
    }
  });
  return found;
}

std::vector<Expr> scans_in(const Expr& expr) {
  return find_all(expr, [](const lang::Node& node) { return is_scan(node); });
}

class RecurrenceFuser {
 public:
  RecurrenceFuser(Draft& draft, const lang::Program& program, std::size_t place)
      : draft_(draft),
        plan_(draft.plan),
        program_(program),
        place_(place),
        scan_(std::get<Nest>(plan_.steps[place])),
        time_(std::ranges::find(scan_.indices, scan_.scan->id) - scan_.indices.begin()) {}

  /// Returns whether the scan's step is gone.
  bool run() {
    std::vector<std::size_t> readers;
    for (std::size_t at = place_ + 1; at < plan_.steps.size(); ++at) {
      if (std::ranges::count(operands_of(plan_.steps[at]), scan_.tensor) > 0) {
        readers.push_back(at);
      }
    }
    const auto nest_at = [&](std::size_t at) { return std::get_if<Nest>(&plan_.steps[at]); };
    if (readers.empty() || std::ranges::count(plan_.outputs, scan_.tensor) > 0 ||
        !reduces_it(nest_at(readers[0])) ||
        !std::all_of(readers.begin() + 1, readers.end(),
                     [&](std::size_t at) { return reads_last_step(nest_at(at)); })) {
      return false;
    }
    take_in_next(readers[0]);
    std::vector<Step> steps = fuse(*nest_at(readers[0]));
    const int state = std::get<Nest>(steps.back()).state.value_or(Store()).tensor;
    for (std::size_t at = readers[0] + 1; at < plan_.steps.size(); ++at) {
      if (Nest* nest = nest_at(at)) {
        read_state(*nest, state);
      }
    }
    const auto reader = plan_.steps.begin() + static_cast<std::ptrdiff_t>(readers[0]);
    plan_.steps.insert(plan_.steps.erase(reader), steps.begin(), steps.end());
    plan_.steps.erase(plan_.steps.begin() + static_cast<std::ptrdiff_t>(place_));
    return true;
  }

 private:
  [[nodiscard]] std::vector<Expr> reads_in(const Expr& expr) const {
    return find_all(expr, [&](const lang::Node& node) {
      return node.kind == Kind::Access && node.id == scan_.tensor;
    });
  }

  static bool is_plain(const Nest* nest) {
    return nest != nullptr && nest->assembly == Assembly::Dense && nest->cursors.empty() &&
           !nest->body->scans && !nest->body->can_fail && !nest->uses_tests;
  }

  [[nodiscard]] bool reduces_it(const Nest* nest) const {
    const std::vector<Expr> reads = is_plain(nest) ? reads_in(nest->body) : std::vector<Expr>();
    if (reads.size() != 1 || nest->product || scans_in(scan_.body).size() != 1 ||
        std::ranges::count(reads[0]->fits, lang::Fit::Exact) !=
            std::ssize(reads[0]->free.items()) ||
        reads[0]->free.items().size() != scan_.indices.size()) {
      return false;
    }
    const int time = reads[0]->operands[time_]->id;
    const IndexSet kept(nest->indices);
    return kept.contains(time) && kept != reads[0]->free &&
           time != nest->indices[plan_.tensors[nest->tensor].unit_mode] &&
           draft_.volume(scan_.indices) >= kLeastStates * std::max(draft_.extent(time), 1.0) &&
           meets_once(formula_of(*nest), reads[0], kept);
  }

  /// Whether all its reads are at size(h, axis) - 1.
  [[nodiscard]] bool reads_last_step(const Nest* nest) const {
    const auto is_last = [&](const Expr& read) {
      const Expr& subscript = read->operands[time_];
      if (!is_call(subscript, Op::Subtract) || subscript->operands[0]->kind != Kind::Extent ||
          subscript->operands[1]->kind != Kind::Literal ||
          subscript->operands[0]->id >= std::ssize(program_.indices)) {
        return false;
      }
      const lang::Index& size = program_.indices[subscript->operands[0]->id];
      return subscript->operands[1]->value.same_value(1) && size.sized_tensor >= 0 &&
             program_.tensors[size.sized_tensor].name == plan_.tensors[scan_.tensor].name &&
             size.sized_axis == time_;
    };
    return is_plain(nest) && !nest->product && scan_.body == scan_.scan &&
           std::ranges::all_of(reads_in(nest->body), is_last);
  }

  /// If the reader at `place` is a piece of the next step, and the rest of that is element-wise, it
  /// becomes the whole. It was cut off to read stored states, and these will be in registers.
  void take_in_next(std::size_t place) {
    Nest& piece = std::get<Nest>(plan_.steps[place]);
    const Nest* next =
        place + 1 < plan_.steps.size() ? std::get_if<Nest>(&plan_.steps[place + 1]) : nullptr;
    if (!is_plain(next) || next->product || formula_of(*next)->reduces ||
        !plan_.tensors[piece.tensor].name.empty()) {
      return;
    }
    const Expr own = lang::make_access(piece.tensor, piece.body->dtype, piece.indices);
    const std::vector<Expr> reads = find_all(next->body, [&](const lang::Node& node) {
      return node.kind == Kind::Access && (node.id == piece.tensor || node.id == scan_.tensor);
    });
    if (reads.size() != 1 || !same_expr(reads[0], own)) {
      return;
    }
    Nest whole = *next;
    whole.body = replace(next->body, reads[0], formula_of(piece));
    if (reduces_it(&whole)) {
      piece = std::move(whole);
      plan_.steps.erase(plan_.steps.begin() + static_cast<std::ptrdiff_t>(place) + 1);
    }
  }

  /// The steps that take the place of `reader`.
  std::vector<Step> fuse(const Nest& reader) {
    const Expr read = reads_in(reader.body)[0];
    std::map<int, Expr> subscripts;
    std::vector<int> others;
    for (std::size_t mode = 0; mode < scan_.indices.size(); ++mode) {
      subscripts[scan_.indices[mode]] = read->operands[mode];
      others.push_back(read->operands[mode]->id);
    }
    const int time = others[time_];
    others.erase(others.begin() + time_);
    const Expr scan = substitute(scan_.scan, subscripts);
    lang::Node bare = *scan_.scan;
    bare.operands = {bare.operands.front(), bare.operands.back()};
    const Expr value = substitute(replace(scan_.body, scan_.scan, make(bare)), subscripts);

    const Format format = plan_.tensors[reader.tensor].format;
    const Goal goal{replace(formula_of(reader), read, value), reader.indices, format};
    std::vector<int> order = by_level(goal.indices, format);
    std::ranges::copy((IndexSet(loops_of(goal)) - IndexSet(order)).items(),
                      std::back_inserter(order));
    Candidate candidate = best_with_order(draft_, goal, order);
    Nest& nest = candidate.nest;
    nest.tensor = reader.tensor;
    const bool shares_outer =
        nest.outer[0] != time && draft_.extent(nest.outer[0]) >= kItemsToShare;
    nest.split_index = shares_outer ? nest.outer[0] : nest.outer.back();

    // The state runs along the vectors.
    Storage storage = dense_storage(draft_, others);
    std::ranges::stable_partition(storage.format.levels, [&](const LevelFormat& level) {
      return !nest.loops.at(others[level.mode]).vectorized;
    });
    storage = dense_storage(draft_, others, storage.format);
    const Expr initial = initial_of(*scan);
    Route route = route_with_scans(
        draft_, {initial ? initial : lang::make_literal(Scalar(0).cast(scan->dtype)), others,
                 storage.format});
    for (const Step& step : route.steps) {
      if (const auto* part = std::get_if<Nest>(&step)) {
        plan_.tensors[part->tensor].indices = part->indices;
      }
    }
    const Expr inner = scans_in(nest.body)[0];
    lang::Node started = *inner;
    started.operands.insert(started.operands.begin() + 1,
                            lang::make_access(route.tensor, scan->dtype, others));
    storage.name = plan_.tensors[scan_.tensor].name;
    nest.state = {draft_.add_tensor(storage, plan_.types[route.tensor]), make(std::move(started))};
    nest.body = replace(nest.body, inner, nest.state->value);
    route.steps.insert(route.steps.end(), candidate.copies.begin(), candidate.copies.end());
    route.steps.emplace_back(std::move(nest));
    return std::move(route.steps);
  }

  /// Its loops stay as they are, since any of them can read any layout.
  void read_state(Nest& nest, int state) const {
    for (const Expr& read : reads_in(nest.body)) {
      lang::Node node = *read;
      node.id = state;
      node.operands.erase(node.operands.begin() + time_);
      node.fits.erase(node.fits.begin() + time_);
      nest.body = replace(nest.body, read, make(std::move(node)));
    }
  }

  Draft& draft_;
  Plan& plan_;
  const lang::Program& program_;
  std::size_t place_;
  Nest scan_;
  std::ptrdiff_t time_;  // the mode along which it runs
};

}  // namespace

void fuse_recurrences(Draft& draft, const lang::Program& program) {
  for (std::size_t at = 0; at < draft.plan.steps.size();) {
    const Nest* nest = std::get_if<Nest>(&draft.plan.steps[at]);
    const bool is_recurrence =
        nest != nullptr && nest->scan && nest->scan->kind == Kind::Recurrence;
    at += is_recurrence && draft.request.order.empty() && RecurrenceFuser(draft, program, at).run()
              ? 0
              : 1;
  }
}

}  // namespace fibril::plan
