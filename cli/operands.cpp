#include "operands.hpp"

#include <fmt/core.h>

#include "fibril/error.hpp"

namespace fibril::cli {
namespace {

ReadOptions options_for(const std::string& name, const TensorFlags& flags) {
  ReadOptions options{.format = find_setting(flags.formats, name)};
  if (const auto dtype = find_setting(flags.dtypes, name)) {
    options.dtype = parse_dtype(*dtype);
  }
  if (const auto shape = find_setting(flags.shapes, name)) {
    options.shape = parse_shape(*shape);
  }
  if (const auto fill = find_setting(flags.fills, name)) {
    options.fill = parse_scalar(*fill);
    if (!options.fill) {
      throw UsageError(fmt::format("--fill needs a number, not '{}'", *fill));
    }
  }
  return options;
}

/// FNV-1a, since the values of std::hash may differ between builds.
std::uint64_t seed_for(std::string_view name, std::uint64_t seed) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : fmt::format("{}:{}", seed, name)) {
    hash = (hash ^ letter) * 0x100000001b3;
  }
  return hash;
}

/// `recipe` is `SHAPE` or `SHAPE:DENSITY`.
Tensor generate_random(std::string_view recipe, DType dtype, std::uint64_t seed) {
  const std::size_t colon = recipe.find(':');
  std::optional<double> density;
  if (colon != std::string_view::npos) {
    density = parse_as<double>(recipe.substr(colon + 1));
    if (!density) {
      throw UsageError(
          fmt::format("'{}' is not a density; write a share, as in random:100x100:0.01",
                      recipe.substr(colon + 1)));
    }
  }
  return random_tensor(parse_shape(recipe.substr(0, colon)), dtype, seed, density);
}

Tensor make_number(const Scalar& number, std::optional<DType> dtype) {
  if (!dtype) {
    return Tensor::number(number);
  }
  if (!number.fits(*dtype)) {
    throw Error(ErrorKind::Value,
                fmt::format("{} is not a value of {}", number.to_string(), name_of(*dtype)));
  }
  return Tensor::full({}, number.cast(*dtype));
}

/// Nothing if `source` is the name of a file.
std::optional<Tensor> generate(std::string_view source, std::optional<DType> wanted,
                               std::uint64_t seed) {
  if (const std::optional<Scalar> number = parse_scalar(source)) {
    return make_number(*number, wanted);
  }
  const DType dtype = wanted.value_or(DType::Float64);
  const std::string_view recipe = source.substr(source.find(':') + 1);
  if (source.starts_with("ones:") || source.starts_with("zeros:")) {
    return Tensor::full(parse_shape(recipe), Scalar(source.starts_with("ones:")).cast(dtype));
  }
  if (source.starts_with("random:")) {
    return generate_random(recipe, dtype, seed);
  }
  return std::nullopt;
}

}  // namespace

TensorFlags::TensorFlags(const Arguments& arguments)
    : formats(parse_settings(arguments.formats, "--format")),
      dtypes(parse_settings(arguments.dtypes, "--dtype")),
      shapes(parse_settings(arguments.shapes, "--shape")),
      fills(parse_settings(arguments.fills, "--fill")),
      seed(arguments.seed) {}

Tensor load_operand(const std::string& name, const std::string& source, const TensorFlags& flags) {
  const ReadOptions options = options_for(name, flags);
  const std::optional<Tensor> made = generate(source, options.dtype, seed_for(name, flags.seed));
  if (!made) {
    return read(source, options);
  }
  if (options.shape) {
    throw UsageError(fmt::format("--shape is for files, and {} has a shape of its own", source));
  }
  try {
    const Tensor filled = options.fill ? made->with_fill(*options.fill) : *made;
    return options.format ? filled.as_format(*options.format) : filled;
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("{}: {}", source, error.what()));
  }
}

}  // namespace fibril::cli
