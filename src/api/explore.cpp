// Ranks a program's loop orders and fusion choices by simulating them.

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

#include "api/options.hpp"
#include "base/fail.hpp"
#include "fibril/report.hpp"

namespace fibril {
namespace {

using Names = std::vector<std::string>;
using Outcome = Candidate::Outcome;

// These trade the time of an exploration for how much of the ranking is exact.
constexpr std::size_t kMostCandidates = 360;  // every order of five indices, fused in three ways
constexpr std::int64_t kFarBehind = 8;        // times the best cycles
constexpr std::int64_t kFirstBudget = 1'000'000;
constexpr std::int64_t kBudgetGrowth = 8;

/// A lone statement of two operands has nothing to fuse or to split.
std::vector<std::optional<bool>> fusion_choices(const lang::Program& program,
                                                std::optional<bool> given) {
  int accesses = 0;
  lang::visit(program.statements.front().body,
              [&](const lang::Expr& expr) { accesses += expr->kind == lang::Kind::Access; });
  if (given || (program.statements.size() == 1 && accesses <= 2)) {
    return {given};
  }
  return {true, false, std::nullopt};
}

/// The indices that `fixed` leaves out, in the order of their first use.
Names free_indices(const lang::Program& program, const Names& fixed) {
  Names names;
  for (const lang::Index& index : program.indices) {
    if (index.sized_tensor < 0 && std::ranges::count(fixed, index.name) == 0 &&
        std::ranges::count(names, index.name) == 0) {
      names.push_back(index.name);
    }
  }
  return names;
}

Exploration list_choices(const lang::Program& program, const Options& options) {
  const Names fixed = api::request_of(program, options).order;
  const Names free = free_indices(program, fixed);
  // Equal slots are never swapped, so the fixed indices keep their order.
  constexpr int kNextFixed = -1;
  std::vector<int> slots(fixed.size(), kNextFixed);
  for (int index = 0; index < std::ssize(free); ++index) {
    slots.push_back(index);
  }
  Exploration choices;
  do {
    Names order;
    auto next_fixed = fixed.begin();
    for (const int slot : slots) {
      order.push_back(slot == kNextFixed ? *next_fixed++ : free[slot]);
    }
    for (const std::optional<bool> fuse : fusion_choices(program, options.fuse)) {
      choices.candidates.push_back({.order = order, .fuse = fuse});
    }
    choices.complete = !std::ranges::next_permutation(slots).found;
  } while (!choices.complete && choices.candidates.size() < kMostCandidates);
  choices.tried = static_cast<int>(choices.candidates.size());
  return choices;
}

/// Runs candidates under a budget of cycles that grows until one finishes, so that a slow one
/// costs little even if it comes first.
class Race {
 public:
  Race(std::string_view program, const Operands& operands, const SimulationOptions& options)
      : program_(program), operands_(operands), options_(options) {}

  /// Gives the outcomes, without those that repeat the graphs of an earlier one.
  std::vector<Candidate> run(std::vector<Candidate> waiting) {
    std::vector<Candidate> settled;
    for (; !waiting.empty(); budget_ *= kBudgetGrowth) {
      for (Candidate& candidate : std::exchange(waiting, {})) {
        if (best_ && candidate.cycles > limit()) {
          settled.push_back(std::move(candidate));
        } else if (attempt(candidate)) {
          (candidate.outcome == Outcome::Abandoned ? waiting : settled).push_back(candidate);
        }
      }
    }
    if (!best_) {
      std::rethrow_exception(first_refusal_);
    }
    return settled;
  }

 private:
  struct OverLimit {};

  [[nodiscard]] std::int64_t limit() const { return best_ ? kFarBehind * *best_ : budget_; }

  /// False if the candidate turns out to repeat another.
  bool attempt(Candidate& candidate) {
    SimulationOptions options = options_;
    options.program.order = candidate.order;
    options.program.fuse = candidate.fuse;
    options.progress = [&](std::int64_t cycles) {
      candidate.cycles = cycles;
      report(cycles);
      if (cycles > limit()) {
        throw OverLimit{};
      }
    };
    bool is_new = true;
    try {
      is_new = record(candidate, simulate(program_, operands_, options));
    } catch (const OverLimit&) {
      candidate.outcome = Outcome::Abandoned;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Internal || is_reporting_) {
        throw;
      }
      candidate.outcome = Outcome::Refused;
      candidate.note = error.what();
      first_refusal_ = first_refusal_ ? first_refusal_ : std::current_exception();
    }
    spent_ += candidate.cycles;
    report(0);
    return is_new;
  }

  bool record(Candidate& candidate, const Simulation& simulation) {
    candidate.outcome = Outcome::Finished;
    candidate.cycles = simulation.cycles;
    candidate.stages = static_cast<int>(simulation.stages.size());
    candidate.blocks = static_cast<int>(simulation.blocks.size());
    candidate.note = describe_bottleneck(simulation);
    best_ = std::min(best_.value_or(simulation.cycles), simulation.cycles);
    return graphs_.insert(to_dot(simulation)).second;
  }

  void report(std::int64_t cycles) {
    if (options_.progress) {
      is_reporting_ = true;
      options_.progress(spent_ + cycles);
      is_reporting_ = false;
    }
  }

  std::string_view program_;
  const Operands& operands_;
  const SimulationOptions& options_;
  std::int64_t budget_ = kFirstBudget;
  std::int64_t spent_ = 0;
  std::optional<std::int64_t> best_;
  std::set<std::string> graphs_;
  std::exception_ptr first_refusal_;
  bool is_reporting_ = false;  // what the caller's `progress` throws is not a refusal
};

}  // namespace

Exploration explore(std::string_view program, const Operands& operands,
                    const SimulationOptions& options) {
  if (options.trace) {
    fail(ErrorKind::Value, "explore writes no trace; simulate one of its choices for that");
  }
  Exploration exploration =
      list_choices(lang::read_program(program, api::names_of(operands)), options.program);
  exploration.candidates = Race(program, operands, options).run(std::move(exploration.candidates));
  std::ranges::stable_sort(exploration.candidates, {}, [](const Candidate& candidate) {
    return std::pair(candidate.outcome, candidate.cycles);
  });
  return exploration;
}

}  // namespace fibril
