// The unioner.

#include "sam/joiner.hpp"
#include "sam/primitives.hpp"

namespace fibril::sam {
namespace {

class Unioner final : public Joiner {
 public:
  using Joiner::Joiner;

  Activity step() override {
    if (lacks_input()) {
      return Activity::Waiting;
    }
    if (lacks_room()) {
      return Activity::Stalled;
    }
    const Side& first =
        *std::ranges::min_element(sides, {}, [&](const Side& side) { return head(side); });
    const std::int64_t least = head(first);
    out[0].put(in[first.input].front());
    for (const Side& side : sides) {
      if (head(side) == least) {
        advance(side, true);
        continue;
      }
      for (int reference = 0; reference < side.references; ++reference) {
        out[side.output + reference].put(kEmpty);
      }
    }
    return Activity::Busy;
  }
};

}  // namespace

BlockPointer make_unioner(const std::vector<int>& sides) {
  return std::make_unique<Unioner>(sides);
}

}  // namespace fibril::sam
