// The ALU as units that its operations share, and the multiplexers that chain those.

#pragma once

#include "onyx/chip/coefficients.hpp"

namespace fibril::onyx {

/// Those that the chip has.
std::vector<Opcode> operations_of(const Chip& chip);

/// The sum of a section of the costs, such as `unit_area`, over the units that an operation uses.
double sum_over_units(const Chip& chip, Opcode opcode, std::string_view section);

/// In square micrometres. It has as many of each unit as any one operation uses, and a multiplexer
/// for each link that some compound makes between two of them.
double alu_area(const Chip& chip);

/// Whether its longest path is within `timing.pe_picoseconds`.
bool fits_a_cycle(const Compound& compound);

}  // namespace fibril::onyx
