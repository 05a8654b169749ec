#include "onyx/machine/dma.hpp"

#include "base/fail.hpp"

namespace fibril::onyx {
namespace {

class Load final : public Dma {
 public:
  Load(Context& context, GlobalBuffer& buffer)
      : Dma(context, buffer, 0, context.chip.buffer.load_fifo) {}

  Step step() override {
    if (is_finished_) {
      return Step::Waiting;
    }
    const bool has_sent = send();
    // A FIFO that is shorter than a line takes it in parts.
    const std::int64_t end = std::min({line_end_, region_.words, banked_ + fifo_words_});
    if (end == banked_ || end - linked_ > fifo_words_) {
      return has_sent ? Step::Busy : Step::Stalled;
    }
    context_.counts.buffer.line_reads += try_access(end) ? 1 : 0;
    return Step::Busy;
  }

 private:
  bool send() {
    if (out[0].is_full() || (linked_ == banked_ && linked_ < region_.words)) {
      return false;
    }
    if (linked_ < banked_) {
      out[0].put({words_[linked_++]});
    } else {
      out[0].put(sam::kDone);
      is_finished_ = true;
    }
    return true;
  }
};

class Store final : public Dma {
 public:
  Store(Context& context, GlobalBuffer& buffer)
      : Dma(context, buffer, 1, context.chip.buffer.store_fifo) {}

  Step step() override {
    if (is_finished_) {
      return Step::Waiting;
    }
    const bool is_ending = !in[0].is_empty() && in[0].front().is_done();
    const bool writes = linked_ >= line_end_ || is_fifo_full() || (is_ending && linked_ > banked_);
    if (writes && try_access(std::min(line_end_, linked_))) {
      ++context_.counts.buffer.line_writes;
    }
    if (is_ending && linked_ == banked_) {
      in[0].pop();
      is_finished_ = true;
      --context_.unfinished_stores;
    } else if (!is_ending && !in[0].is_empty() && !is_fifo_full()) {
      take(in[0].pop());
    } else if (!writes) {
      return Step::Waiting;
    }
    return Step::Busy;
  }

 private:
  [[nodiscard]] bool is_fifo_full() const { return linked_ - banked_ == fifo_words_; }

  void take(const Token& token) {
    if (token.kind != Token::Kind::Data) {
      fail(ErrorKind::Value, "it got a control token among its words");
    }
    if (linked_ == region_.words) {
      fail(ErrorKind::Value, "it overflows its room of {} words in the global buffer",
           region_.words);
    }
    words_[linked_++] = token.payload;
    ++out[0].tokens;  // no port: it counts what was stored
  }
};

}  // namespace

void Dma::start(const Region& region) {
  words_ = buffer_.words(region);
  region_ = region;
  line_end_ = context_.chip.buffer.line_words - region.address % context_.chip.buffer.line_words;
  is_started_ = true;
  buffer_.count_register_writes(kDmaRegisters);
}

void Dma::reset() {
  linked_ = banked_ = 0;
  is_started_ = is_finished_ = false;
}

bool Dma::try_access(std::int64_t end) {
  if (!buffer_.try_access(region_.tile, region_.address + banked_, context_.now())) {
    return false;
  }
  context_.counts.buffer.dma_words += end - banked_;
  banked_ = end;
  line_end_ += end == line_end_ ? context_.chip.buffer.line_words : 0;
  return true;
}

std::unique_ptr<Dma> make_dma(Context& context, GlobalBuffer& buffer, const Core& core) {
  if (core.is_root) {
    fail(ErrorKind::Value, "a DMA cannot be a root");
  }
  if (core.mode == Mode::Load) {
    return std::make_unique<Load>(context, buffer);
  }
  return std::make_unique<Store>(context, buffer);
}

}  // namespace fibril::onyx
