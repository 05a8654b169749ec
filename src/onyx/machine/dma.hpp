// The IO tiles, each with its DMA in the global buffer.

#pragma once

#include "onyx/machine/cores.hpp"
#include "onyx/machine/global_buffer.hpp"

namespace fibril::onyx {

/// Moves a word a cycle between its link and its FIFO, and a line a cycle between that and a bank.
class Dma : public sam::Block {
 public:
  Dma(Context& context, GlobalBuffer& buffer, std::size_t inputs, int fifo_words)
      : Block(inputs, 1), context_(context), buffer_(buffer), fifo_words_(fifo_words) {}

  void start(const Region& region);
  void reset() override;

  [[nodiscard]] bool is_started() const { return is_started_; }
  /// The words that have crossed its link.
  [[nodiscard]] std::int64_t moved() const { return linked_; }

 protected:
  /// Moves words up to `end` between the FIFO and their bank, if that is free.
  bool try_access(std::int64_t end);

  Context& context_;
  GlobalBuffer& buffer_;
  int fifo_words_;
  Region region_;
  std::span<Shadow> words_;
  // Places in the region. The FIFO holds the words between the first two.
  std::int64_t linked_ = 0;
  std::int64_t banked_ = 0;
  std::int64_t line_end_ = 0;  ///< of the line that holds `banked_`
  bool is_started_ = false;
  bool is_finished_ = false;
};

/// A load sends a Done token after its region, and a store finishes at one.
std::unique_ptr<Dma> make_dma(Context& context, GlobalBuffer& buffer, const Core& core);

}  // namespace fibril::onyx
