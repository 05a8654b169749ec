#pragma once

#include "arguments.hpp"

namespace fibril::python {

/// The keywords of a call that are not inputs of its program.
struct Keywords {
  Options options;
  bool has_options = false;
  bool returns_tuple = false;  ///< `outputs` was given as a list of names
  nb::handle out;

  /// For a function that takes none.
  void refuse_out() const;
};

/// The keywords' names, which live as long as they do.
std::vector<std::string_view> names_of(const nb::dict& keywords);

/// The inputs of a program that is to be given these keywords.
std::vector<std::string> inputs_of(nb::handle program, const nb::dict& keywords);

/// Those of the keywords that are among `inputs`.
Operands operands_among(const nb::dict& keywords, const std::vector<std::string>& inputs);

/// Refuses a keyword that is neither one of `inputs` nor an option.
Keywords read_keywords(const nb::dict& keywords, const std::vector<std::string>& inputs);

/// The value of the option `name`, which maps indices to sizes.
decltype(Options::extents) to_sizes(nb::handle value, std::string_view name);

/// The first, unless `as_tuple`.
nb::object from_results(std::vector<Tensor> results, bool as_tuple);

std::string_view view_of(nb::handle text);
std::filesystem::path to_path(nb::handle name);

/// `to_handle`, with the operand's name in any refusal.
Handle to_operand(const std::string& name, nb::handle value, bool is_for_one_call = false);

}  // namespace fibril::python
