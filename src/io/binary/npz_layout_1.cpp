// The descriptor of layout 1, which is only read.

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "io/binary/npz_descriptor.hpp"
#include "io/text/lines.hpp"
#include "tensor/entries.hpp"

namespace fibril::io {
namespace {

constexpr const char* kFirstSection = "binsparse";

struct Alias {
  std::string_view name;
  std::string_view levels;
  int rank;
};

constexpr std::array<Alias, 12> kAliases{{
    {"DVEC", "d", 1},
    {"CVEC", "s", 1},
    {"DMATR", "dd", 2},
    {"DMAT", "dd", 2},
    {"DMATC", "dd:1,0", 2},
    {"CSR", "ds", 2},
    {"CSC", "ds:1,0", 2},
    {"DCSR", "ss", 2},
    {"DCSC", "ss:1,0", 2},
    {"COOR", "coo", 2},
    {"COO", "coo", 2},
    {"COOC", "coo:1,0", 2},
}};

/// A tensor as the first section describes it.
struct Layout {
  Shape shape;
  Format format;

  bool operator==(const Layout&) const = default;
};

/// That section has no blocks, so a blocked matrix is a tensor with a mode for each level.
Layout layout_of(const Shape& shape, const Format& format) {
  if (format.is_blocked()) {
    Layout layout{{}, Format::parse("dsdd", format.depth())};
    for (int level = 0; level < format.depth(); ++level) {
      layout.shape.push_back(level_extent(format, level, shape));
    }
    return layout;
  }
  const bool is_list = format == Format::uniform(LevelKind::Coordinate, 1);
  return {shape, is_list ? Format::uniform(LevelKind::Compressed, 1) : format};
}

std::string type_name(DType dtype) {
  if (is_complex(dtype)) {
    return fmt::format("complex[{}]", name_of(real_part_of(dtype)));
  }
  return std::string(dtype == DType::Bool ? "bint8" : name_of(dtype));
}

void parse_value_type(const std::string& name, Descriptor& descriptor) {
  for (const DTypeInfo& info : kDTypes) {
    descriptor.dtype = info.dtype;
    descriptor.iso = name == fmt::format("iso[{}]", type_name(info.dtype));
    if (descriptor.iso || name == type_name(info.dtype)) {
      return;
    }
  }
  fail(ErrorKind::Type, "cannot read values of type {}", quote(name));
}

/// A letter for each level, or `coo` for one sparse level over all the modes.
std::string parse_levels(const Json& custom, std::int64_t rank) {
  std::string letters;
  for (const Json* level = &field(custom, "level");; level = &field(*level, "level")) {
    const std::string kind = text_field(*level, "level_desc");
    if (kind == "element") {
      return letters;
    }
    const std::int64_t modes = count_field(*level, "rank");
    if (kind == "sparse" && modes > 1 && modes == rank && letters.empty()) {
      return "coo";
    }
    if (modes > rank - std::ssize(letters) ||
        (kind != "dense" && (kind != "sparse" || modes != 1))) {
      fail(ErrorKind::Value, "cannot read a {} level of rank {} at depth {} of a tensor of rank {}",
           quote(kind), modes, letters.size(), rank);
    }
    letters.append(modes, kind[0]);
  }
}

Format parse_format(const Json& section, int rank) {
  const std::string name = text_field(section, "format");
  if (const auto* const alias = std::ranges::find(kAliases, name, &Alias::name);
      alias != kAliases.end() && alias->rank == rank) {
    return Format::parse(alias->levels, rank);
  }
  if (name != "custom") {
    fail(ErrorKind::Value, "{} is not a format of rank {}", quote(name), rank);
  }
  const Json& custom = field(section, "custom");
  std::string text = parse_levels(custom, rank);
  if (rank > 0 && custom.contains("transpose")) {
    text += ':' + join(counts_field(custom, "transpose"), ",",
                       [](std::int64_t mode) { return std::to_string(mode); });
  }
  return Format::parse(text, rank);
}

Descriptor parse_first_section(const Json& section) {
  if (const std::string version = text_field(section, "version"); !version.starts_with("0.")) {
    fail(ErrorKind::Value, "the header has the version {}, and 0.1 is read", quote(version));
  }
  if (section.contains("structure")) {
    fail(ErrorKind::Value, "cannot read the structure {}; store both triangles",
         quote(text_field(section, "structure")));
  }
  Descriptor descriptor;
  descriptor.shape = counts_field(section, "shape");
  descriptor.format = parse_format(section, static_cast<int>(descriptor.shape.size()));
  descriptor.stored_values = count_field(section, "number_of_stored_values");
  descriptor.has_fill = section.contains("fill") && section["fill"] == true;
  parse_value_type(text_field(field(section, "data_types"), "values"), descriptor);
  return descriptor;
}

}  // namespace

Descriptor parse_layout_1(std::string_view text) {
  const Json header = parse_descriptor_json(text);
  Descriptor descriptor =
      parse_first_section(header.contains(kFirstSection) ? header[kFirstSection] : header);
  if (header.contains("fibril")) {
    const Layout described{descriptor.shape, descriptor.format};
    parse_common_fields(header["fibril"], descriptor);
    if (layout_of(descriptor.shape, descriptor.format) != described) {
      fail(ErrorKind::Value, "the header's two sections disagree on the shape or the format");
    }
  }
  return descriptor;
}

}  // namespace fibril::io
