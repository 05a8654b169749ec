#include "scan/matmul_scan.hpp"

#include <atomic>

#include "base/fail.hpp"
#include "base/thread_pool.hpp"
#include "scan/matmul_scan_blocks.hpp"

namespace fibril::scan::matmul {
namespace {

/// Fewer items than this take less time than waking a thread does.
constexpr std::int64_t kItemsPerTask = 1 << 14;

template <class Item>
class Runner {
 public:
  Runner(const Vector& vector, std::int64_t radix)
      : items_(reinterpret_cast<Item*>(vector.data)),
        stride_(vector.stride),
        radix_(radix),
        unit_(unit_of_width<Real>(static_cast<int>(std::min<std::int64_t>(radix, kMostWidth)))) {}

  MatMulScanCost::Round run(const Round& round) {
    for (const std::int64_t end : round.ends) {
      totals_.push_back(items_[end * stride_]);
    }
    std::int64_t additions = 0;
    std::int64_t lower = 0;
    std::int64_t broadcast = 0;
    for (const Step& step : round.steps) {
      const Blocks<Item> blocks = blocks_of(step);
      additions += multiply(blocks);
      (step.matrix == Matrix::Lower ? lower : broadcast) += blocks.size();
    }
    // A square product takes as many blocks as the radix, all under one matrix.
    return {ceil_divide(lower, radix_) + ceil_divide(broadcast, radix_), additions};
  }

 private:
  using Real = Parts<Item>::Real;

  Blocks<Item> blocks_of(const Step& step) {
    const std::int64_t stride = step.on_totals ? 1 : stride_;
    return {.matrix = step.matrix,
            .items = (step.on_totals ? totals_.data() : items_) + step.first * stride,
            .stride = step.stride * stride,
            .count = step.count,
            .radix = radix_,
            .carry = step.carry ? &totals_[*step.carry] : nullptr};
  }

  /// Blocks do not depend on each other, so no bit depends on how threads share them.
  [[nodiscard]] std::int64_t multiply(const Blocks<Item>& blocks) const {
    std::atomic<std::int64_t> additions = 0;
    parallel_ranges(blocks.size(), ceil_divide(kItemsPerTask, radix_),
                    [&](std::int64_t begin, std::int64_t end) {
                      additions += BlockMultiplier<Item>(*unit_, blocks).multiply(begin, end);
                    });
    return additions;
  }

  Item* items_;
  std::int64_t stride_;
  std::int64_t radix_;
  std::shared_ptr<const Unit<Real>> unit_;
  std::vector<Item> totals_;
};

template <class Item>
MatMulScanCost run_schedule(const Schedule& schedule, const Vector& vector, std::int64_t radix) {
  MatMulScanCost cost{vector.length, radix};
  Runner<Item> runner(vector, radix);
  for (const Round& round : schedule) {
    cost.rounds.push_back(runner.run(round));
  }
  return cost;
}

}  // namespace

MatMulScanCost scan_in_place(const Vector& vector, std::int64_t radix, bool decompose) {
  const Schedule schedule =
      decompose ? decomposed_schedule(vector.length, radix) : padded_schedule(vector.length, radix);
  switch (vector.dtype) {
    case DType::Int16:
    case DType::UInt16: return run_schedule<std::uint16_t>(schedule, vector, radix);
    case DType::Int32:
    case DType::UInt32: return run_schedule<std::uint32_t>(schedule, vector, radix);
    case DType::Int64:
    case DType::UInt64: return run_schedule<std::uint64_t>(schedule, vector, radix);
    case DType::Float32: return run_schedule<float>(schedule, vector, radix);
    case DType::Float64: return run_schedule<double>(schedule, vector, radix);
    case DType::Complex64: return run_schedule<std::complex<float>>(schedule, vector, radix);
    case DType::Complex128: return run_schedule<std::complex<double>>(schedule, vector, radix);
    default: internal_error("MatMulScan was given a type that no sum has");
  }
}

}  // namespace fibril::scan::matmul
