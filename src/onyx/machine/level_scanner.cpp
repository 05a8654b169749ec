// The MEM tile as the scanner of a compressed level. It is a pipeline of three stages, with a
// reservation FIFO between each two: one reads segments, one reads coordinates, and one sends them.
// The two readers share the SRAM's port, and coordinates have it first.

#include <utility>

#include "base/fail.hpp"
#include "onyx/machine/sram.hpp"

namespace fibril::onyx {
namespace {

class LevelScanner final : public sam::Block {
 public:
  explicit LevelScanner(Context& context)
      : Block(3, 2),
        segments_(context, "segments", context.chip.mem.array_words()),
        coordinates_(context, "coordinates", context.chip.mem.array_words()),
        loader_(context, {&segments_, &coordinates_}),
        fibers_(context.chip.mem.reservation_depth),
        results_(context.chip.mem.reservation_depth) {}

  // Later stages go first, so that each takes a cycle.
  Step step() override {
    if (!loader_.is_done()) {
      return loader_.step(in[1]);
    }
    take_hints();
    is_port_free_ = true;
    bool has_moved = send();
    has_moved |= read_coordinate();
    has_moved |= read_segment();
    if (has_moved) {
      return Step::Busy;
    }
    return results_.is_empty() ? Step::Waiting : Step::Stalled;
  }

  void reset() override {
    loader_.reset();
    fibers_.clear();
    results_.clear();
    first_.reset();
    open_ = {};
    hint_ = {0, 0};
    stops_ = 0;
  }

 private:
  /// What one token of the input stands for. Only an item has positions.
  struct Fiber {
    Token token = sam::kDone;
    int position = 0;
    int end = 0;
  };

  struct Result {
    Token coordinate;
    Token reference;
  };

  void take_hints() {
    while (!in[kHintInput].is_empty()) {
      const Token token = in[kHintInput].pop();
      if (token.is_item()) {
        hint_.coordinate = token.is_empty() ? kPastEveryCoordinate : token.payload;
      } else {
        hint_ = {hint_.fiber + 1, 0};
      }
    }
  }

  bool send() {
    if (results_.is_empty() || lacks_room()) {
      return false;
    }
    const Result result = results_.pop();
    out[0].put(result.coordinate);
    out[1].put(result.reference);
    return true;
  }

  /// Nothing, if the word is not cached and this cycle's access is taken.
  std::optional<Word> read(SramArray& array, std::int64_t address) {
    if (!array.is_cached(address) && !std::exchange(is_port_free_, false)) {
      return std::nullopt;
    }
    return array.read(address);
  }

  bool read_coordinate() {
    if (results_.is_full() || (open_.position == open_.end && fibers_.is_empty())) {
      return false;
    }
    if (!open_.token.is_item()) {
      open_ = fibers_.pop();
      if (!open_.token.is_item()) {
        close(sam::deepen(open_.token));
        return true;
      }
    }
    if (open_.position < open_.end) {
      scan();
    } else if (!fibers_.is_empty()) {
      close(fibers_.front().token.is_stop() ? sam::raised(fibers_.pop().token) : sam::stop(0));
    }
    return true;
  }

  /// A hint lets it pass over the rest of a line in a cycle, or end the fiber at once.
  void scan() {
    const std::int64_t least = hint_.fiber == stops_ ? hint_.coordinate : 0;
    if (least == kPastEveryCoordinate) {
      open_.position = open_.end;
    }
    for (; open_.position < open_.end; ++open_.position) {
      const std::optional<Word> coordinate = read(coordinates_, open_.position);
      if (!coordinate) {
        return;
      }
      if (*coordinate >= least) {
        results_.push({{*coordinate}, {open_.position++}});
        return;
      }
    }
  }

  void close(const Token& token) {
    results_.push({token, token});
    open_ = {};
    ++stops_;
  }

  bool read_segment() {
    if (in[0].is_empty() || fibers_.is_full()) {
      return false;
    }
    const Token token = in[0].front();
    if (token.kind != Token::Kind::Data) {
      fibers_.push({in[0].pop()});
      return true;
    }
    first_ = first_ ? first_ : read(segments_, token.payload);
    const std::optional<Word> end = first_ ? read(segments_, token.payload + 1) : std::nullopt;
    if (end) {
      if (*end < *first_) {
        fail(ErrorKind::Value, "its fiber {} ends at {}, before its start at {}", token.payload,
             *end, *first_);
      }
      fibers_.push({in[0].pop(), *first_, *end});
      first_.reset();
    }
    return true;
  }

  static constexpr std::int64_t kPastEveryCoordinate = std::numeric_limits<std::int64_t>::max();

  SramArray segments_;
  SramArray coordinates_;
  BlockLoader loader_;
  Reservations<Fiber> fibers_;
  Reservations<Result> results_;
  bool is_port_free_ = true;
  std::optional<Word> first_;  // of the fiber whose end is still to be read
  Fiber open_;
  sam::SkipHint hint_{0, 0};
  std::int64_t stops_ = 0;
};

}  // namespace

BlockPointer make_level_scanner(Context& context) {
  return std::make_unique<LevelScanner>(context);
}

}  // namespace fibril::onyx
