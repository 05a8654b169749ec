#include "scan/kernel.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "brgemm/block.hpp"
#include "ir/record.hpp"

namespace fibril::scan {
namespace {

/// Enough independent vectors to hide the latency of a step.
constexpr int kTileVectors = 4;
constexpr int kMostLanes = 16;

/// All the steps so far. A running sum in float32 is kept in two parts, so that its error does not
/// grow with its length: steps are added to `recent`, which joins `base` after every block of them.
/// Other scans have only `recent`.
struct Progress {
  Element recent;
  Element base;
};

class ElementVariable {
 public:
  ElementVariable(ir::Builder& builder, const Element& initial)
      : link_(builder, initial.link), term_(builder, initial.term) {}

  [[nodiscard]] Element get() const { return {link_.get(), term_.get()}; }
  void set(const Element& element) const {
    link_.set(element.link);
    term_.set(element.term);
  }

 private:
  ir::NumberVariable link_;
  ir::NumberVariable term_;
};

struct State {
  State(ir::Builder& builder, const Progress& initial)
      : recent(builder, initial.recent), base(builder, initial.base) {}

  [[nodiscard]] Progress get() const { return {recent.get(), base.get()}; }
  void set(const Progress& progress) const {
    recent.set(progress.recent);
    base.set(progress.base);
  }

  ElementVariable recent;
  ElementVariable base;
};

/// What rounding took from `sum`, which is a + b: Knuth's two-sum. It is 0 for a sum that is not
/// finite.
Value rounding_error(const Value& a, const Value& b, const Value& sum) {
  const Value from_b = sum - a;
  const Value error = (a - (sum - from_b)) + (b - from_b);
  return select(equal(error, error), error, 0);
}

Element spread(const Element& element, int lanes) {
  return {broadcast(element.link, lanes), broadcast(element.term, lanes)};
}

Progress spread(const Progress& progress, int lanes) {
  return {spread(progress.recent, lanes), spread(progress.base, lanes)};
}

Progress first_lane(const Progress& progress) {
  const auto first = [](const Element& element) {
    return Element{extract(element.link, 0), extract(element.term, 0)};
  };
  return {first(progress.recent), first(progress.base)};
}

class ScanEmitter {
 public:
  ScanEmitter(ir::Builder& builder, const Form& form, Pass pass, const Value& work,
              const Sequence& sequence)
      : builder_(builder),
        form_(form),
        algebra_(form.algebra),
        pass_(pass),
        work_(work),
        sequence_(sequence) {}

  void run() {
    if (pass_ == Pass::Advance) {
      emit_advance();
    } else if (form_.is_along_time()) {
      for_lines([&](const Value& line) {
        pass_ == Pass::Finish ? finish_along(line) : scan_along(line);
      });
    } else if (pass_ == Pass::Finish) {
      finish_across();
    } else {
      scan_across();
    }
  }

 private:
  void for_lines(FunctionRef<void(Value)> body) {
    builder_.for_range(work_[&Work::line_begin], work_[&Work::line_end], 1, body, "lines");
  }

  Number load_at(std::byte* Work::* array, DType dtype, const Value& place, int lanes) const {
    return ir::load_number(offset(work_[array], place, size_of(dtype)), dtype, lanes, true, false);
  }

  void store_at(std::byte* Work::* array, const Value& place, const Number& number) const {
    store_number(offset(work_[array], place, size_of(number.dtype)), number);
  }

  Element load_element(std::byte* Work::* links, std::byte* Work::* terms, const Value& place,
                       int lanes) const {
    return {algebra_.rule == Rule::Plain ? algebra_.identity(lanes).link
                                         : load_at(links, algebra_.link_type(), place, lanes),
            load_at(terms, algebra_.dtype, place, lanes)};
  }

  void store_element(std::byte* Work::* links, std::byte* Work::* terms, const Value& place,
                     const Element& element) const {
    if (algebra_.rule != Rule::Plain) {
      store_at(links, place, element.link);
    }
    store_at(terms, place, element.term);
  }

  /// The steps before `state.recent`, and then `recent`.
  [[nodiscard]] Element after_base(const Element& base, const Element& recent) const {
    return algebra_.drifts() ? algebra_.combine(builder_, base, recent) : recent;
  }

  /// With `recent` moved into the base, but for what that rounds away. The two still add up to the
  /// last output, so that a running sum of nonnegative numbers never decreases.
  [[nodiscard]] Progress settled(const Progress& progress) const {
    if (!algebra_.drifts()) {
      return progress;
    }
    const auto& [recent, base] = progress;
    const Element whole = after_base(base, recent);
    Element rest = algebra_.identity(whole.term.lanes());
    for (Value Number::* part : {&Number::real, &Number::imaginary}) {
      if (part == &Number::real || is_complex(algebra_.dtype)) {
        rest.term.*part =
            select(algebra_.rule == Rule::Plain ? true : recent.link.real,
                   rounding_error(base.term.*part, recent.term.*part, whole.term.*part), 0);
      }
    }
    return {rest, whole};
  }

  [[nodiscard]] Value rest_address(std::byte* Work::* array, const Value& place) const {
    return offset(offset(work_[array], work_[&Work::rest_offset], 1), place,
                  size_of(algebra_.dtype));
  }

  [[nodiscard]] std::byte* Work::* state_array() const {
    return pass_ == Pass::Local ? &Work::total_terms : &Work::state;
  }

  /// The state between the calls of a kernel, and between the turns of a tile.
  [[nodiscard]] Progress load_state(const Value& place, int lanes) const {
    Element stored = algebra_.identity(lanes);
    if (pass_ == Pass::Local) {
      stored = load_element(&Work::total_links, &Work::total_terms, place, lanes);
    } else {
      stored.term = load_at(&Work::state, algebra_.dtype, place, lanes);
    }
    if (!algebra_.drifts()) {
      return {stored, algebra_.identity(lanes)};
    }
    const Value rest = rest_address(state_array(), place);
    return {
        {algebra_.identity(lanes).link, ir::load_number(rest, algebra_.dtype, lanes, true, false)},
        stored};
  }

  /// No segment may have started in the recent steps of a sum in two parts.
  void store_state(std::byte* Work::* array, const Value& place, const Progress& state) const {
    const Element& stored = algebra_.drifts() ? state.base : state.recent;
    if (pass_ == Pass::Local) {
      store_element(&Work::total_links, array, place, algebra_.flushed(stored));
    } else {
      store_at(array, place, stored.term);
    }
    if (algebra_.drifts()) {
      store_number(rest_address(array, place), state.recent.term);
    }
  }

  void start_state(const Site& site, const Value& place) {
    const Element nothing = algebra_.identity(site.lanes);
    Element start = nothing;
    builder_.when(pass_ == Pass::Local ? true : equal(work_[&Work::resumes], 0), [&] {
      start.term =
          pass_ == Pass::Local ? start.term : broadcast(sequence_.initial(site), site.lanes);
      store_state(state_array(), place, {algebra_.drifts() ? nothing : start, start});
    });
  }

  [[nodiscard]] Value chunk_place(const Site& site) const {
    const Value step = site.time - work_[&Work::time_begin];
    return form_.is_along_time() ? step : step * work_[&Work::pitch] + site.channel;
  }

  Element read(const Site& site) const { return spread(sequence_.read(site), site.lanes); }

  /// Puts out the state `before` or `after` the step `own`.
  void show(const Site& site, const State& state, const Element& own, const Element& before,
            const Element& after) const {
    Element shown = form_.exclusive ? before : after;
    if (form_.exclusive && algebra_.rule == Rule::Segmented) {
      shown = {{DType::Bool, before.link.real & own.link.real},
               select(own.link.real, before.term, algebra_.identity(site.lanes).term)};
    }
    shown = after_base(state.base.get(), shown);
    if (pass_ == Pass::Local) {
      store_element(&Work::chunk_links, &Work::chunk_terms, chunk_place(site), shown);
    } else {
      sequence_.write(site, shown.term);
    }
  }

  void take_step(const Site& site, const State& state) {
    const Element own = read(site);
    const Element before = state.recent.get();
    const Element after = algebra_.combine(builder_, before, own);
    show(site, state, own, before, after);
    state.recent.set(after);
  }

  /// Takes `count` vectors at a time while they last, and can be trusted. They go through each
  /// stage together, since the stages of one wait for each other.
  void take_vectors(const Value& line, const ir::Variable& time, int count, const State& state) {
    const int lanes = form_.lanes;
    builder_.loop(
        [&] {
          const Value first = time.get();
          builder_.break_if(first + count * lanes > work_[&Work::time_end]);
          if (algebra_.drifts()) {
            const Value into_block =
                (first - work_[&Work::time_begin]) & (kTermsPerBlock * lanes - 1);
            builder_.rarely(equal(into_block, 0), [&] { state.set(settled(state.get())); });
          }
          const auto site_of = [&](int vector) {
            return Site{line, first + vector * lanes, 0, lanes, lanes};
          };
          std::vector<Element> own(count);
          for (int vector = 0; vector < count; ++vector) {
            own[vector] = read(site_of(vector));
          }
          std::vector<Element> grouped = own;
          const std::vector<Element> totals = algebra_.scan_lanes(builder_, grouped);
          std::vector<Element> before{state.recent.get()};
          std::vector<Element> after;
          Value is_trusted = true;
          for (int vector = 0; vector < count; ++vector) {
            const Element& group = grouped[vector];
            after.push_back(algebra_.combine(builder_, before.back(), group));
            before.push_back(algebra_.combine(builder_, before.back(), totals[vector]));
            is_trusted =
                is_trusted &
                (pass_ == Pass::Local ? true : algebra_.is_trusted(group, after.back().term));
          }
          builder_.break_if(!is_trusted);
          std::vector<int> shifted(lanes);
          std::iota(shifted.begin(), shifted.end(), lanes - 1);
          for (int vector = 0; vector < count; ++vector) {
            show(site_of(vector), state, own[vector],
                 pick_lanes(builder_, before[vector], after[vector], shifted), after[vector]);
          }
          state.recent.set(algebra_.flushed(before.back()));
          time.add(count * lanes);
        },
        "time, in vectors");
  }

  /// Single steps take the tail, and any vector that cannot be trusted.
  void scan_along(const Value& line) {
    const Value end = work_[&Work::time_end];
    const ir::Variable time = builder_.variable(work_[&Work::time_begin], "time");
    start_state({line, 0, 0}, 0);
    const State single(builder_, load_state(0, 1));
    builder_.loop([&] {
      const State state(builder_, spread(single.get(), form_.lanes));
      const int parts =
          (algebra_.rule == Rule::Plain ? 1 : 2) * (is_complex(algebra_.dtype) ? 2 : 1);
      if (parts < kTileVectors) {
        take_vectors(line, time, kTileVectors / parts, state);
      }
      take_vectors(line, time, 1, state);
      single.set(first_lane(state.get()));
      const Value stop = min(time.get() + form_.lanes, end);
      builder_.for_range(time.get(), stop, 1,
                         [&](const Value& at) { take_step({line, at, 0}, single); });
      time.set(stop);
      builder_.break_if(stop >= end);
    });
    store_state(state_array(), 0, settled(single.get()));
  }

  /// Calls `body` with the sites of each tile's vectors.
  void for_tiles(const Value& line, const Value& time,
                 FunctionRef<void(const std::vector<Site>&)> body) {
    const auto emit_tile = [&](const Value& first, int channels) {
      std::vector<Site> sites;
      for (int done = 0; done < channels; done += form_.lanes) {
        const int count = std::min(form_.lanes, channels - done);
        sites.push_back({line, time, first + done, form_.lanes, count,
                         brgemm::first_lanes(builder_, count, form_.lanes)});
      }
      body(sites);
    };
    const Value end = work_[&Work::channel_end];
    const Value whole = form_.tile > 0 ? end & -form_.tile : 0;
    if (form_.tile > 0) {
      builder_.for_range(
          work_[&Work::channel_begin], whole, form_.tile,
          [&](const Value& first) { emit_tile(first, form_.tile); }, "channels");
    }
    builder_.when(form_.ragged > 0 ? whole < end : false, [&] { emit_tile(whole, form_.ragged); });
  }

  [[nodiscard]] Value state_place(const Site& site) const {
    return (site.line - work_[&Work::line_begin]) * work_[&Work::pitch] +
           (site.channel - work_[&Work::channel_begin]);
  }

  void scan_tile(std::vector<Site> sites, const Value& end) {
    std::vector<State> states;
    states.reserve(sites.size());
    for (const Site& site : sites) {
      states.emplace_back(builder_, load_state(state_place(site), site.lanes));
    }
    builder_.for_range(
        Value(sites[0].time), end, 1,
        [&](const Value& time) {
          for (std::size_t vector = 0; vector < sites.size(); ++vector) {
            sites[vector].time = time;
            take_step(sites[vector], states[vector]);
          }
        },
        "time");
    for (std::size_t vector = 0; vector < sites.size(); ++vector) {
      const Value place = state_place(sites[vector]);
      if (settles_by_blocks()) {
        store_number(rest_address(state_array(), place), states[vector].recent.get().term);
      } else {
        store_state(state_array(), place, settled(states[vector].get()));
      }
    }
  }

  /// A sum in segments is settled after every turn instead.
  [[nodiscard]] bool settles_by_blocks() const {
    return algebra_.drifts() && algebra_.rule == Rule::Plain;
  }

  void for_sites(FunctionRef<void(const Site&, const Value& place)> body) {
    for_lines([&](const Value& line) {
      for_tiles(line, 0, [&](const std::vector<Site>& sites) {
        for (const Site& site : sites) {
          body(site, state_place(site));
        }
      });
    });
  }

  void scan_across() {
    for_sites([&](const Site& site, const Value& place) { start_state(site, place); });
    const ir::Variable time = builder_.variable(work_[&Work::time_begin], "time");
    builder_.loop(
        [&] {
          const Value begin = time.get();
          const Value end = min(begin + work_[&Work::block_steps], work_[&Work::time_end]);
          builder_.break_if(begin >= end);
          for_lines([&](const Value& line) {
            for_tiles(line, begin, [&](const std::vector<Site>& sites) { scan_tile(sites, end); });
          });
          time.set(end);
          const Value ends_block =
              equal((end - work_[&Work::time_begin]) & (kTermsPerBlock - 1), 0);
          // Only a relay reads the state afterwards, and it wants its totals whole.
          const Value ends_chunk =
              pass_ == Pass::Local ? equal(end, work_[&Work::time_end]) : false;
          builder_.rarely(settles_by_blocks() ? ends_block | ends_chunk : false, [&] {
            for_sites([&](const Site& site, const Value& place) {
              store_state(state_array(), place, settled(load_state(place, site.lanes)));
            });
          });
        },
        "blocks of time");
  }

  void emit_advance() {
    builder_.for_range(0, work_[&Work::channel_end], 1, [&](const Value& channel) {
      const Element total = load_element(&Work::total_links, &Work::total_terms, channel, 1);
      Progress next = load_state(channel, 1);
      next.recent = algebra_.combine(builder_, next.recent, total);
      builder_.return_if(!algebra_.is_trusted(total, next.recent.term), 1);
      store_state(&Work::next_state, channel, settled(next));
    });
  }

  /// Memory can be read while it is written, and is not while the next chunk is scanned.
  void finish_site(const Site& site, const Progress& state) {
    Site later = site;
    later.time = site.time + work_[&Work::steps_ahead];
    sequence_.fetch(later);
    const Element own =
        load_element(&Work::chunk_links, &Work::chunk_terms, chunk_place(site), site.lanes);
    sequence_.write(site,
                    after_base(state.base, algebra_.combine(builder_, state.recent, own)).term);
  }

  void finish_along(const Value& line) {
    const Progress state = load_state(0, 1);
    const Value begin = work_[&Work::time_begin];
    const Value whole = begin + ((work_[&Work::time_end] - begin) & -form_.lanes);
    builder_.for_range(begin, whole, form_.lanes, [&](const Value& time) {
      finish_site({line, time, 0, form_.lanes, form_.lanes}, spread(state, form_.lanes));
    });
    builder_.for_range(whole, work_[&Work::time_end], 1,
                       [&](const Value& time) { finish_site({line, time, 0}, state); });
  }

  void finish_across() {
    builder_.for_range(work_[&Work::time_begin], work_[&Work::time_end], 1, [&](const Value& time) {
      for_tiles(work_[&Work::line_begin], time, [&](const std::vector<Site>& sites) {
        for (const Site& site : sites) {
          finish_site(site, load_state(site.channel, site.lanes));
        }
      });
    });
  }

  ir::Builder& builder_;
  const Form& form_;
  const Algebra& algebra_;
  Pass pass_;
  ir::Record<Work> work_;
  const Sequence& sequence_;
};

}  // namespace

Form::Form(const Algebra& own, const VectorUnit& unit, std::int64_t channels)
    : algebra(own),
      lanes(std::min(unit.bytes / static_cast<int>(size_of(ir::register_type(own.dtype))),
                     kMostLanes)) {
  if (channels > 1) {
    lanes = static_cast<int>(
        std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(lanes, channels))));
    const int width = lanes * kTileVectors / (is_complex(own.dtype) ? 2 : 1);
    tile = channels >= width ? width : 0;
    ragged = static_cast<int>(channels % width);
  }
}

void emit_scan(ir::Builder& builder, const Form& form, Pass pass, const Value& work,
               const Sequence& sequence) {
  ScanEmitter(builder, form, pass, work, sequence).run();
}

}  // namespace fibril::scan
