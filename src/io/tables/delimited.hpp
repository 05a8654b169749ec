// The two things that a file of separated cells may hold.

#pragma once

#include <optional>

#include "fibril/io.hpp"
#include "io/streams/output.hpp"
#include "io/tables/sheet.hpp"

namespace fibril::io {

/// `shape` is the one that the file declares.
Tensor read_edges(const Input& input, const Sheet& sheet, const std::optional<Shape>& shape,
                  const ReadOptions& options);
Tensor read_table(const Input& input, const Sheet& sheet, const std::optional<Shape>& shape,
                  const ReadOptions& options);

void write_edges(Output& output, const Tensor& tensor, char separator);
void write_table(Output& output, const Tensor& tensor, char separator);

/// The columns that hold anything, in order. Those without a name before named ones are an index.
std::vector<std::size_t> data_columns(const Sheet& sheet);

}  // namespace fibril::io
