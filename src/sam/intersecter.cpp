// The intersecter. It drains a longer fiber one token a cycle, unless it may tell its scanner to
// skip.

#include "sam/joiner.hpp"
#include "sam/primitives.hpp"

namespace fibril::sam {
namespace {

class Intersecter final : public Joiner {
 public:
  Intersecter(const std::vector<int>& references, std::vector<SkipHint*> hints)
      : Joiner(references), hints_(std::move(hints)) {}

  Activity step() override {
    if (lacks_input()) {
      return Activity::Waiting;
    }
    std::int64_t least = kEnd;
    std::int64_t most = 0;
    for (const Side& side : sides) {
      least = std::min(least, head(side));
      most = std::max(most, head(side));
    }
    if (least < most) {
      catch_up(most);
      return Activity::Busy;
    }
    if (lacks_room()) {
      return Activity::Stalled;
    }
    stops_ += least == kEnd ? 1 : 0;
    out[0].put(in[0].front());
    for (const Side& side : sides) {
      advance(side, true);
    }
    return Activity::Busy;
  }

 private:
  void catch_up(std::int64_t leader) {
    if (sides.size() == 2) {  // spares a branch that no predictor can learn
      drop_head(head(sides[0]) == leader ? 1 : 0, leader);
      return;
    }
    for (std::size_t number = 0; number < sides.size(); ++number) {
      if (head(sides[number]) < leader) {
        drop_head(number, leader);
      }
    }
  }

  void drop_head(std::size_t number, std::int64_t leader) {
    advance(sides[number], false);
    if (!hints_.empty() && hints_[number] != nullptr) {
      *hints_[number] = {stops_, leader};
    }
  }

  std::vector<SkipHint*> hints_;
  std::int64_t stops_ = 0;
};

}  // namespace

BlockPointer make_intersecter(const std::vector<int>& sides, std::vector<SkipHint*> hints) {
  return std::make_unique<Intersecter>(sides, std::move(hints));
}

}  // namespace fibril::sam
