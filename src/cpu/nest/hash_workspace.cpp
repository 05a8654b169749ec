#include "cpu/nest/hash_workspace.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace fibril::cpu {
namespace {

constexpr std::int64_t kFirstCapacity = 256;
constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

/// A record's leading coordinate, which decides most comparisons, and its number.
using Ranked = std::pair<std::int64_t, std::int64_t>;

}  // namespace

HashWorkspace::HashWorkspace(int levels, const Scalar& identity) : levels_(levels) {
  port_.owner = this;
  identity.store(identity_.data());
  grow();
}

std::int64_t* HashWorkspace::record(const Buffer& records, std::int64_t number) const {
  return records.as<std::int64_t>().data() + number * (kKey + levels_);
}

std::int64_t HashWorkspace::find_slot(const std::int64_t* key) const {
  std::uint64_t hash = 0;
  for (int level = 0; level < levels_; ++level) {
    hash = (std::rotl(hash, 23) ^ static_cast<std::uint64_t>(key[level])) * kGoldenRatio;
  }
  const std::span<const std::int64_t> slots = slots_.as<const std::int64_t>();
  for (std::size_t slot = hash >> (64 - std::countr_zero(slots.size()));;
       slot = (slot + 1) & (slots.size() - 1)) {
    if (slots[slot] == 0 ||
        std::mismatch(key, key + levels_, record(records_, slots[slot] - 1) + kKey).first ==
            key + levels_) {
      return static_cast<std::int64_t>(slot);
    }
  }
}

/// Until a drain, a record's first word is its slot.
void HashWorkspace::grow() {
  const std::int64_t capacity = std::max(kFirstCapacity, 2 * capacity_);
  const std::size_t record_bytes = (kKey + levels_) * sizeof(std::int64_t);
  const Buffer records = Buffer::allocate(capacity, record_bytes);
  const Buffer slots = Buffer::zeroed(2 * capacity, sizeof(std::int64_t));
  sorted_ = Buffer::allocate(capacity, record_bytes);
  order_ = Buffer::allocate(capacity, sizeof(Ranked));
  std::copy_n(records_.data(), count_ * record_bytes, records.data());
  records_ = records;
  slots_ = slots;
  capacity_ = capacity;
  for (std::int64_t number = 0; number < count_; ++number) {
    std::int64_t* own = record(records_, number);
    own[kFirstNew] = find_slot(own + kKey);
    slots_.as<std::int64_t>()[own[kFirstNew]] = number + 1;
  }
}

void* HashWorkspace::touch(Port* port) noexcept {
  HashWorkspace& self = *port->owner;
  if (self.count_ == self.capacity_ && !self.failure_) {
    try {
      self.grow();
    } catch (...) {
      self.failure_ = std::current_exception();
    }
  }
  if (self.failure_) {
    return self.discarded_.data();
  }
  const std::int64_t slot = self.find_slot(port->words.data());
  std::int64_t& number = self.slots_.as<std::int64_t>()[slot];
  if (number == 0) {
    std::int64_t* fresh = self.record(self.records_, self.count_);
    fresh[kFirstNew] = slot;
    std::ranges::copy(self.identity_, fresh + kValue);
    std::copy_n(port->words.data(), self.levels_, fresh + kKey);
    number = ++self.count_;
  }
  return self.record(self.records_, number - 1) + kValue;
}

void HashWorkspace::sort() {
  const std::span<Ranked> order = order_.as<Ranked>().first(count_);
  for (std::int64_t number = 0; number < count_; ++number) {
    const std::int64_t* own = record(records_, number);
    order[number] = {own[kKey], number};
    slots_.as<std::int64_t>()[own[kFirstNew]] = 0;
  }
  std::ranges::sort(order, [&](const Ranked& a, const Ranked& b) {
    if (a.first != b.first) {
      return a.first < b.first;
    }
    const std::int64_t* first = record(records_, a.second) + kKey;
    const std::int64_t* second = record(records_, b.second) + kKey;
    return std::lexicographical_compare(first, first + levels_, second, second + levels_);
  });
  for (std::int64_t rank = 0; rank < count_; ++rank) {
    std::int64_t* own = record(sorted_, rank);
    std::copy_n(record(records_, order[rank].second), kKey + levels_, own);
    const std::int64_t* key = own + kKey;
    own[kFirstNew] =
        rank == 0 ? 0
                  : std::mismatch(key, key + levels_, record(sorted_, rank - 1) + kKey).first - key;
  }
}

const std::int64_t* HashWorkspace::drain(Port* port) noexcept {
  HashWorkspace& self = *port->owner;
  self.count_ = self.failure_ ? 0 : self.count_;
  self.sort();
  port->words[0] = std::exchange(self.count_, 0);
  return self.record(self.sorted_, 0);
}

void HashWorkspace::check() const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

}  // namespace fibril::cpu
