#include "io/binary/npz_scipy.hpp"

#include <algorithm>

#include "io/text/assemble.hpp"
#include "io/text/lines.hpp"
#include "tensor/arrays.hpp"
#include "tensor/blocks.hpp"
#include "tensor/combine.hpp"
#include "tensor/dense.hpp"
#include "tensor/entries.hpp"

namespace fibril::io {
namespace {

using MemberNames = std::map<std::string, std::string>;

Shape read_shape(const NpzReader& file) {
  const IndexArray sizes = file.indices("shape");
  Shape shape(sizes.size());
  for (std::int64_t mode = 0; mode < sizes.size(); ++mode) {
    shape[mode] = sizes[mode];
  }
  check_shape(shape);
  return shape;
}

void require_rank(const Tensor& data, int rank, std::string_view format) {
  if (data.rank() != rank) {
    fail(ErrorKind::Value, "the data of a {} matrix has rank {}, and this has the shape {}", format,
         rank, describe_shape(data.shape()));
  }
}

Tensor read_compressed(const NpzReader& file, const Shape& shape, const Tensor& data,
                       const std::string& format, Duplicates rule) {
  require_rank(data, format == "bsr" ? 3 : 1, format);
  const bool is_vector = shape.size() == 1 && format == "csr";
  const CompressedArrays arrays{
      .shape = is_vector ? Shape{1, shape[0]} : shape,
      .by_columns = format == "csc",
      .bounds = file.indices("indptr"),
      .coordinates = file.indices("indices"),
      .dtype = data.dtype(),
      .values = data.values(),
      .block = Shape(data.shape().begin() + 1, data.shape().end()),
  };
  Tensor matrix = combine_compressed(arrays, rule);
  if (is_vector) {
    const Entries row = matrix.to_entries();
    return Tensor::from_entries({shape, row.count, {row.coordinates[1]}, row.dtype, row.values});
  }
  return matrix;
}

/// `coords` has a row for each mode. Matrices have `row` and `col` instead.
std::vector<IndexArray> read_coordinates(const NpzReader& file, std::int64_t rank) {
  if (!file.has("coords")) {
    return {file.indices("row"), file.indices("col")};
  }
  const IndexArray all = file.indices("coords");
  if (rank == 0 || all.size() % rank != 0) {
    fail(ErrorKind::Value, "'coords' does not have a row for each of {} modes", rank);
  }
  const std::size_t bytes = all.buffer.bytes() / rank;
  std::vector<IndexArray> rows(rank);
  for (std::int64_t mode = 0; mode < rank; ++mode) {
    rows[mode] = {{all.buffer.data() + mode * bytes, bytes, all.buffer.owner()}, all.dtype};
  }
  return rows;
}

Tensor read_coo(const NpzReader& file, const Shape& shape, const Tensor& data,
                const ReadOptions& options) {
  require_rank(data, 1, "coo");
  const Entries entries{shape, data.nnz(), read_coordinates(file, std::ssize(shape)), data.dtype(),
                        data.values()};
  for (const IndexArray& coordinates : entries.coordinates) {
    if (coordinates.size() != entries.count) {
      fail(ErrorKind::Value, "there are {} coordinates for {} values", coordinates.size(),
           entries.count);
    }
  }
  const Scalar fill = file.has("fill_value") ? file.array("fill_value").item() : Scalar(0);
  return combine_entries(entries, duplicates_of(options, fill),
                         Format::uniform(LevelKind::Coordinate, static_cast<int>(shape.size())),
                         fill);
}

/// Item (d, j) of the data lies in column j of the diagonal `offsets[d]` above the main one.
/// Zeros pad the diagonals, so they are dropped, as SciPy's conversions drop them.
Tensor read_diagonals(const NpzReader& file, const Shape& shape, const Tensor& data) {
  require_rank(data, 2, "dia");
  const IndexArray offsets = file.indices("offsets");
  if (shape.size() != 2 || offsets.size() != data.shape()[0]) {
    fail(ErrorKind::Value, "{} offsets and {} diagonals do not make the shape {}", offsets.size(),
         data.shape()[0], describe_shape(shape));
  }
  Entries entries = drop_fill(data.to_entries(), data.fill());
  const IndexArray rows = allocate_indices(entries.count, DType::Int64);
  std::vector<std::int64_t> inside;
  for (std::int64_t at = 0; at < entries.count; ++at) {
    const std::int64_t column = entries.coordinates[1][at];
    const std::int64_t offset = offsets[entries.coordinates[0][at]];
    if (column < shape[1] && offset <= column && offset > column - shape[0]) {
      rows.buffer.as<std::int64_t>()[at] = column - offset;
      inside.push_back(at);
    }
  }
  entries.shape = shape;
  entries.coordinates[0] = rows;
  return Tensor::from_entries(select_entries(entries, inside));
}

bool scipy_can_hold(const Tensor& tensor) {
  const bool is_half = is_float(tensor.dtype()) && size_of(tensor.dtype()) == 2;
  return tensor.rank() == 2 && !tensor.is_dense() && tensor.fill().is_zero() && !is_half;
}

bool has_whole_blocks(const Tensor& tensor) {
  const BlockSides sides = sides_of(tensor.format());
  return tensor.shape()[0] % sides[0] == 0 && tensor.shape()[1] % sides[1] == 0;
}

/// What SciPy has no format for is a list of entries to it.
MemberNames add_entries(NpzWriter& file, const Tensor& tensor) {
  const Format& format = tensor.format();
  const Entries entries = tensor.to_entries();
  MemberNames shared;
  for (int mode = 0; mode < 2; ++mode) {
    const std::string name = mode == 0 ? "row" : "col";
    const int depth = format.levels[0].mode == mode ? 0 : 1;
    if (!is_plain(format) || (depth == 1 && format.levels.back().kind == LevelKind::Compressed)) {
      shared[fmt::format("indices_{}", depth)] = name;
    } else {
      file.add_indices(name, entries.coordinates[mode], entries.count);
    }
  }
  if (format.is_blocked()) {
    file.add("data", entries.dtype, {entries.count}, entries.values);
  } else {
    shared["values"] = "data";
  }
  return shared;
}

std::string_view scipy_format(const Tensor& tensor) {
  if (tensor.format().is_blocked()) {
    return has_whole_blocks(tensor) ? "bsr" : "coo";
  }
  if (!is_dense_over_compressed(tensor.format())) {
    return "coo";
  }
  return tensor.format().levels[0].mode == 0 ? "csr" : "csc";
}

}  // namespace

bool is_scipy(const NpzReader& file) {
  return file.has("shape") && file.has("data") &&
         (file.has("format") || (file.has("coords") && file.has("fill_value")));
}

Tensor read_scipy(const NpzReader& file, const ReadOptions& options) {
  const std::string format = file.has("format") ? file.text("format") : "coo";
  const Shape shape = read_shape(file);
  Tensor data = file.array("data").to_dense();
  if (options.dtype && promote(data.dtype(), *options.dtype) == *options.dtype) {
    data = data.as_type(*options.dtype);  // for the sums of duplicates
  }
  if (format == "csr" || format == "csc" || format == "bsr") {
    return read_compressed(file, shape, data, format, duplicates_of(options));
  }
  if (format == "coo") {
    return read_coo(file, shape, data, options);
  }
  if (format == "dia") {
    return read_diagonals(file, shape, data);
  }
  fail(ErrorKind::Value, "the format {} is none of SciPy's csr, csc, bsr, coo and dia",
       quote(format));
}

MemberNames add_scipy_view(NpzWriter& file, const Tensor& tensor) {
  if (!scipy_can_hold(tensor)) {
    return {};
  }
  const std::string_view format = scipy_format(tensor);
  file.add_text("format", format);
  file.add("shape", DType::Int64, {2}, Tensor::dense({2}, tensor.shape()).values());
  file.add("_is_array", DType::Bool, {}, filled_buffer(1, true));
  if (format == "coo") {
    return add_entries(file, tensor);
  }
  return {{"pointers_to_1", "indptr"}, {"indices_1", "indices"}, {"values", "data"}};
}

}  // namespace fibril::io
