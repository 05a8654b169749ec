#pragma once

#include <span>
#include <string>
#include <string_view>

#include "fibril/tensor.hpp"

namespace fibril::lang {

/// The name of einsum's operand `number` in its program.
std::string einsum_operand_name(std::size_t number);

/// The program for NumPy's einsum `subscripts` on operands of these shapes. An axis of size 1 is
/// broadcast, as in NumPy.
std::string einsum_program(std::string_view subscripts, std::span<const Shape> shapes);

}  // namespace fibril::lang
