// The named arrays of an .npz file.

#pragma once

#include <string>
#include <vector>

#include "fibril/tensor.hpp"
#include "io/streams/archive.hpp"

namespace fibril::io {

/// Unpacks an array only when it is asked for.
class NpzReader {
 public:
  explicit NpzReader(const Input& input);

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool has(const std::string& name) const;

  /// In the order of the file, C or Fortran.
  [[nodiscard]] Tensor array(const std::string& name) const;
  [[nodiscard]] std::string text(const std::string& name) const;
  /// An array of any integer type, row by row, as int32 or int64.
  [[nodiscard]] IndexArray indices(const std::string& name) const;

 private:
  [[nodiscard]] Input member(const std::string& name) const;

  const Input& input_;
  std::vector<std::string> names_;
};

class NpzWriter {
 public:
  /// `items` may hold more than the shape takes.
  void add(const std::string& name, DType dtype, const Shape& shape, const Buffer& items);
  void add_indices(const std::string& name, const IndexArray& indices, std::int64_t count);
  void add_text(const std::string& name, std::string_view text);

  void write(Output& output) const { write_zip(output, members_); }

 private:
  std::vector<ZipMember> members_;
};

}  // namespace fibril::io
