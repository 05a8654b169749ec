// The scalar reducer. A fiber without values sums to an empty value, and a missing fiber to
// nothing.

#include <utility>

#include "sam/primitives.hpp"

namespace fibril::sam {
namespace {

class Reducer final : public Block {
 public:
  explicit Reducer(Adder adder) : Block(1, 1), adder_(std::move(adder)) {}

  Activity step() override {
    if (!owed_ && in[0].is_empty()) {
      return Activity::Waiting;
    }
    if (!owed_ && in[0].front().is_item()) {
      add(in[0].pop());
      return Activity::Busy;
    }
    if (out[0].is_full()) {
      return Activity::Stalled;
    }
    out[0].put(owed_ ? *std::exchange(owed_, std::nullopt) : close(in[0].pop()));
    return Activity::Busy;
  }

  void reset() override {
    sum_ = kEmpty;
    owed_.reset();
  }

 private:
  void add(const Token& token) {
    if (!token.is_empty()) {
      sum_ = {adder_(sum_.payload, token.payload)};
    }
  }

  Token close(const Token& token) {
    if (token.is_done() || token.hollow > 0) {
      return token.is_done() ? kDone : stop(token.level - 1, token.hollow - 1);
    }
    if (token.level > 0) {
      owed_ = stop(token.level - 1);
    }
    return std::exchange(sum_, kEmpty);
  }

  Adder adder_;
  Token sum_ = kEmpty;
  std::optional<Token> owed_;
};

}  // namespace

Adder adder_of(DType sums, DType terms) {
  return [sums, terms](std::int64_t sum, std::int64_t term) {
    return value_token(combine(Op::Add, value_of({sum}, sums), value_of({term}, terms))).payload;
  };
}

BlockPointer make_scalar_reducer(Adder adder) {
  return std::make_unique<Reducer>(std::move(adder));
}

}  // namespace fibril::sam
