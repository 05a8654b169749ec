#include "cpu/runtime/partials.hpp"

#include <cmath>

#include "base/cpu.hpp"
#include "base/thread_pool.hpp"

namespace fibril::cpu {
namespace {

constexpr std::int64_t kGrain = 1 << 13;

/// False, with nothing done, for an operation that has no loop of its own.
template <class T>
FIBRIL_MULTIVERSION bool try_combine(Op op, T* total, const T* part, std::int64_t count) {
  if (op == Op::Min || op == Op::Max) {
    for (std::int64_t at = 0; at < count; ++at) {
      const bool stays = op == Op::Min ? total[at] < part[at] : total[at] > part[at];
      total[at] = stays || std::isnan(total[at]) ? total[at] : part[at];
    }
    return true;
  }
  if constexpr (std::is_floating_point_v<T>) {
    for (std::int64_t at = 0; op == Op::Add && at < count; ++at) {
      total[at] += part[at];
    }
    return op == Op::Add;
  } else {
    for (std::int64_t at = 0; op == Op::Add && at < count; ++at) {
      total[at] = static_cast<T>(static_cast<std::make_unsigned_t<T>>(total[at]) + part[at]);
    }
    for (std::int64_t at = 0; op == Op::Or && at < count; ++at) {
      total[at] |= part[at];
    }
    return op == Op::Add || op == Op::Or;
  }
}

void combine_part(Op op, DType dtype, std::byte* total, const std::byte* part, std::int64_t count) {
  const auto attempt = [&]<class T>(T) {
    return try_combine(op, reinterpret_cast<T*>(total), reinterpret_cast<const T*>(part),
                       is_complex(dtype) ? 2 * count : count);
  };
  bool done = false;
  switch (real_part_of(dtype)) {
    case DType::Float32: done = attempt(float{}); break;
    case DType::Float64: done = attempt(double{}); break;
    case DType::Int32: done = attempt(std::int32_t{}); break;
    case DType::Int64: done = attempt(std::int64_t{}); break;
    case DType::Bool: done = attempt(std::uint8_t{}); break;
    default: break;
  }
  for (std::int64_t at = 0; !done && at < count; ++at) {
    const std::size_t offset = at * size_of(dtype);
    combine(op, Scalar::load(dtype, total + offset), Scalar::load(dtype, part + offset))
        .store(total + offset);
  }
}

FIBRIL_MULTIVERSION void round_to_float(const double* totals, float* values, std::int64_t count) {
  for (std::int64_t at = 0; at < count; ++at) {
    values[at] = static_cast<float>(totals[at]);
  }
}

}  // namespace

void round_totals(DType dtype, const std::byte* totals, std::byte* values, std::int64_t count) {
  parallel_ranges(is_complex(dtype) ? 2 * count : count, kGrain,
                  [&](std::int64_t begin, std::int64_t end) {
                    round_to_float(reinterpret_cast<const double*>(totals) + begin,
                                   reinterpret_cast<float*>(values) + begin, end - begin);
                  });
}

void combine_partials(Op op, DType dtype, std::span<std::byte* const> partials,
                      std::int64_t count) {
  parallel_ranges(count, kGrain, [&](std::int64_t begin, std::int64_t end) {
    const std::size_t offset = begin * size_of(dtype);
    // In a tree, whose rounding error hardly grows with the number of tasks.
    for (std::size_t step = 1; step < partials.size(); step *= 2) {
      for (std::size_t left = 0; left + step < partials.size(); left += 2 * step) {
        combine_part(op, dtype, partials[left] + offset, partials[left + step] + offset,
                     end - begin);
      }
    }
  });
}

}  // namespace fibril::cpu
