#include "cpu/product/dense_blocking.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/runtime/tasks.hpp"

namespace fibril::cpu {
namespace {

/// The bytes of one row of a row panel. Longer ones store partial sums less often, and read `a`
/// more often.
constexpr std::int64_t kRowPanelRowBytes = 4096;
/// With few rows, packing takes much of the time, and is quickest in wide and shallow blocks.
constexpr std::int64_t kRowBytesPerRow = 16;
constexpr std::int64_t kRowsInCache = 128;
/// A region's partial sums, as a multiple of the second-level cache. Each region packs its operands
/// anew.
constexpr double kRegionCaches = 8;
/// The rows of a region that uses each row panel of `a` only once.
constexpr std::int64_t kStreamedRows = 384;
/// An operand of at most this share of the second-level cache fits in the first.
constexpr double kSmallShare = 1.0 / 16;
/// With no more row panels than this, packing `b` costs more than it saves.
constexpr std::int64_t kFewRowPanels = 2;
/// Nor does packing `a` pay for one panel, or two of 64-byte vectors, if its steps are at most this
/// many bytes apart. Blocks are then shallow, so that the next row panels find their lines in the
/// cache.
constexpr std::int64_t kCachedStride = 2048;
constexpr std::int64_t kShallowRowBytes = kRowPanelRowBytes / 4;
/// Rows of an unpacked `b` that are read at once, each a stream for the prefetchers.
constexpr std::int64_t kStreams = 16;
constexpr std::int64_t kFewColumns = 128;
/// Packing across uses whole lines of memory once a block has this many runs.
constexpr std::int64_t kRunsAcross = 16;
constexpr std::int64_t kLeastDepth = 64;
/// Runs of k from this length on are worth a pair of the batch each.
constexpr std::int64_t kLongRun = 8;
/// From this many tasks for each thread on, it does not matter if one thread gets another.
constexpr int kAmpleTasksPerThread = 8;
/// The planner's estimates run about twice the time taken, and those of tiles do not.
constexpr double kTaskWorth = 2;
constexpr std::int64_t kMostBatchItems = 1024;

class Blocker {
 public:
  Blocker(const ProductAxes& axes, const plan::Target& target, SweepForm& form, bool rows_vary)
      : target_(target),
        form_(form),
        method_(form.method),
        m_(rows_vary ? kAnyRows : volume_of(axes.rows)),
        n_(volume_of(axes.columns)),
        k_(volume_of(axes.depth)),
        word_(static_cast<std::int64_t>(size_of(method_.word()))) {
    blocking_.batch = axes.batch;
    blocking_.columns =
        choose_columns(form, axes.columns, m_, static_cast<double>(m_), static_cast<double>(k_));
    form.is_mirrored = form.is_mirrored && !form.scatters && blocking_.columns.size() == 1 &&
                       axes.rows.size() == 1;
    const Axes by_a = ordered_by(axes.rows, kOperandField);
    blocking_.rows = k_ >= n_ || by_a.back().strides[kOperandField] == 1 ? by_a : axes.rows;
    choose_run(axes.depth);
    choose_sources();
    choose_blocks();
    form_.prefetches =
        rows_vary || m_ * n_ * word_ > target_.cache_bytes / volume_of(blocking_.batch);
    if (rows_vary) {
      m_ = volume_of(axes.rows);
      form.tiling.row_panels = {m_, form.tiling.row_panels.height, true};
      form.tiling.step_cycles *= static_cast<double>(m_) / kAnyRows;
    }
  }

  DenseBlocking finish() {
    choose_parts();
    return std::move(blocking_);
  }

 private:
  /// The run follows the larger operand's memory if it can, and else the smaller's.
  void choose_run(const Axes& depth) {
    const int larger = m_ >= n_ ? 0 : 1;
    Axes axes = ordered_by(depth, larger);
    std::ranges::stable_sort(axes, {}, [&](const Axis& axis) {
      const bool is_long = axis.extent >= kLongRun;
      return std::array{is_long && axis.strides[larger] == 1,
                        is_long && axis.strides[1 - larger] == 1, is_long};
    });
    blocking_.run = axes.back();
    axes.back().extent = 1;
    blocking_.runs = merged(std::move(axes));
  }

  [[nodiscard]] bool is_small(std::int64_t lines, std::int64_t stride) const {
    return static_cast<double>(k_) *
               static_cast<double>(std::max(lines, std::abs(stride)) * word_) <=
           kSmallShare * static_cast<double>(target_.cache_bytes);
  }

  void choose_sources() {
    const Axis& run = blocking_.run;
    const bool has_long_runs = run.extent >= std::min(kLongRun, k_);
    const std::int64_t a_stride = run.strides[0];
    const std::int64_t b_stride = run.strides[1];
    const Axis& inner = blocking_.columns.back();
    const bool has_vectors =
        inner.strides[kOperandField] == 1 && inner.extent == run_length(form_.tiling);
    const bool is_plain = method_.group == 1 && has_long_runs;
    const bool b_is_near = is_small(n_, b_stride) ||
                           (std::abs(b_stride) * word_ <= kShortStride && n_ == inner.extent);
    const bool needs_shuffles = method_.b == DType::Complex64;  // to part its items, at each read
    const bool leaves_b =
        is_plain && method_.b == method_.sum && has_vectors &&
        ((b_is_near && !needs_shuffles) || form_.tiling.row_panels.count <= kFewRowPanels);
    // Short runs far apart tend to meet in a few sets of the cache, which matters if they are read
    // often.
    const bool has_even_sets =
        run.extent == k_ || run.extent * word_ > 2 * kShortStride || n_ <= kFewColumns;
    const bool a_is_near =
        is_small(m_, a_stride) || (2 * std::abs(a_stride) * word_ <= kShortStride && has_even_sets);
    const std::int64_t few_panels = method_.unit.bytes == 64 ? 2 : 1;
    const bool a_is_read_little = n_ <= few_panels * form_.tiling.width &&
                                  blocking_.rows.back().strides[kOperandField] == 1 &&
                                  std::abs(a_stride) * word_ <= kCachedStride;
    const bool leaves_a = is_plain && method_.a == method_.sum && (a_is_near || a_is_read_little);
    form_.b = leaves_b ? Source::Strided : Source::Packed;
    form_.a = a_stride == 1 ? Source::Contiguous : Source::Strided;
    form_.a = leaves_a ? form_.a : Source::Packed;
    streams_a_ = leaves_a && !a_is_near;
    streams_b_ = leaves_b && !b_is_near;
  }

  void choose_blocks() {
    const double room =
        kCacheShare * static_cast<double>(target_.cache_bytes) / static_cast<double>(word_);
    // Few columns leave room for longer rows.
    const std::int64_t usual = std::min({streams_a_ ? kShallowRowBytes : kRowPanelRowBytes,
                                         target_.cache_bytes / kRowsInCache,
                                         std::max(kShallowRowBytes, m_ * kRowBytesPerRow)}) /
                               word_;
    const std::int64_t longest =
        form_.a == Source::Contiguous
            ? std::max(usual, static_cast<std::int64_t>(room) / std::max(n_, kShortStride / word_))
            : usual;

    const std::int64_t across = std::max(
        static_cast<std::int64_t>(room) / (kRunsAcross * run_length(form_.tiling)), kLeastDepth);
    const std::int64_t fitting =
        packs_across(form_, blocking_.columns) ? std::min(longest, across) : longest;
    const std::int64_t most =
        (streams_b_ ? kStreams : std::max<std::int64_t>(fitting, 1)) * method_.group;
    const std::int64_t length = blocking_.run.extent;
    const std::int64_t blocks = ceil_divide(length, most);
    blocking_.block_depth =
        blocks == 1 ? length : round_up(ceil_divide(length, blocks), 4 * method_.group);
    const std::int64_t runs = volume_of(blocking_.runs);
    blocking_.block_runs = blocks == 1 ? ceil_divide(runs, ceil_divide(runs, most / length)) : 1;
    const std::int64_t steps =
        ceil_divide(blocking_.block_depth, method_.group) * blocking_.block_runs;
    blocking_.block_panels =
        std::max<std::int64_t>(static_cast<std::int64_t>(room) / (steps * form_.tiling.width), 1);
  }

  void choose_parts() {
    const brgemm::Tiling& tiling = form_.tiling;
    const std::int64_t items = volume_of(blocking_.batch);
    const std::int64_t panels = n_ / run_length(tiling) * tiling.all_panels();
    const double area =
        kRegionCaches * static_cast<double>(target_.cache_bytes) / static_cast<double>(word_);
    const auto side = static_cast<std::int64_t>(std::sqrt(area)) + 1;
    const bool uses_row_panels_once = panels <= blocking_.block_panels && form_.a == Source::Packed;
    const std::int64_t widest = m_ < side / 4 ? 4 * side : side;
    std::int64_t& rows = blocking_.row_parts =
        std::min(ceil_divide(m_, uses_row_panels_once ? std::min(kStreamedRows, side) : side),
                 tiling.row_panels.count);
    std::int64_t& columns = blocking_.column_parts = std::min(ceil_divide(n_, widest), panels);
    std::int64_t& batches = blocking_.batch_parts = ceil_divide(items, kMostBatchItems);

    const std::int64_t runs = n_ / run_length(tiling);
    const double cycles = tiling.step_cycles * static_cast<double>(runs) *
                          static_cast<double>(items) * static_cast<double>(k_) / method_.group;
    const int sharers = count_workers(target_, kTaskWorth * cycles);
    if (sharers > 1 && items * rows * columns == 1 && k_ > 4 * std::max(m_, n_) &&
        blocking_.depth_blocks() >= 2 * sharers) {
      blocking_.depth_parts = sharers;
      return;
    }
    const auto is_uneven = [&] {
      const std::int64_t tasks = batches * rows * columns;
      // The rows of a mirrored result differ in length.
      return (tasks % sharers != 0 || (form_.is_mirrored && sharers > 1 && tasks < 2 * sharers)) &&
             tasks < kAmpleTasksPerThread * sharers;
    };
    while (is_uneven()) {
      // Cutting the rows repeats the reading of `b`, and cutting the columns that of `a`.
      const bool prefers_rows =
          form_.is_mirrored ||
          m_ / rows >
              (form_.b == Source::Packed && form_.a != Source::Packed ? 2 : 1) * (n_ / columns) ||
          (form_.b != Source::Packed && !streams_b_);
      if (batches < items) {
        ++batches;
      } else if (rows < tiling.row_panels.count && (prefers_rows || columns == panels)) {
        ++rows;
      } else if (columns < panels) {
        ++columns;
      } else {
        break;
      }
    }
    const std::int64_t region_panels = ceil_divide(panels, columns);
    blocking_.block_panels =
        ceil_divide(region_panels, ceil_divide(region_panels, blocking_.block_panels));
  }

  const plan::Target& target_;
  SweepForm& form_;
  const brgemm::Method& method_;
  std::int64_t m_;
  std::int64_t n_;
  std::int64_t k_;
  std::int64_t word_;
  bool streams_a_ = false;
  bool streams_b_ = false;
  DenseBlocking blocking_;
};

}  // namespace

DenseBlocking choose_blocking(const ProductAxes& axes, const plan::Target& target, SweepForm& form,
                              bool rows_vary) {
  return Blocker(axes, target, form, rows_vary).finish();
}

}  // namespace fibril::cpu
