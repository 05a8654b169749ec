#include "sam/custard_file.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>

#include "base/fail.hpp"

namespace fibril::sam {
namespace {

/// Keeps the walks over a graph shallow.
constexpr std::size_t kMostNodes = 2000;

template <class Number>
bool parse(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

/// A node states its fields as attributes, or in its comment.
Attributes fields_of(Attributes attributes) {
  const std::string comment = attributes["comment"];
  for (const auto& piece : std::views::split(comment, ',')) {
    const std::string_view field(piece.begin(), piece.end());
    if (const std::size_t equals = field.find('='); equals != std::string_view::npos) {
      attributes.emplace(field.substr(0, equals), field.substr(equals + 1));
    }
  }
  return attributes;
}

class NodeSorter {
 public:
  NodeSorter(Dot dot, std::string_view file) : file_(file) {
    if (dot.nodes.size() > kMostNodes) {
      fail(ErrorKind::Value, "{}: a graph may have {} nodes", file, kMostNodes);
    }
    for (auto& [id, attributes] : dot.nodes) {
      nodes_[id].fields = fields_of(std::move(attributes));
    }
    for (DotEdge& edge : dot.edges) {
      if (!nodes_.contains(edge.from) || !nodes_.contains(edge.to)) {
        fail(ErrorKind::Value, "{}, node {}: an edge has it, and it is not declared", file,
             nodes_.contains(edge.from) ? edge.to : edge.from);
      }
      const std::string& comment = edge.attributes["comment"];
      nodes_[edge.to].inputs.push_back(
          {edge.from, edge.attributes["type"], comment.substr(comment.find('-') + 1)});
    }
    for (const auto& [id, node] : nodes_) {
      visit(id);
    }
  }

  std::vector<std::pair<std::string, FileNode>> sorted;

 private:
  static bool is_broadcast(const FileNode& node) {
    return node.has("type") && node.text("type") == "broadcast";
  }

  void visit(const std::string& id) {
    if (done_.contains(id)) {
      return;
    }
    FileNode& node = nodes_[id];
    if (!entered_.insert(id).second || (is_broadcast(node) && node.inputs.size() != 1)) {
      fail(ErrorKind::Value, "{}, node {}: {}", file_, id,
           is_broadcast(node) && node.inputs.size() != 1 ? "a broadcast needs one input"
                                                         : "it lies on a cycle");
    }
    for (FileInput& input : node.inputs) {
      visit(input.source);
      if (is_broadcast(nodes_[input.source])) {
        const FileInput& before = nodes_[input.source].inputs[0];
        input = {before.source, before.type == input.type ? input.type : "mixed",
                 before.name.empty() ? input.name : before.name};
      }
    }
    done_.insert(id);
    if (!is_broadcast(node)) {
      sorted.emplace_back(id, node);
    }
  }

  std::string_view file_;
  std::map<std::string, FileNode> nodes_;
  std::set<std::string> entered_;
  std::set<std::string> done_;
};

}  // namespace

const std::string& FileNode::text(std::string_view field) const {
  if (!has(field)) {
    fail(ErrorKind::Value, "it has no {}", field);
  }
  return fields.find(field)->second;
}

std::int64_t FileNode::count(std::string_view field, std::int64_t most) const {
  std::int64_t value = 0;
  if (!parse(text(field), value) || value < 0 || value > most) {
    fail(ErrorKind::Value, "its {} is '{}', and must be from 0 to {}", field, text(field), most);
  }
  return value;
}

Scalar FileNode::number(std::string_view field) const {
  const std::string& spelling = text(field);
  if (std::int64_t whole = 0; parse(spelling, whole)) {
    return whole;
  }
  if (double real = 0; parse(spelling, real)) {
    return real;
  }
  if (spelling != "true" && spelling != "false") {
    fail(ErrorKind::Value, "its {} is '{}', which is not a real number", field, spelling);
  }
  return spelling == "true";
}

std::vector<FileInput> FileNode::inputs_of(std::string_view type) const {
  std::vector<FileInput> found;
  std::ranges::copy_if(inputs, std::back_inserter(found),
                       [&](const FileInput& input) { return input.type == type; });
  return found;
}

FileInput FileNode::only_input(std::string_view type) const {
  const std::vector<FileInput> found = inputs_of(type);
  if (found.size() != 1) {
    fail(ErrorKind::Value, "it needs one {} input, and has {}", type, found.size());
  }
  return found[0];
}

std::vector<std::pair<std::string, FileNode>> read_nodes(std::string_view text,
                                                         std::string_view file) {
  return NodeSorter(parse_dot(text, file), file).sorted;
}

}  // namespace fibril::sam
