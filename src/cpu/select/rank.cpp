#include "cpu/select/rank.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/arithmetic.hpp"
#include "base/cpu.hpp"
#include "base/interrupt.hpp"
#include "base/thread_pool.hpp"
#include "tensor/sort.hpp"

namespace fibril::cpu {
namespace {

constexpr std::int64_t kEntriesPerTask = 1 << 15;
/// The best of a long row is looked for again in one block of this length.
constexpr std::int64_t kRankBlock = 512;
constexpr std::int64_t kRankLanes = 16;

/// Values as integers of their width, of which the least is the best. Those are compared in
/// vectors.
template <class T>
struct Keys {
  using Key = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  static constexpr Key kBest = std::numeric_limits<Key>::min();
  static constexpr Key kWorst = std::numeric_limits<Key>::max();

  Key flip;  ///< all ones if the greatest value is the best

  Key operator()(T value) const {
    const auto bits = std::bit_cast<Key>(value);
    if constexpr (std::is_floating_point_v<T>) {
      // With masks, since a choice would become a branch.
      constexpr int kSignBit = 8 * sizeof(Key) - 1;
      const Key size = bits & kWorst;
      const Key sign = bits >> kSignBit;
      const Key is_nan =
          (std::bit_cast<Key>(std::numeric_limits<T>::infinity()) - size) >> kSignBit;
      return ((((size ^ sign) - sign) ^ flip) & ~is_nan) | (kBest & is_nan);
    } else {
      return bits ^ flip ^ (std::is_signed_v<T> ? 0 : kBest);
    }
  }
};

template <class T, class Key = Keys<T>::Key>
[[gnu::always_inline]] inline Key least_key(const T* values, std::int64_t count, Keys<T> key_of) {
  Key least = Keys<T>::kWorst;
  for (std::int64_t at = 0; at < count; ++at) {
    least = std::min(least, key_of(values[at]));
  }
  return least;
}

template <class T, class Key = Keys<T>::Key>
FIBRIL_MULTIVERSION std::int64_t find_best(const T* values, std::int64_t count, Keys<T> key_of) {
  Key best = Keys<T>::kWorst;
  std::int64_t start = 0;
  for (std::int64_t block = 0; block < count; block += kRankBlock) {
    const Key own = least_key(values + block, std::min(kRankBlock, count - block), key_of);
    start = own < best ? block : start;
    best = std::min(best, own);
  }
  const auto length = static_cast<Key>(std::min(kRankBlock, count - start));
  Key first = length;
  for (Key at = 0; at < length; ++at) {
    first =
        std::min<Key>(first, at + (length & -static_cast<Key>(key_of(values[start + at]) != best)));
  }
  return start + first;
}

/// The best of each of up to `kRankBlock` neighbouring rows, whose entries are `stride` apart.
template <class T, class Key = Keys<T>::Key>
FIBRIL_MULTIVERSION void find_best_of_each(const T* values, std::int64_t rows, Key count,
                                           std::int64_t stride, Keys<T> key_of,
                                           std::int64_t* found) {
  std::array<Key, kRankBlock> best;
  std::array<Key, kRankBlock> where;
  std::fill_n(best.begin(), rows, Keys<T>::kWorst);
  std::fill_n(where.begin(), rows, 0);
  for (Key at = 0; at < count; ++at, values += stride) {
    for (std::int64_t row = 0; row < rows; ++row) {
      const Key own = key_of(values[row]);
      where[row] = own < best[row] ? at : where[row];
      best[row] = std::min(best[row], own);
    }
  }
  std::copy_n(where.begin(), rows, found);
}

/// The least key in each of `groups` interleaved groups.
template <class T, class Key = Keys<T>::Key>
FIBRIL_MULTIVERSION void least_of_groups(const T* values, std::int64_t count, std::int64_t groups,
                                         Keys<T> key_of, Key* __restrict least) {
  std::fill_n(least, groups, Keys<T>::kWorst);
  for (std::int64_t first = 0; first < count; first += groups) {
    const std::int64_t length = std::min(groups, count - first);
    for (std::int64_t at = 0; at < length; ++at) {
      least[at] = std::min(least[at], key_of(values[first + at]));
    }
  }
}

/// Ranks one row after another, with scratch memory of its own.
template <class T>
class Ranker {
 public:
  using Key = Keys<T>::Key;

  Ranker(Op op, const Kept& kept) : key_of_{op == Op::Max ? Key{-1} : Key{0}}, kept_(kept) {}

  void dense_row(std::int64_t row, const T* values, std::int64_t count, std::int64_t stride) {
    if (stride != 1) {
      copy_.resize(count);
      for (std::int64_t at = 0; at < count; ++at) {
        copy_[at] = values[at * stride];
      }
      values = copy_.data();
    }
    if (kept_.leaders == nullptr) {
      choose(values, count);
    } else {
      challenge(reinterpret_cast<Entry*>(kept_.leaders) + row * kept_.count, values, count);
    }
    if (kept_.is_last) {
      write(row);
    }
  }

  void dense_rows(std::int64_t first, std::int64_t rows, const T* values, std::int64_t count,
                  std::int64_t stride) const {
    find_best_of_each(values, rows, static_cast<Key>(count), stride, key_of_,
                      reinterpret_cast<std::int64_t*>(kept_.coordinates) + first);
  }

  /// The first unstored entries compete too, unless enough stored ones beat them.
  void sparse_row(std::int64_t row, const Level& level, const T* values, T fill) {
    const std::int64_t begin = level.bounds[row];
    const std::int64_t end = level.bounds[row + 1];
    choose(values + begin, end - begin);
    for (Entry& entry : chosen_) {
      entry.first = level.coordinates[begin + entry.first];
    }
    if (std::ssize(chosen_) < kept_.count ||
        (!chosen_.empty() && key_of_(fill) <= key_of_(chosen_.back().second))) {
      const std::int64_t most = std::ssize(chosen_) + kept_.count;
      for (std::int64_t at = 0, next = begin; at < level.extent && std::ssize(chosen_) < most;
           ++at) {
        if (next < end && level.coordinates[next] == at) {
          ++next;
        } else {
          chosen_.emplace_back(at, fill);
        }
      }
      std::ranges::sort(chosen_, {}, [&](const Entry& entry) {
        return std::pair(key_of_(entry.second), entry.first);
      });
      chosen_.resize(kept_.count);
    }
    write(row);
  }

 private:
  using Entry = std::pair<std::int64_t, T>;

  /// Leaves the best entries in `chosen_`, in order.
  void choose(const T* values, std::int64_t count) {
    chosen_.clear();
    const std::int64_t wanted = std::min(kept_.count, count);
    if (wanted == 1) {
      const std::int64_t best = find_best(values, count, key_of_);
      chosen_.emplace_back(best, values[best]);
    } else if (wanted > 1) {
      find_candidates(values, count, find_threshold(values, count, wanted), wanted);
      for (const std::int64_t at : sorter_.least(keys_, wanted)) {
        chosen_.emplace_back(places_[at], values[places_[at]]);
      }
    }
  }

  /// Brings a window's best entries among the `leaders`, which end in `chosen_` after the last.
  void challenge(Entry* leaders, const T* values, std::int64_t count) {
    static_assert(sizeof(Entry) == kLeaderBytes);
    std::int64_t held = std::min(kept_.seen, kept_.count);
    if (held < kept_.count) {
      choose(values, count);
    } else {
      find_candidates(values, count, key_of_(leaders[held - 1].second), 0);
      chosen_.clear();
      for (const std::int64_t at : places_) {
        chosen_.emplace_back(at, values[at]);
      }
    }
    for (const auto& [at, value] : chosen_) {
      std::int64_t place = held;
      held = std::min(held + 1, kept_.count);
      for (; place > 0 && key_of_(value) < key_of_(leaders[place - 1].second); --place) {
        leaders[std::min(place, held - 1)] = leaders[place - 1];
      }
      if (place < held) {
        leaders[place] = {kept_.seen + at, value};
      }
    }
    chosen_.assign(leaders, leaders + (kept_.is_last ? held : 0));
  }

  /// A key that `wanted` values reach, and few more: the best of that many groups do.
  Key find_threshold(const T* values, std::int64_t count, std::int64_t wanted) {
    const std::int64_t groups = round_up(2 * wanted, kRankLanes);
    if (count < 2 * groups) {
      return Keys<T>::kWorst;
    }
    keys_.resize(groups);
    least_of_groups(values, count, groups, key_of_, keys_.data());
    return keys_[sorter_.least(keys_, wanted).back()];
  }

  FIBRIL_MULTIVERSION void find_candidates(const T* values, std::int64_t count, Key threshold,
                                           std::int64_t ties) {
    keys_.clear();
    places_.clear();
    const Keys<T> key_of = key_of_;
    constexpr std::int64_t kBits = 32;
    constexpr std::int64_t kGlance = 2 * kBits;
    for (std::int64_t first = 0; first < count; first += kBits) {
      for (; first % kGlance == 0 && first + kGlance <= count; first += kGlance) {
        Key reaches = 0;
        for (std::int64_t at = 0; at < kGlance; ++at) {
          reaches |= static_cast<Key>(key_of(values[first + at]) <= threshold);
        }
        if (reaches != 0) {
          break;
        }
      }
      const auto reach = [&](std::int64_t length) {
        std::uint32_t bits = 0;
        for (std::uint32_t at = 0; at < length; ++at) {
          bits |= static_cast<std::uint32_t>(key_of(values[first + at]) <= threshold) << at;
        }
        return bits;
      };
      for (std::uint32_t bits = first + kBits <= count ? reach(kBits) : reach(count - first);
           bits != 0; bits &= bits - 1) {
        const std::int64_t at = first + std::countr_zero(bits);
        if (const Key key = key_of(values[at]); key < threshold || ties-- > 0) {
          keys_.push_back(key);
          places_.push_back(at);
        }
      }
    }
  }

  void write(std::int64_t row) {
    if (kept_.values != nullptr) {
      std::ranges::sort(chosen_, {}, &Entry::first);
    }
    for (std::int64_t slot = row * kept_.count; const auto& [coordinate, value] : chosen_) {
      if (kept_.coordinate_type == DType::Int64) {
        reinterpret_cast<std::int64_t*>(kept_.coordinates)[slot] = coordinate;
      } else {
        reinterpret_cast<std::int32_t*>(kept_.coordinates)[slot] =
            static_cast<std::int32_t>(coordinate);
      }
      if (kept_.values != nullptr) {
        reinterpret_cast<T*>(kept_.values)[slot] = value;
      }
      ++slot;
    }
  }

  Keys<T> key_of_;
  const Kept& kept_;
  KeySorter<Key> sorter_;
  std::vector<T> copy_;
  std::vector<Key> keys_;
  std::vector<std::int64_t> places_;
  std::vector<Entry> chosen_;
};

template <class T>
void rank_dense(const plan::Selection& selection, const Tensor& source, Ranker<T>& ranker,
                std::int64_t row, std::int64_t end) {
  const std::vector<int>& modes = selection.modes;
  const Shape& shape = source.shape();
  const Shape& strides = source.pattern()->strides;
  const std::int64_t count = shape[modes.back()];
  const std::int64_t stride = strides[modes.back()];
  const int inner = modes.size() > 1 ? modes.end()[-2] : -1;
  const bool side_by_side = selection.kind == plan::Selection::Kind::Best && inner >= 0 &&
                            stride != 1 && strides[inner] == 1 && count <= kMaxInt32;
  while (row < end) {
    const T* values = reinterpret_cast<const T*>(source.values().data());
    std::int64_t rest = row;
    for (auto mode = modes.rbegin() + 1; mode != modes.rend(); rest /= shape[*mode++]) {
      values += rest % shape[*mode] * strides[*mode];
    }
    const std::int64_t rows =
        inner < 0 ? 1 : std::min({end - row, shape[inner] - row % shape[inner], kRankBlock});
    for (std::int64_t at = 0; at < rows && !side_by_side; ++at) {
      ranker.dense_row(row + at, values + (inner < 0 ? 0 : at * strides[inner]), count, stride);
    }
    if (side_by_side) {
      ranker.dense_rows(row, rows, values, count, stride);
    }
    row += rows;
    check_interrupt();
  }
}

template <class T>
void rank_typed(const plan::Selection& selection, const Tensor& source, const Kept& kept) {
  std::int64_t rows = 1;
  for (const int mode : std::span(selection.modes).first(selection.modes.size() - 1)) {
    rows *= source.shape()[mode];
  }
  const std::int64_t length = source.nnz() / std::max<std::int64_t>(rows, 1) + 1;
  parallel_ranges(rows, ceil_divide(kEntriesPerTask, length),
                  [&](std::int64_t begin, std::int64_t end) {
                    Ranker<T> ranker(selection.op, kept);
                    if (source.is_dense()) {
                      rank_dense(selection, source, ranker, begin, end);
                      return;
                    }
                    T fill;
                    source.fill().store(&fill);
                    for (std::int64_t row = begin; row < end; ++row) {
                      ranker.sparse_row(row, source.pattern()->levels.back(),
                                        source.values().as<T>().data(), fill);
                    }
                  });
}

}  // namespace

void rank_rows(const plan::Selection& selection, const Tensor& source, const Kept& kept) {
  switch (source.dtype()) {
    case DType::Float32: return rank_typed<float>(selection, source, kept);
    case DType::Float64: return rank_typed<double>(selection, source, kept);
    case DType::Int32: return rank_typed<std::int32_t>(selection, source, kept);
    case DType::Int64: return rank_typed<std::int64_t>(selection, source, kept);
    default: return rank_typed<std::uint64_t>(selection, source, kept);
  }
}

}  // namespace fibril::cpu
