#include "cpu/stencil/buffers.hpp"

#include <algorithm>
#include <set>

#include "base/arithmetic.hpp"
#include "cpu/stencil/subscripts.hpp"
#include "ir/number.hpp"

namespace fibril::cpu::stencil {
namespace {

/// In vector operations: to store a plane, and to load it again.
constexpr int kStoreCost = 3;
constexpr int kLoadCost = 1;
/// Of a lookup, a division or a function.
constexpr int kSlowCost = 12;
/// Bounds the code, and so the time to compile it.
constexpr int kMostOperations = 4000;
/// Reads further apart than this share nothing that a cache would keep.
constexpr std::int64_t kWidestWindow = 256;
/// The buffers of a strip take at most this part of the second-level cache.
constexpr std::int64_t kCacheShare = 8;
/// Each line that is fetched takes a register in every pass.
constexpr std::size_t kMostFetches = 8;
/// Kernels count a strip's columns in 16 bits.
constexpr std::int64_t kWidestStrip = 8192;

/// A pass needs a plane at an offset from its own cell.
struct Use {
  int pass = 0;
  Offset at;
  /// If not 0, it is computed a vector ahead for a window, which reaches this many columns on.
  std::int64_t reach = 0;

  auto operator<=>(const Use&) const = default;
};

class Placer {
 public:
  Placer(Pipeline& pipeline, const Target& target)
      : pipeline_(pipeline),
        graph_(pipeline.graph),
        target_(target),
        uses_(graph_.nodes.size()),
        passes_(pipeline.passes) {}

  void run() {
    open_pass(0);
    for (int output = 0; output < std::ssize(pipeline_.outputs); ++output) {
      lines_[0].insert({Line::Of::Output, output});
      for (const Ref& value : pipeline_.outputs[output].values) {
        uses_[value.node].insert({0, value.at});
      }
    }
    find_costs();
    for (int node = static_cast<int>(uses_.size()); node-- > 0;) {
      const std::set<Use> sites = is_worth_keeping(node) ? std::set{keep(node)} : uses_[node];
      for (const Use& site : sites) {
        compute(graph_.nodes[node], site);
      }
    }
    bound_inputs();
    share_fetches();
    bound_passes();
    choose_strip();
  }

 private:
  [[nodiscard]] bool is_free_cast(const Node& node) const {
    return node.form == Form::Call && node.op == Op::Cast && is_integer(node.dtype) &&
           is_integer(graph_[node.operands[0]].dtype) &&
           size_of(node.dtype) >= size_of(graph_[node.operands[0]].dtype);
  }

  [[nodiscard]] int own_cost(const Node& node) const {
    if (!node.by_column || is_free_cast(node)) {
      return 0;
    }
    if (node.form == Form::Read) {
      return static_cast<int>(node.step);
    }
    const bool is_slow = is_transcendental(node.op) || is_division(node.op) || node.op == Op::Power;
    return node.form == Form::Lookup || is_slow ? kSlowCost : 1;
  }

  /// What a second evaluation of each node would add. An operand with other readers is taken to
  /// cost a load, since it can be kept itself.
  void find_costs() {
    std::vector<int> readers(uses_.size());
    for (std::size_t node = uses_.size(); node-- > 0;) {
      readers[node] += static_cast<int>(uses_[node].size());
      for (const Ref& operand : graph_.nodes[node].operands) {
        readers[operand.node] += readers[node] > 0 ? 1 : 0;
      }
    }
    for (const Node& node : graph_.nodes) {
      int cost = own_cost(node);
      for (const Ref& operand : node.operands) {
        const int whole = costs_[operand.node];
        cost += readers[operand.node] > 1 ? std::min(whole, kLoadCost) : whole;
      }
      costs_.push_back(cost);
    }
  }

  /// What a cast widens is kept in its place.
  [[nodiscard]] bool is_worth_keeping(int number) const {
    const Node& node = graph_.nodes[number];
    const auto count = static_cast<int>(uses_[number].size());
    return count > 1 && node.by_column && !is_free_cast(node) &&
           (count - 1) * costs_[number] > kStoreCost + count * kLoadCost;
  }

  /// Gives the plane a buffer, which is written just ahead of its earliest reader. That reader's
  /// own pass writes it if it needs that one offset.
  Use keep(int node) {
    const std::set<Use>& uses = uses_[node];
    Offset anchor = uses.begin()->at;
    Offset far = anchor;
    for (const Use& use : uses) {
      anchor = {std::max(anchor.row, use.at.row), std::min(anchor.column, use.at.column)};
      far = {std::min(far.row, use.at.row), std::max(far.column, use.at.column + use.reach)};
    }
    const Use earliest = *uses.rbegin();
    const bool is_shared = earliest.at == anchor && earliest.reach == 0 &&
                           std::ranges::count(uses, earliest.pass, &Use::pass) == 1;
    const int pass = earliest.pass + (is_shared ? 0 : 1);
    const Offset size{anchor.row - far.row + 1, far.column - anchor.column};
    require(size.row <= kWidestWindow && size.column <= kWidestWindow);
    const auto buffer = static_cast<int>(pipeline_.buffers.size());
    pipeline_.buffers.push_back({node, pass, anchor, size});
    open_pass(pass);
    lines_[pass].insert({Line::Of::Buffer, buffer, anchor.row});
    for (const Use& use : uses) {
      lines_[use.pass].insert({Line::Of::Buffer, buffer, use.at.row});
    }
    return {pass, anchor};
  }

  void open_pass(int pass) {
    if (pass == std::ssize(passes_)) {
      passes_.emplace_back();
      lines_.emplace_back();
      narrowest_.emplace_back();
    }
  }

  void compute(const Node& node, const Use& site) {
    for (const Ref& operand : node.operands) {
      Use use{site.pass, graph_.shift(operand, site.at).at,
              graph_[operand].by_column ? site.reach : 0};
      if (node.form == Form::Slide && site.reach == 0) {
        use.reach = node.step;
      } else if (node.form == Form::Slide) {  // one window cannot slide within another
        use.at.column += node.first;
      }
      uses_[operand.node].insert(use);
    }
    if (node.form == Form::Read) {
      lines_[site.pass].insert({Line::Of::Input, node.id, site.at.row});
      input_offsets_[node.id].push_back(site.at);
      input_offsets_[node.id].push_back(site.at + Offset{0, site.reach});
    }
    const bool is_arithmetic =
        node.form == Form::HighProduct || (node.form == Form::Call && node.op != Op::Cast);
    if (is_arithmetic && node.by_column && node.dtype != DType::Bool) {
      const auto bytes = static_cast<int>(size_of(ir::register_type(node.dtype)));
      narrowest_[site.pass] = std::min(narrowest_[site.pass].value_or(bytes), bytes);
    }
    passes_[site.pass].operations += node.form == Form::Literal ? 0 : 1;
    require(++operations_ <= kMostOperations);
  }

  /// Bounds inference: a pass covers all that the later ones read of its buffers.
  void bound_passes() {
    for (int number = 0; number < std::ssize(passes_); ++number) {
      Pass& pass = passes_[number];
      pass.lines.assign(lines_[number].begin(), lines_[number].end());
      // A pass that only moves items takes them in lanes of 16 bits.
      pass.lanes = std::min(target_.unit.bytes / narrowest_[number].value_or(2), kMostLanes);
      for (const LineBuffer& buffer : pipeline_.buffers) {
        for (const Use& use : buffer.pass == number ? uses_[buffer.node] : std::set<Use>()) {
          const Offset need =
              passes_[use.pass].extra + Offset{buffer.anchor.row - use.at.row,
                                               use.at.column + use.reach - buffer.anchor.column};
          pass.extra = {std::max(pass.extra.row, need.row),
                        std::max(pass.extra.column, need.column)};
        }
      }
      require(pass.extra.row <= kWidestWindow && pass.extra.column <= kWidestWindow);
    }
  }

  void bound_inputs() {
    for (const auto& [number, offsets] : input_offsets_) {
      Stream& stream = pipeline_.inputs[number];
      const auto [top, bottom] = std::ranges::minmax(offsets, {}, &Offset::row);
      const auto [left, right] = std::ranges::minmax(offsets, {}, &Offset::column);
      stream.low = {top.row, left.column};
      stream.high = {bottom.row, right.column};
      require(bottom.row - top.row <= kWidestWindow && right.column - left.column <= kWidestWindow);
    }
  }

  /// Memory would be idle in the passes that touch only buffers. So each pass fetches part of the
  /// next step's input, in proportion to its work.
  void share_fetches() {
    std::set<Line> next;
    for (const auto& [number, offsets] : input_offsets_) {
      const Stream& stream = pipeline_.inputs[number];
      if (mode_along(stream.subscripts, Axis::Row) >= 0 &&
          mode_along(stream.subscripts, Axis::Column) >= 0) {
        next.insert({Line::Of::NextInput, number, stream.high.row + 1});
      }
    }
    if (passes_.size() == 1 || pipeline_.grid.row == 1 || next.size() > kMostFetches) {
      return;
    }
    int whole = 0;
    for (const Pass& pass : passes_) {
      whole += pass.operations + 1;
    }
    int done = 0;
    for (std::size_t number = passes_.size(); number-- > 0;) {
      Pass& pass = passes_[number];
      pass.first_part = kLineParts * done / whole;
      done += pass.operations + 1;
      pass.parts = kLineParts * done / whole - pass.first_part;
      if (pass.parts > 0) {
        lines_[number].insert(next.begin(), next.end());
      }
    }
  }

  /// Strips are as wide as the cache allows, since memory streams best in long lines.
  void choose_strip() {
    std::int64_t column_bytes = 1;
    for (const LineBuffer& buffer : pipeline_.buffers) {
      column_bytes +=
          buffer.size.row * static_cast<std::int64_t>(size_of(graph_.nodes[buffer.node].dtype));
    }
    const std::int64_t widest = std::clamp<std::int64_t>(
        target_.cache_bytes / kCacheShare / column_bytes, kMostLanes, kWidestStrip);
    const std::int64_t strips = ceil_divide(pipeline_.grid.column, widest);
    pipeline_.strip = round_up(ceil_divide(pipeline_.grid.column, strips), kMostLanes);
  }

  Pipeline& pipeline_;
  const Graph& graph_;
  const Target& target_;
  std::vector<std::set<Use>> uses_;  // by node
  std::vector<int> costs_;           // by node
  std::vector<Pass>& passes_;
  std::vector<std::set<Line>> lines_;          // by pass
  std::vector<std::optional<int>> narrowest_;  // by pass: the bytes of a lane that computes
  std::map<int, std::vector<Offset>> input_offsets_;
  int operations_ = 0;
};

}  // namespace

void place_buffers(Pipeline& pipeline, const Target& target) {
  Placer(pipeline, target).run();
}

}  // namespace fibril::cpu::stencil
