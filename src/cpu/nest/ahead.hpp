// Memory that a region needs soon, which the kernels of its steps fetch bit by bit while they
// compute.

#pragma once

#include "cpu/nest/emitter.hpp"
#include "cpu/runtime/call.hpp"

namespace fibril::cpu {

/// Fetches the next few cache lines of the call's `ahead`, if the nest is a step of a region.
inline void fetch_ahead(Emitter& emitter, int lines) {
  if (!emitter.nest.is_in_tile || lines == 0) {
    return;
  }
  const Value cursor = emitter.pointer({Argument::Kind::Ahead});
  const auto field = [](const Value& range, std::size_t place) {
    return offset(range, std::int64_t(place), 1);
  };
  const Value next = load(field(cursor, offsetof(Ahead, next)), ir::kPointer);
  const Value left = load(field(cursor, offsetof(Ahead, bytes)), ir::kInt64);
  emitter.builder.when(left > 0, [&] {
    const std::int64_t bytes = lines * std::int64_t{Buffer::kAlignment};
    for (int line = 0; line < lines; ++line) {
      ir::prefetch(offset(next, line, Buffer::kAlignment));
    }
    store(field(cursor, offsetof(Ahead, next)), offset(next, bytes, 1));
    store(field(cursor, offsetof(Ahead, bytes)), left - bytes);
    emitter.builder.rarely(left <= bytes, [&] {
      const Value rest = load(field(cursor, offsetof(Ahead, rest)), ir::kPointer);
      const ir::Type whole{DType::Int64, sizeof(Ahead) / sizeof(std::int64_t)};
      store(cursor, load(rest, whole));
    });
  });
}

}  // namespace fibril::cpu
