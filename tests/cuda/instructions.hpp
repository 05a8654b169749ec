#pragma once

// What each warp-wide instruction does, from the PTX manual, and with no regard to the kernels.

#include "cuda/warp.hpp"

namespace fibril::cuda::model {

enum class Instruction : std::uint8_t {
  Exit,
  Barrier,
  Shuffle,
  Ballot,
  LoadMatrices,
  LoadTransposed,
  MmaFloat16,
  MmaBFloat16,
  MmaUInt8,
};

/// One lane's part in an instruction.
struct Request {
  Instruction instruction;
  Registers<4> a;
  Registers<2> b;
  Registers<4> c;
  const std::uint16_t* row;
  Registers<4> result;
};

using Requests = std::array<Request, kLanes>;

/// Fills in the results. Throws if the lanes are not at the same instruction.
void execute(Requests& lanes);

}  // namespace fibril::cuda::model
