// NumPy's einsum as a program. An axis of size 1 is broadcast, as in NumPy.

#include <algorithm>
#include <bit>
#include <map>
#include <vector>

#include "base/fail.hpp"
#include "base/memoized.hpp"
#include "base/text.hpp"
#include "fibril/builder.hpp"
#include "fibril/kernel.hpp"

namespace fibril {
namespace {

constexpr std::string_view kEllipsis = "...";

/// One label per axis. The axes of "..." are `_0`, `_1` and so on, counted from the right.
using Labels = std::vector<std::string>;

std::vector<std::string> split_terms(std::string_view text) {
  std::vector<std::string> terms(1);
  for (const char letter : text) {
    if (letter == ',') {
      terms.emplace_back();
    } else if (letter != ' ') {
      terms.back() += letter;
    }
  }
  return terms;
}

/// The labels of `term`, with `hidden` axes for its "...".
Labels read_labels(std::string_view term, std::int64_t hidden) {
  Labels labels;
  const std::size_t ellipsis = term.find(kEllipsis);
  for (std::size_t at = 0; at < term.size();) {
    const auto lead = static_cast<unsigned char>(term[at]);
    std::size_t length = 1;
    if (at == ellipsis) {
      length = kEllipsis.size();
      while (hidden-- > 0) {
        labels.push_back(fmt::format("_{}", hidden));
      }
    } else if (character_length(term.substr(at)) > 1) {
      length = character_length(term.substr(at));  // opt_einsum has other alphabets after 52 labels
      labels.push_back("u" + join(term.substr(at, length), "", [](char byte) {
                         return fmt::format("{:x}", static_cast<unsigned char>(byte));
                       }));
    } else if ((lead | 0x20) >= 'a' && (lead | 0x20) <= 'z') {
      labels.emplace_back(1, term[at]);
    } else {
      fail(ErrorKind::Value, "einsum: '{}' may hold only letters and one '...'", term);
    }
    at += length;
  }
  return labels;
}

struct Contraction {
  std::vector<Labels> operands;
  std::map<std::string, std::int64_t> sizes;
  std::map<std::string, int> uses;
  std::int64_t hidden = 0;  // the most axes under any "..."
};

void add_operand(Contraction& contraction, const std::string& term, const Shape& shape) {
  const std::size_t number = contraction.operands.size();
  const std::int64_t hidden = std::ssize(shape) - std::ssize(read_labels(term, 0));
  const Labels labels = read_labels(term, hidden);
  if (labels.size() != shape.size()) {
    fail(ErrorKind::Value, "einsum: '{}' has {} subscripts, and operand {} has rank {} ({})", term,
         labels.size(), number, shape.size(), describe_shape(shape));
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string& label = labels[axis];
    std::int64_t& size = contraction.sizes.emplace(label, 1).first->second;
    const std::int64_t own = shape[std::ranges::find(labels, label) - labels.begin()];
    if (own != shape[axis] || (size != 1 && own != 1 && size != own)) {
      fail(ErrorKind::Value, "einsum: {} has two sizes: {}, and {} in operand {} (mode {})",
           label[0] == '_' ? "an axis of '...'" : "index " + label, own != shape[axis] ? own : size,
           shape[axis], number, axis);
    }
    size = own == 1 ? size : own;
    ++contraction.uses[label];
  }
  contraction.hidden = std::max(contraction.hidden, hidden);
  contraction.operands.push_back(labels);
}

Labels implicit_output(const Contraction& contraction) {
  Labels output = read_labels(kEllipsis, contraction.hidden);
  for (const auto& [label, uses] : contraction.uses) {
    if (uses == 1 && label[0] != '_') {
      output.push_back(label);
    }
  }
  return output;
}

Labels explicit_output(const Contraction& contraction, const std::vector<std::string>& terms) {
  const std::string term = join(terms, ",");
  if (contraction.hidden > 0 && term.find(kEllipsis) == std::string::npos) {
    fail(ErrorKind::Value, "einsum: the operands have axes under '...', so the output needs '...'");
  }
  Labels output = read_labels(term, contraction.hidden);
  for (const std::string& label : output) {
    if (!contraction.uses.contains(label) || std::ranges::count(output, label) > 1) {
      fail(ErrorKind::Value,
           "einsum: output index {} must appear in an operand, and once in the output", label);
    }
  }
  return output;
}

std::string build_einsum(std::string_view subscripts, std::span<const Shape> shapes) {
  const std::size_t arrow = subscripts.find("->");
  const std::vector<std::string> terms = split_terms(subscripts.substr(0, arrow));
  if (terms.size() != shapes.size()) {
    fail(ErrorKind::Value, "einsum: '{}' is for {} operands, and {} were given", subscripts,
         terms.size(), shapes.size());
  }
  Contraction contraction;
  for (std::size_t number = 0; number < terms.size(); ++number) {
    add_operand(contraction, terms[number], shapes[number]);
  }
  const Labels output =
      arrow == std::string_view::npos
          ? implicit_output(contraction)
          : explicit_output(contraction, split_terms(subscripts.substr(arrow + 2)));
  std::optional<builder::Expression> product;
  for (std::size_t number = 0; number < terms.size(); ++number) {
    builder::List<builder::Expression> axes;
    for (const std::string& label : contraction.operands[number]) {
      const bool is_stretched = shapes[number][axes.size()] != contraction.sizes[label];
      axes.push_back(is_stretched ? builder::Expression(0) : builder::Index(label));
    }
    const builder::Expression factor = builder::Symbol(einsum_operand_name(number))(axes);
    product = product ? *product * factor : factor;
  }
  // One explicit sum, so that every operand is converted to one type first, as in NumPy.
  builder::List<builder::Index> summed;
  for (const auto& [label, uses] : contraction.uses) {
    if (std::ranges::count(output, label) == 0) {
      summed.emplace_back(label);
    }
  }
  return statement("result", std::vector<builder::Index>(output.begin(), output.end()),
                   sum(summed, *product));
}

}  // namespace

std::string einsum_operand_name(std::size_t number) {
  return fmt::format("T{}", number);
}

std::string einsum_program(std::string_view subscripts, std::span<const Shape> shapes) {
  return *memoized<build_einsum>(std::string(subscripts),
                                 std::vector(shapes.begin(), shapes.end()));
}

}  // namespace fibril
