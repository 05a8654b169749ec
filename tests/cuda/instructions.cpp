#include "cuda/instructions.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/fail.hpp"
#include "base/half.hpp"

namespace fibril::cuda::model {
namespace {

constexpr int kDepth = 16;
using Line = std::array<double, kDepth>;

struct Operands {
  std::array<Line, 16> rows;    ///< of A
  std::array<Line, 8> columns;  ///< of B
};

/// The manual leaves float32's subnormal range open, so the model takes the worst.
double flushed(double value) {
  return std::abs(value) < std::numeric_limits<float>::min() ? 0 : value;
}

Operands gather_halves(const Requests& lanes, DType dtype) {
  const auto item = [&](const auto& registers, int at) {
    return flushed(decode_half(dtype, registers[at / 2] >> 16 * (at % 2)));
  };
  Operands operands{};
  for (int lane = 0; lane < kLanes; ++lane) {
    const int group = lane / 4;
    const int k = lane % 4 * 2;
    for (int at = 0; at < 8; ++at) {
      operands.rows[group + at / 2 % 2 * 8][k + at % 2 + at / 4 * 8] = item(lanes[lane].a, at);
    }
    for (int at = 0; at < 4; ++at) {
      operands.columns[group][k + at % 2 + at / 2 * 8] = item(lanes[lane].b, at);
    }
  }
  return operands;
}

Operands gather_bytes(const Requests& lanes) {
  Operands operands{};
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int at = 0; at < 4; ++at) {
      const int k = lane % 4 * 4 + at;
      operands.rows[lane / 4][k] = lanes[lane].a[0] >> 8 * at & 0xff;
      operands.rows[lane / 4 + 8][k] = lanes[lane].a[1] >> 8 * at & 0xff;
      operands.columns[lane / 4][k] = lanes[lane].b[0] >> 8 * at & 0xff;
    }
  }
  return operands;
}

/// Drops all of `value` that is below float32's last place at the size of `largest`.
double truncated(double value, double largest) {
  constexpr std::uint64_t kExponent = std::uint64_t{0x7ff} << 52;
  const double unit = std::bit_cast<double>(std::bit_cast<std::uint64_t>(largest) & kExponent) *
                      std::numeric_limits<float>::epsilon();
  return value == 0 ? 0 : static_cast<double>(static_cast<std::int64_t>(value / unit)) * unit;
}

/// Products are exact. They are aligned to the largest term with no guard bit, and every rounding
/// is toward zero.
std::uint32_t float_dot(const Line& row, const Line& column, std::uint32_t addend) {
  std::array<double, kDepth + 1> terms{};
  std::ranges::transform(row, column, terms.begin(), std::multiplies());
  terms.back() = flushed(std::bit_cast<float>(addend));
  double sum = std::accumulate(terms.begin(), terms.end(), 0.0);
  if (std::isfinite(sum)) {
    double largest = 0;
    for (const double term : terms) {
      largest = std::max(largest, std::abs(term));
    }
    sum = 0;
    for (const double term : terms) {
      sum += truncated(term, largest);
    }
    sum = flushed(truncated(sum, sum));
  }
  return std::bit_cast<std::uint32_t>(static_cast<float>(sum));
}

std::uint32_t integer_dot(const Line& row, const Line& column, std::uint32_t addend) {
  return addend + static_cast<std::uint32_t>(
                      std::inner_product(row.begin(), row.end(), column.begin(), 0.0));
}

template <class Dot>
void multiply(Requests& lanes, const Operands& operands, Dot dot) {
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int at = 0; at < 4; ++at) {
      lanes[lane].result[at] = dot(operands.rows[lane / 4 + at / 2 * 8],
                                   operands.columns[lane % 4 * 2 + at % 2], lanes[lane].c[at]);
    }
  }
}

/// Lane 8 i + r points to row r of matrix i.
void load_matrices(Requests& lanes, bool transposed) {
  for (int lane = 0; lane < kLanes; ++lane) {
    ensure(is_vector_aligned(lanes[lane].row), "ldmatrix of a misaligned row");
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto item = [&](int row, int column) -> std::uint32_t {
        return transposed ? lanes[8 * matrix + column].row[row]
                          : lanes[8 * matrix + row].row[column];
      };
      lanes[lane].result[matrix] = item(lane / 4, lane % 4 * 2) | item(lane / 4, lane % 4 * 2 + 1)
                                                                      << 16;
    }
  }
}

void shuffle(Requests& lanes) {
  for (Request& lane : lanes) {
    lane.result = lanes.at(lane.b[0]).a;
  }
}

void ballot(Requests& lanes) {
  std::uint32_t votes = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    votes |= lanes[lane].a[0] << lane;
  }
  for (Request& lane : lanes) {
    lane.result = {votes};
  }
}

}  // namespace

void execute(Requests& lanes) {
  const Instruction instruction = lanes[0].instruction;
  ensure(std::ranges::count(lanes, instruction, &Request::instruction) == kLanes,
         "the lanes of a warp are at different instructions");
  switch (instruction) {
    case Instruction::Exit:
    case Instruction::Barrier: return;
    case Instruction::Shuffle: return shuffle(lanes);
    case Instruction::Ballot: return ballot(lanes);
    case Instruction::LoadMatrices: return load_matrices(lanes, false);
    case Instruction::LoadTransposed: return load_matrices(lanes, true);
    case Instruction::MmaFloat16:
      return multiply(lanes, gather_halves(lanes, DType::Float16), float_dot);
    case Instruction::MmaBFloat16:
      return multiply(lanes, gather_halves(lanes, DType::BFloat16), float_dot);
    case Instruction::MmaUInt8: return multiply(lanes, gather_bytes(lanes), integer_dot);
  }
}

}  // namespace fibril::cuda::model
