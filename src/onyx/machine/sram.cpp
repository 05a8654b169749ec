#include "onyx/machine/sram.hpp"

#include "base/fail.hpp"

namespace fibril::onyx {

SramArray::SramArray(Context& context, std::string_view contents, int capacity)
    : counts_(context.counts),
      contents_(contents),
      line_words_(context.chip.mem.line_words),
      words_(capacity) {}

void SramArray::fetch(std::int64_t address) {
  if (address < 0 || address >= size_) {
    fail(ErrorKind::Value, "it reads word {} of its {}, which have only {}", address, contents_,
         size_);
  }
  ++counts_.sram_reads;
  line_first_ = static_cast<int>(address) / line_words_ * line_words_;
  line_end_ = std::min(line_first_ + line_words_, size_);
}

void SramArray::report_overflow(int words) const {
  fail(ErrorKind::Value, "its {} overflow: they need {} words, and its capacity is {}", contents_,
       words, words_.size());
}

Step BlockLoader::step(sam::Queue& link) {
  if (link.is_empty()) {
    return Step::Waiting;
  }
  const Token token = link.pop();
  if (token.kind != Token::Kind::Data) {
    fail(ErrorKind::Value, "its link ended before its blocks did");
  }
  if (owed_ == 0) {
    owed_ = word_of(token);
    arrays_[next_]->check_room(owed_);
  } else {
    arrays_[next_]->append(token.payload);
    --owed_;
  }
  if (owed_ == 0) {
    ++next_;
    context_.loaded_at = context_.now() + 1;
  }
  return Step::Busy;
}

void BlockLoader::reset() {
  std::ranges::for_each(arrays_, &SramArray::clear);
  next_ = 0;
  owed_ = 0;
}

}  // namespace fibril::onyx
