// What a file of separated cells says of its own kind and shape.

#pragma once

#include <optional>

#include "io/tables/sheet.hpp"

namespace fibril::io {

struct Declaration {
  bool is_edges = false;
  Shape shape;
  std::optional<std::int64_t> base;
};

/// That of a comment such as `# fibril: edges 5 7`, or of the comments that Octave writes.
std::optional<Declaration> find_declaration(const Input& input, const Sheet& sheet);

/// That of a first row `nodes edges` or `rows columns entries`, if the other rows match it.
/// Refuses one that may as well be an edge.
std::optional<Declaration> find_size_line(const Input& input, const Sheet& sheet,
                                          const ReadOptions& options);

}  // namespace fibril::io
