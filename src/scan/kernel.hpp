// The scan emitter. It emits into its caller's function, and reads and writes through callbacks.
//
// A scan runs along *time*. Its kernel also loops over *lines*, and over *channels*, which are
// neighbours in memory. With one channel, vectors run along time instead.

#pragma once

#include "base/cpu.hpp"
#include "scan/element.hpp"

namespace fibril::scan {

/// All that a scan's code depends on, apart from its reads and writes.
struct Form {
  Algebra algebra;
  bool exclusive = false;
  int lanes = 1;
  /// Channels go in tiles of this many, and then a ragged one. Both are 0 if vectors run along
  /// time.
  int tile = 0;
  int ragged = 0;

  Form(const Algebra& own, const VectorUnit& unit, std::int64_t channels);

  [[nodiscard]] bool is_along_time() const { return tile + ragged == 0; }

  auto operator<=>(const Form&) const = default;
};

/// When threads share one line, each scans a chunk from nothing into scratch memory, adds its
/// totals to the state that comes from the chunk before, and then finishes.
enum class Pass : std::uint8_t {
  Direct,
  Local,
  Advance,  ///< returns 1 if its result cannot be trusted
  Finish,
};

/// The second parameter of a kernel.
struct Work {
  const std::int64_t* outer;  ///< the caller's, to say where it is on all other axes
  std::int64_t line_begin;
  std::int64_t line_end;
  std::int64_t time_begin;
  std::int64_t time_end;
  std::int64_t channel_begin;
  std::int64_t channel_end;
  /// That a tile of channels takes before the next has its turn. For a running sum in float32,
  /// it divides `kTermsPerBlock`.
  std::int64_t block_steps;
  std::int64_t pitch;        ///< items for the channels of one line or step, in whole vectors
  std::int64_t resumes;      ///< whether to start from `state`
  std::int64_t steps_ahead;  ///< from a chunk to the thread's next
  /// A running sum in float32 has a second part, this many bytes after each state or total.
  std::int64_t rest_offset;
  std::byte* state;
  std::byte* next_state;
  std::byte* total_links;  ///< of a chunk
  std::byte* total_terms;
  std::byte* chunk_links;  ///< by step
  std::byte* chunk_terms;
};

/// The first of `count` neighbouring items, in a vector of `lanes`.
struct Site {
  Value line;
  Value time;
  Value channel;
  int lanes = 1;
  int count = 1;
  Value mask = true;
};

struct Sequence {
  FunctionRef<Element(const Site&)> read;
  FunctionRef<Number(const Site&)> initial;
  FunctionRef<void(const Site&, const Number&)> write;
  /// May fetch what `read` would need, at a site that need not exist.
  FunctionRef<void(const Site&)> fetch;
};

void emit_scan(ir::Builder& builder, const Form& form, Pass pass, const Value& work,
               const Sequence& sequence);

}  // namespace fibril::scan
