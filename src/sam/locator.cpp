// The locator.

#include "sam/primitives.hpp"

namespace fibril::sam {
namespace {

class Locator final : public Block {
 public:
  Locator(const LevelBuffer& level, int carried) : Block(carried + 2, carried + 2), level_(level) {}

  Activity step() override {
    if (lacks_input()) {
      return Activity::Waiting;
    }
    if (lacks_room()) {
      return Activity::Stalled;
    }
    const Token& coordinate = in[0].front();
    const std::optional<Token> found =
        coordinate.is_item() ? find(in.back().front(), coordinate.payload) : coordinate;
    for (std::size_t stream = 0; found && stream < in.size(); ++stream) {
      out[stream].put(stream + 1 < in.size() ? in[stream].front() : *found);
    }
    pop_everywhere();
    return Activity::Busy;
  }

 private:
  [[nodiscard]] std::optional<Token> find(const Token& fiber, std::int64_t coordinate) const {
    if (fiber.is_empty()) {
      return std::nullopt;
    }
    const std::int64_t first = level_.begin(fiber.payload);
    const std::int64_t end = level_.end(fiber.payload);
    const std::int64_t position = level_.seek(first, end, coordinate);
    return position < end && level_.coordinate(first, position) == coordinate
               ? std::optional(Token{position})
               : std::nullopt;
  }

  const LevelBuffer& level_;
};

}  // namespace

BlockPointer make_locator(const LevelBuffer& level, int carried) {
  return std::make_unique<Locator>(level, carried);
}

}  // namespace fibril::sam
