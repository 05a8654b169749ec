// The part of the DOT language that graph files use.

#pragma once

#include <map>
#include <string>
#include <vector>

namespace fibril::sam {

using Attributes = std::map<std::string, std::string, std::less<>>;

struct DotEdge {
  std::string from;
  std::string to;
  Attributes attributes;
};

struct Dot {
  std::map<std::string, Attributes> nodes;
  std::vector<DotEdge> edges;
};

/// `file` names the text in refusals.
Dot parse_dot(std::string_view text, std::string_view file);

/// `text` as a quoted string that Graphviz shows as it is.
std::string quote_for_dot(std::string_view text);

}  // namespace fibril::sam
