// The level scanner.

#include "sam/primitives.hpp"

namespace fibril::sam {
namespace {

class Scanner final : public Block {
 public:
  Scanner(const LevelBuffer& level, bool counts, const SkipHint* hint)
      : Block(1, 2), level_(level), counts_(counts), hint_(hint) {}

  Activity step() override {
    if (position_ == end_ && in[0].is_empty()) {
      return Activity::Waiting;
    }
    if (lacks_room()) {
      return Activity::Stalled;
    }
    if (!is_open_ && !open()) {
      return Activity::Busy;
    }
    if (hint_ != nullptr && hint_->fiber == stops_) {
      position_ = std::max(position_, level_.seek(first_, end_, hint_->coordinate));
    }
    if (position_ < end_) {
      out[0].put({level_.coordinate(first_, position_)});
      out[1].put({position_++});
    } else if (!in[0].is_empty()) {
      close(take_stop(in[0]));
    }
    return Activity::Busy;
  }

  void reset() override {
    is_open_ = false;
    position_ = end_ = stops_ = 0;
  }

 private:
  /// False if the next token starts no fiber.
  bool open() {
    const Token token = in[0].pop();
    if (!token.is_item()) {
      close(deepen(token));
      return false;
    }
    const std::int64_t fiber = counts_ ? 0 : token.payload;
    const bool exists = counts_ || !token.is_empty();
    position_ = first_ = exists ? level_.begin(fiber) : 0;
    end_ = exists ? level_.end(fiber) : 0;
    return is_open_ = true;
  }

  void close(const Token& token) {
    put_everywhere(token);
    ++stops_;
    is_open_ = false;
  }

  const LevelBuffer& level_;
  bool counts_;
  const SkipHint* hint_;
  bool is_open_ = false;
  std::int64_t first_ = 0;
  std::int64_t position_ = 0;
  std::int64_t end_ = 0;
  std::int64_t stops_ = 0;
};

}  // namespace

BlockPointer make_scanner(const LevelBuffer& level, bool counts, const SkipHint* hint) {
  return std::make_unique<Scanner>(level, counts, hint);
}

}  // namespace fibril::sam
