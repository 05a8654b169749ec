#include "sam/dot.hpp"

#include <algorithm>
#include <cctype>

#include "base/fail.hpp"

namespace fibril::sam {
namespace {

class DotParser {
 public:
  DotParser(std::string_view text, std::string_view file) : text_(text), file_(file) {}

  Dot run() {
    if (word() != "digraph") {
      refuse("a graph file starts with 'digraph'");
    }
    if (!accept("{")) {
      word();
      require("{");
    }
    while (!accept("}")) {
      statement();
      accept(";");
    }
    skip_blanks();
    if (at_ < text_.size()) {
      refuse("there is more after the graph; a file holds one");
    }
    return std::move(dot_);
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    fail(ErrorKind::Value, "{}, line {}: {}", file_,
         1 + std::ranges::count(text_.substr(0, at_), '\n'), problem);
  }

  void skip_to(std::string_view end) {
    const std::size_t found = text_.find(end, at_);
    at_ = found == std::string_view::npos ? text_.size() : found + end.size();
  }

  void skip_blanks() {
    while (at_ < text_.size()) {
      const std::string_view rest = text_.substr(at_);
      if (rest.starts_with('#') || rest.starts_with("//")) {
        skip_to("\n");
      } else if (rest.starts_with("/*")) {
        skip_to("*/");
      } else if (std::isspace(static_cast<unsigned char>(rest[0])) != 0) {
        ++at_;
      } else {
        return;
      }
    }
  }

  bool accept(std::string_view symbol) {
    skip_blanks();
    const bool found = text_.substr(at_).starts_with(symbol);
    at_ += found ? symbol.size() : 0;
    return found;
  }

  void require(std::string_view symbol) {
    if (!accept(symbol)) {
      refuse(fmt::format("expected '{}'", symbol));
    }
  }

  std::string word() {
    std::string found;
    if (accept("\"")) {
      for (; at_ < text_.size() && text_[at_] != '"'; found += text_[at_++]) {
        at_ +=
            text_.substr(at_).starts_with("\\\"") || text_.substr(at_).starts_with("\\\\") ? 1 : 0;
      }
      require("\"");
      return found;
    }
    const auto belongs = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter >= 0x80;
    };
    while (at_ < text_.size() && (belongs(text_[at_]) || (found.empty() && text_[at_] == '-'))) {
      found += text_[at_++];
    }
    if (found.empty()) {
      refuse(at_ == text_.size() ? "the file ends inside the graph"
                                 : "expected a name or a quoted string");
    }
    return found;
  }

  void add_attributes(Attributes& attributes) {
    while (accept("[")) {
      while (!accept("]")) {
        std::string& value = attributes[word()];
        require("=");
        value = word();
        std::ignore = accept(",") || accept(";");
      }
    }
  }

  void statement() {
    const std::string first = word();
    Attributes ignored;
    if (accept("=")) {
      word();
    } else if (accept("->")) {
      add_attributes(dot_.edges.emplace_back(first, word()).attributes);
    } else {
      add_attributes(first == "graph" || first == "node" || first == "edge" ? ignored
                                                                            : dot_.nodes[first]);
    }
  }

  std::string_view text_;
  std::string_view file_;
  std::size_t at_ = 0;
  Dot dot_;
};

}  // namespace

Dot parse_dot(std::string_view text, std::string_view file) {
  return DotParser(text, file).run();
}

std::string quote_for_dot(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    result += letter == '"' || letter == '\\' ? std::string{'\\', letter} : std::string(1, letter);
  }
  return result + '"';
}

}  // namespace fibril::sam
