// The MEM tile as the writer of a level or of values. A token fills one line at most, so writes
// never wait for the port. Sending reads each line while the word before it leaves.

#include "onyx/machine/sram.hpp"

namespace fibril::onyx {
namespace {

class Writer final : public sam::Block {
 public:
  Writer(Context& context, bool is_level)
      : Block(1, 2),
        context_(context),
        is_level_(is_level),
        segments_(context, "segments", context.chip.mem.array_words()),
        items_(context, is_level ? "coordinates" : "values", context.chip.mem.array_words()) {}

  Step step() override {
    if (phase_ == Phase::Writing) {
      return write();
    }
    if (phase_ == Phase::Finished) {
      return Step::Waiting;
    }
    if (out[0].is_full()) {
      return Step::Stalled;
    }
    out[0].put(next_to_send());
    return Step::Busy;
  }

  void reset() override {
    segments_.clear();
    items_.clear();
    if (is_level_) {
      segments_.append(0);
    }
    phase_ = Phase::Writing;
    sent_ = 0;
  }

 private:
  enum class Phase : std::uint8_t { Writing, Segments, Items, Ending, Finished };

  Step write() {
    if (in[0].is_empty()) {
      return Step::Waiting;
    }
    const Token token = in[0].pop();
    if (token.is_item()) {
      items_.append(token.payload);
    } else if (token.is_done()) {
      phase_ = is_level_ ? Phase::Segments : Phase::Items;
      context_.written_at = context_.now() + 1;
    } else if (is_level_ && token.hollow == 0) {
      segments_.append(static_cast<Word>(items_.size()));
    }
    ++out[1].tokens;  // no port: it counts what was written
    return Step::Busy;
  }

  Token next_to_send() {
    if (phase_ == Phase::Ending) {
      phase_ = Phase::Finished;
      return sam::kDone;
    }
    SramArray& array = phase_ == Phase::Segments ? segments_ : items_;
    const Token token{sent_ == 0 ? array.size() : array.read(sent_ - 1)};
    if (++sent_ > array.size()) {
      phase_ = phase_ == Phase::Segments ? Phase::Items : Phase::Ending;
      sent_ = 0;
    }
    return token;
  }

  Context& context_;
  bool is_level_;
  SramArray segments_;
  SramArray items_;
  Phase phase_ = Phase::Writing;
  int sent_ = 0;  // words of the present block, with its count
};

}  // namespace

BlockPointer make_writer(Context& context, bool is_level) {
  return std::make_unique<Writer>(context, is_level);
}

}  // namespace fibril::onyx
