// The MEM tile as an array of values, and as a ROM. A word is read in one cycle and sent in the
// next.

#include "onyx/machine/sram.hpp"

namespace fibril::onyx {
namespace {

class Lookup final : public sam::Block {
 public:
  /// Without a `rom`, it loads its words in each launch.
  Lookup(Context& context, const std::vector<Word>* rom)
      : Block(2, 1),
        is_rom_(rom != nullptr),
        words_(context, is_rom_ ? "entries" : "values",
               context.chip.mem.array_words() * (is_rom_ ? 2 : 1)),
        loader_(context, is_rom_ ? std::vector<SramArray*>() : std::vector{&words_}),
        results_(context.chip.mem.reservation_depth) {
    if (rom != nullptr) {
      words_.check_room(static_cast<int>(rom->size()));
      std::ranges::for_each(*rom, [&](Word word) { words_.append(word); });
    }
  }

  Step step() override {
    if (!loader_.is_done()) {
      return loader_.step(in[1]);
    }
    const bool sends = !results_.is_empty() && !out[0].is_full();
    if (sends) {
      out[0].put(results_.pop());
    }
    if (!in[0].is_empty() && !results_.is_full()) {
      const Token token = in[0].pop();
      const bool is_address = token.is_item() && (is_rom_ || !token.is_empty());
      results_.push(is_address ? Token{read(token)} : token);
      return Step::Busy;
    }
    if (sends) {
      return Step::Busy;
    }
    return results_.is_empty() ? Step::Waiting : Step::Stalled;
  }

  void reset() override {
    loader_.reset();
    results_.clear();
  }

 private:
  Shadow read(const Token& token) {
    return is_rom_ ? shadow_entry(words_.read(word_of(token)), token.payload)
                   : words_.read(token.payload);
  }

  bool is_rom_;
  SramArray words_;
  BlockLoader loader_;
  Reservations<Token> results_;
};

}  // namespace

BlockPointer make_value_reader(Context& context) {
  return std::make_unique<Lookup>(context, nullptr);
}

BlockPointer make_rom(Context& context, const std::vector<Word>& words) {
  return std::make_unique<Lookup>(context, &words);
}

}  // namespace fibril::onyx
