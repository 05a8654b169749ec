// The nodes of a Custard graph, before they are given a meaning.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "fibril/scalar.hpp"

namespace fibril::sam {

using Attributes = std::map<std::string, std::string, std::less<>>;

/// An edge into a node. Broadcasts have been passed through.
struct FileInput {
  std::string source;
  std::string type;
  std::string name;  ///< of the source's port or the reader's, without its `in-` or the like
};

struct FileNode {
  Attributes fields;
  std::vector<FileInput> inputs;

  [[nodiscard]] bool has(std::string_view field) const { return fields.contains(field); }
  [[nodiscard]] bool is(std::string_view field, std::string_view value) const {
    return has(field) && text(field) == value;
  }
  /// These refuse a field that is missing or malformed.
  [[nodiscard]] const std::string& text(std::string_view field) const;
  [[nodiscard]] std::int64_t count(std::string_view field, std::int64_t most) const;
  [[nodiscard]] Scalar number(std::string_view field) const;

  [[nodiscard]] std::vector<FileInput> inputs_of(std::string_view type) const;
  [[nodiscard]] FileInput only_input(std::string_view type) const;
};

/// By their ids, each after those that feed it. Refuses a cycle and an edge without a node.
/// `file` names the text in refusals.
std::vector<std::pair<std::string, FileNode>> read_nodes(std::string_view text,
                                                         std::string_view file);

}  // namespace fibril::sam
