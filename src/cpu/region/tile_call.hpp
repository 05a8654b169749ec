#pragma once

#include <map>

#include "cpu/region/sparse_parts.hpp"
#include "cpu/runtime/arena.hpp"
#include "cpu/runtime/call.hpp"

namespace fibril::cpu {

/// The call that a region's steps see on one thread: the extents of a tile, the operands' parts in
/// it, and scratch memory for what the steps make. Moving it to another tile allocates nothing.
class TileCall {
 public:
  TileCall(const plan::Plan& plan, const plan::Region& region, const lang::Program& program);

  /// `lengths` bound the tiles, by axis. `results` are the region's whole ones.
  void start(const Call& whole, std::span<const std::int64_t> lengths,
             std::span<const Tensor> results);
  /// Frees the scratch memory. Another call may then start.
  void finish() { arena_ = Arena(); }

  [[nodiscard]] Call& call() { return call_; }

  /// Sets the tile's extents, and views the parts of dense tensors in it.
  void move_to(std::span<const Stretch> tile);

  /// Has the steps fetch the operands' parts in the `next` tile, and the results' in `tile`.
  void look_ahead(std::span<const Stretch> tile, std::span<const Stretch> next);

  /// Makes the part of a sparse operand dense.
  void copy_in(const plan::Region::Part& part);

  /// Where a step should write `tensor`: straight to the whole result if its part there has the
  /// right layout, and else to scratch memory. Null for a copy, which finds its own.
  const Tensor* out_for(int tensor);

  /// Brings the part of result `number` to its place, unless it was made there.
  void copy_out(std::size_t number);

  /// Gives each state the values of its next.
  void advance_states();

 private:
  /// A tensor whose shape and address change from tile to tile.
  class View {
   public:
    View(const Format& format, const Scalar& fill);

    [[nodiscard]] const Tensor& tensor() const { return tensor_; }
    [[nodiscard]] Shape& shape() { return pattern_->shape; }
    void point_at(std::byte* data);
    /// Takes the shape and layout of `whole`.
    void follow(const Tensor& whole) { *pattern_ = *whole.pattern(); }
    /// Sets the strides of a contiguous tensor in its format.
    void pack();

   private:
    std::shared_ptr<Pattern> pattern_;
    Tensor tensor_;
  };

  void fit(View& view, int tensor) const;
  void cut(View& view, const Tensor& whole, const plan::Region::Part& part) const;

  const plan::Plan& plan_;
  const plan::Region& region_;
  const Call* whole_ = nullptr;
  std::span<const Tensor> wholes_;
  std::vector<std::int64_t> extents_;
  Call call_;
  std::span<const Stretch> tile_;
  std::vector<std::int64_t> origins_;
  std::vector<Tensor> origin_tensors_;
  std::vector<View> operands_;  // unused for a sparse one
  std::vector<View> results_;
  std::vector<Ahead> ahead_;
  Arena arena_;
  std::map<int, View> scratch_;
};

}  // namespace fibril::cpu
