// Writes statements that are derived from those of a program.

#pragma once

#include "fibril/builder.hpp"
#include "lang/check.hpp"

namespace fibril::lang {

/// A statement with indices of its own, each of which is bound in one place. An extent with no `id`
/// holds its value.
struct Equation {
  int tensor = 0;
  std::vector<std::string> wishes;    ///< by index: the name that it takes if that is free
  std::vector<std::int64_t> extents;  ///< by index
  std::vector<int> left;
  Expr body;

  [[nodiscard]] Shape shape_of(std::span<const int> indices) const;
};

/// The tensors of a program, and those that a derivation adds.
class Glossary {
 public:
  /// For statements of no program.
  Glossary();
  Glossary(const Program& source, const Checked& checked);

  /// A new tensor, named as near to `wish` as is free.
  int add(std::string_view wish, Shape shape);

  /// A line of a program. It states the extents that the reads do not imply. Types in `equation`
  /// count only where they are casts.
  [[nodiscard]] std::string write(const Equation& equation) const;

  const Program& program;
  std::span<const std::int64_t> extents;  ///< by index of the program
  std::vector<std::string> names;
  std::vector<Shape> shapes;

 private:
  builder::Builder namer_;
};

}  // namespace fibril::lang
