#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "fibril/tensor.hpp"
#include "io/streams/input.hpp"
#include "io/value_range.hpp"

namespace fibril::io {

/// What each line of a list of entries holds: a coordinate per mode, then the value.
struct EntryLayout {
  /// The extent of each mode. Empty where a line is only a value.
  Shape shape;
  /// The least coordinate that may be written. It is subtracted from them all.
  std::int64_t base = 1;
  /// int64, uint64, float64 or complex128.
  DType dtype = DType::Float64;
  /// Where the lines hold no value, each is a float64 1.
  bool has_values = true;
  /// The number of entries that a header promises.
  std::optional<std::int64_t> count;
  /// Gives int32 coordinates if they all fit, even where `shape` allows more.
  bool prefers_narrow = false;
  /// What each value is checked against.
  ValueRange range{DType::Float64};
  /// Ends the refusal of a fraction where `dtype` is an integer.
  std::string_view fraction_advice;
};

/// Parses the lines from `start` on in parallel, skipping comments and blank lines. Allocates by
/// the size of the text, whatever `layout` promises. Refuses the first line that is wrong.
/// `progress` is told the share that is parsed of a long text, on the calling thread.
Entries parse_entries(const Input& input, const char* start, const EntryLayout& layout,
                      const std::function<void(double)>& progress = {});

}  // namespace fibril::io
