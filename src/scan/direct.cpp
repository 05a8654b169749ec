#include "scan/direct.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/lru_cache.hpp"
#include "fibril/tensor.hpp"
#include "ir/polls.hpp"
#include "ir/record.hpp"
#include "jit/jit.hpp"
#include "scan/strided.hpp"

namespace fibril::scan {
namespace {

using std::int64_t;

enum Role : std::uint8_t { Terms, Links, Initial, Out };
constexpr std::array kRoles{Terms, Links, Initial, Out};
template <class T>
using ByRole = std::array<T, kRoles.size()>;

constexpr std::size_t kCachedKernels = 256;
/// A result this large does not stay in any cache, so reading its old lines would be a waste.
constexpr int64_t kBytesToStream = int64_t{16} << 20;
/// The tail of a run is stored in the usual way, which is slow in a line of cache that streams
/// too.
constexpr int64_t kRunToStream = 512;
/// The arithmetic fills the window in which the processor would find later loads by itself.
constexpr int64_t kBytesAhead = 2048;
constexpr int64_t kBytesToPrefetch = 1 << 18;
constexpr int64_t kStreamAlignment = 16;

struct Axis {
  int64_t extent;
  ByRole<int64_t> strides;
};

/// The kernel's first parameter is one of these for each role.
struct Operand {
  std::byte* data;
  int64_t line;
  int64_t time;
  int64_t channel;
};

/// A request's axes, with those that step as one joined, and the longest strides first.
class Geometry {
 public:
  Geometry(const Request& request, const ByRole<const Array*>& arrays) {
    for (int mode = 0; mode < std::ssize(request.shape); ++mode) {
      Axis axis{request.shape[mode], {}};
      for (const Role role : kRoles) {
        axis.strides[role] = arrays[role]->strides.empty() ? 0 : arrays[role]->strides[mode];
      }
      (mode == request.axis ? time : outer_[rank_]) = axis;
      rank_ += mode != request.axis && axis.extent != 1 ? 1 : 0;
    }
    time.strides[Initial] = 0;
    join_axes();
    const auto is_inner = [&] {
      return rank_ > 0 && (time.extent == 1 ||
                           std::abs(outer_[rank_ - 1].strides[Out]) < std::abs(time.strides[Out]));
    };
    channel = is_inner() ? outer_[--rank_] : Axis{1, {}};
    extents.lines_are_inner = is_inner();
    line = rank_ > 0 ? outer_[--rank_] : Axis{1, {}};
    extents.lines = line.extent;
    extents.time = time.extent;
    extents.channels = channel.extent;
    for (const Axis& axis : outer()) {
      extents.outer *= axis.extent;
    }
  }

  [[nodiscard]] std::span<const Axis> outer() const { return {outer_.data(), rank_}; }

  void locate(int64_t place, int64_t* offsets) const {
    std::fill_n(offsets, kRoles.size(), 0);
    for (std::size_t axis = rank_; place > 0; place /= outer_[axis].extent) {
      --axis;
      for (const Role role : kRoles) {
        offsets[role] += place % outer_[axis].extent * outer_[axis].strides[role];
      }
    }
  }

  Axis time;
  Axis line;
  Axis channel;
  Extents extents;

 private:
  void join_axes() {
    std::sort(outer_.begin(), outer_.begin() + rank_, [](const Axis& a, const Axis& b) {
      return std::abs(a.strides[Out]) > std::abs(b.strides[Out]);
    });
    std::size_t kept = 0;
    for (Axis axis : outer()) {
      if (kept > 0 && std::ranges::all_of(kRoles, [&](Role role) {
            return outer_[kept - 1].strides[role] == axis.strides[role] * axis.extent;
          })) {
        axis.extent *= outer_[--kept].extent;
      }
      outer_[kept++] = axis;
    }
    rank_ = kept;
  }

  std::array<Axis, kMaxRank> outer_;
  std::size_t rank_ = 0;
};

/// All that a kernel's code depends on.
struct Design {
  Form form;
  ByRole<DType> dtypes;
  ByRole<Spacing> spacings;
  bool has_initial;
  bool conjugates_links;
  bool streams = false;
  bool prefetches = false;
  bool polls = false;

  auto operator<=>(const Design&) const = default;
};

ir::Function make_function(const Design& design, Pass pass) {
  ir::Builder builder({ir::kPointer, ir::kPointer});
  const Algebra& algebra = design.form.algebra;
  const ir::Array offsets{ir::Record<Work>(builder.parameter(1))[&Work::outer], DType::Int64, true};
  ByRole<std::array<Value, 4>> fields;
  for (const Role role : kRoles) {
    const ir::Record<Operand> operand(builder.parameter(0), int{role});
    fields[role] = {
        offset(operand[&Operand::data], offsets[int{role}], size_of(design.dtypes[role])),
        operand[&Operand::line], operand[&Operand::time], operand[&Operand::channel]};
    Value& along = fields[role][design.form.is_along_time() ? 2 : 3];
    along = design.spacings[role] == Spacing::Forward ? 1 : along;
  }
  const auto run_at = [&](Role role, const Site& site) -> Run {
    const auto& [data, line, time, channel] = fields[role];
    const std::size_t bytes = size_of(design.dtypes[role]);
    return {offset(offset(offset(data, site.line * line, bytes), site.channel * channel, bytes),
                   site.time * time, bytes),
            design.dtypes[role], design.spacings[role],
            design.form.is_along_time() ? time : channel};
  };
  const auto fetch = [&](const Site& site, int64_t bytes_ahead = 0) {
    for (const Role role : {Terms, Links}) {
      if (design.prefetches && site.lanes > 1 && design.spacings[role] == Spacing::Forward) {
        prefetch(offset(run_at(role, site).first, bytes_ahead, 1));
      }
    }
  };
  const auto read = [&](const Site& site) {
    fetch(site, kBytesAhead);
    Element element{algebra.identity(site.lanes).link,
                    cast(read_run(run_at(Terms, site), site), algebra.dtype)};
    if (algebra.rule != Rule::Plain) {
      const Number link = cast(read_run(run_at(Links, site), site), algebra.link_type());
      element.link = algebra.rule == Rule::Segmented ? Number{DType::Bool, !link.real} : link;
    }
    element.link = design.conjugates_links
                       ? apply(builder, Op::Conj, algebra.dtype, std::array{element.link})
                       : element.link;
    return element;
  };
  const auto initial = [&](const Site& site) {
    return design.has_initial ? cast(read_run(run_at(Initial, site), site), algebra.dtype)
                              : algebra.identity(site.lanes).term;
  };
  const auto write = [&](const Site& site, const Number& number) {
    const Run run = run_at(Out, site);
    if (design.streams && site.count * size_of(run.dtype) % kStreamAlignment == 0 &&
        site.count == site.lanes) {
      stream(run.first, number.real);
    } else {
      write_run(run, site, cast(number, run.dtype));
    }
  };
  emit_scan(builder, design.form, pass, builder.parameter(1), {read, initial, write, fetch});
  const bool polls = design.polls && pass == Pass::Direct;
  return polls ? ir::with_polls(builder.finish(), ir::OpenLoops::Long) : builder.finish();
}

std::shared_ptr<const jit::Code> code_for(const Design& design, Pass pass) {
  // It may be used during exit.
  static auto* cache = new LruCache<const jit::Code, std::pair<Design, Pass>>(kCachedKernels);
  return cache->get(std::pair(design, pass),
                    [&] { return jit::compile(make_function(design, pass)); });
}

/// Alignment chooses only how the result is stored, never its values.
bool can_stream(const Request& request, const Geometry& geometry, const Design& design) {
  const DType dtype = request.out.dtype;
  const auto item = static_cast<int64_t>(size_of(dtype));
  const Extents& extents = geometry.extents;
  const auto is_aligned = [&](const Axis& axis) {
    return axis.strides[Out] * item % kStreamAlignment == 0;
  };
  const bool is_along = design.form.is_along_time();
  const bool is_in_place =
      request.out.data == request.terms.data || request.out.data == request.links.data;
  const int64_t run = is_along ? extents.time : extents.channels;
  const bool has_no_seams = run % design.form.lanes == 0 &&
                            (is_along ? geometry.line : geometry.time).strides[Out] == run;
  const bool is_long = run >= kRunToStream || has_no_seams;
  return extents.items() * item >= kBytesToStream && is_long && !is_in_place &&
         dtype == request.algebra.dtype && item >= 4 && !is_complex(dtype) &&
         design.spacings[Out] == Spacing::Forward && !request.reverse &&
         std::bit_cast<int64_t>(request.out.data) % kStreamAlignment == 0 &&
         (is_along || is_aligned(geometry.time)) && is_aligned(geometry.line) &&
         std::ranges::all_of(geometry.outer(), is_aligned);
}

}  // namespace

void run(const Request& request, const VectorUnit& unit, const Limits& limits) {
  const ByRole<const Array*> arrays{&request.terms, &request.links, &request.initial, &request.out};
  const Geometry geometry(request, arrays);
  if (std::ranges::count(request.shape, 0) > 0) {
    return;
  }
  Design design{{request.algebra, unit, geometry.extents.channels},
                {},
                {},
                !request.initial.strides.empty(),
                request.conjugates_links};
  design.form.exclusive = request.exclusive;
  ByRole<Operand> operands;
  for (const Role role : kRoles) {
    Operand& operand =
        operands[role] = {arrays[role]->data, geometry.line.strides[role],
                          geometry.time.strides[role], geometry.channel.strides[role]};
    if (request.reverse) {
      operand.data += (geometry.time.extent - 1) * operand.time *
                      static_cast<int64_t>(size_of(arrays[role]->dtype));
      operand.time = -operand.time;
    }
    design.dtypes[role] = arrays[role]->dtype;
    design.spacings[role] =
        spacing_of(design.form.is_along_time() ? operand.time : operand.channel);
  }
  design.streams = can_stream(request, geometry, design);
  design.prefetches =
      geometry.extents.items() * static_cast<int64_t>(size_of(request.terms.dtype)) >=
      kBytesToPrefetch;
  design.polls = static_cast<double>(geometry.extents.items()) >= ir::kCyclesToPoll;
  std::array<std::shared_ptr<const jit::Code>, 4> codes;
  const auto entry_of = [&](Pass pass) {
    const auto& code = codes[static_cast<std::size_t>(pass)] = code_for(design, pass);
    return Entry{code->entry<const void*, const Work*>(), operands.data()};
  };
  drive(design.form, geometry.extents, limits, entry_of,
        [&](int64_t place, int64_t* offsets) { geometry.locate(place, offsets); });
}

}  // namespace fibril::scan
