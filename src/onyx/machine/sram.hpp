// The memory of a MEM tile, and what the cores that read it share.

#pragma once

#include <bit>

#include "onyx/machine/cores.hpp"

namespace fibril::onyx {

/// One array of a MEM, with the cache of the line that was read last.
class SramArray {
 public:
  /// `contents` is a plural, for errors.
  SramArray(Context& context, std::string_view contents, int capacity);

  [[nodiscard]] int size() const { return size_; }

  void clear() { size_ = line_first_ = line_end_ = 0; }

  /// Words gather until they fill a line, which is one write.
  void append(Shadow word) {
    check_room(size_ + 1);
    counts_.sram_writes += size_ % line_words_ == 0 ? 1 : 0;
    words_[size_++] = word;
  }

  void check_room(int words) const {
    if (words > std::ssize(words_)) [[unlikely]] {
      report_overflow(words);
    }
  }

  [[nodiscard]] bool is_cached(std::int64_t address) const {
    return address >= line_first_ && address < line_end_;
  }

  /// Takes the port, unless the word is cached.
  Shadow read(std::int64_t address) {
    if (!is_cached(address)) {
      fetch(address);
    }
    return words_[address];
  }

 private:
  void fetch(std::int64_t address);
  [[noreturn]] void report_overflow(int words) const;

  Activity& counts_;
  std::string_view contents_;
  int line_words_;
  std::vector<Shadow> words_;
  int size_ = 0;
  int line_first_ = 0;
  int line_end_ = 0;
};

/// Fills arrays from a link, with a block for each.
class BlockLoader {
 public:
  BlockLoader(Context& context, std::vector<SramArray*> arrays)
      : context_(context), arrays_(std::move(arrays)) {}

  [[nodiscard]] bool is_done() const { return next_ == arrays_.size(); }
  Step step(sam::Queue& link);
  void reset();

 private:
  Context& context_;
  std::vector<SramArray*> arrays_;
  std::size_t next_ = 0;
  int owed_ = 0;  // words of the present block; its count comes when there are none
};

/// A FIFO in which a read takes its slot when it starts, so that the SRAM never has to wait.
template <class Item>
class Reservations {
 public:
  explicit Reservations(std::size_t depth)
      : items_(std::bit_ceil(depth)), mask_(items_.size() - 1), depth_(depth) {}

  [[nodiscard]] bool is_empty() const { return head_ == tail_; }
  [[nodiscard]] bool is_full() const { return tail_ - head_ == depth_; }
  [[nodiscard]] const Item& front() const { return items_[head_ & mask_]; }

  void push(const Item& item) { items_[tail_++ & mask_] = item; }
  Item pop() { return items_[head_++ & mask_]; }
  void clear() { head_ = tail_; }

 private:
  std::vector<Item> items_;
  std::size_t mask_;
  std::size_t depth_;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
};

}  // namespace fibril::onyx
