#pragma once

#include <cstdint>
#include <string_view>

#include "fibril/tensor.hpp"
#include "io/streams/input.hpp"

namespace fibril::io {

/// A matrix as a list of pointers, one per fiber and one more, and then a list of indices.
struct ListLayout {
  Shape shape;
  bool by_columns = false;
  std::int64_t count = 0;  ///< of the indices
  std::int64_t base = 0;   ///< of both lists
};

/// Checks the two lists as they are parsed, and makes entries of them. Each `at` is the place in
/// the input that an error names.
class CompressedLists {
 public:
  /// Refuses, before it allocates, a layout that the input from `at` on is too short for.
  CompressedLists(const Input& input, const char* at, ListLayout layout);

  [[nodiscard]] std::int64_t pointer_count() const { return layout_.shape[outer_] + 1; }
  void add_pointer(const char* at, std::int64_t pointer);
  void add_index(const char* at, std::int64_t index);

  /// Once both lists are complete. The entries have no values yet.
  [[nodiscard]] const Entries& entries() const { return entries_; }

 private:
  const Input& input_;
  ListLayout layout_;
  int outer_;
  Entries entries_;
  std::int64_t pointers_ = 0;
  std::int64_t previous_ = 0;  // pointer, from 0
  std::int64_t indices_ = 0;
};

/// Refuses a header at `at` that promises more numbers than there are bytes after it.
void check_promise(const Input& input, const char* at, std::int64_t count, std::string_view what);

}  // namespace fibril::io
