#include "tensor/copies.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/allocation.hpp"
#include "base/fork_guard.hpp"
#include "base/system.hpp"
#include "fibril/error.hpp"

namespace fibril {
namespace {

/// For each allocation. The views of one tensor, such as its transpose, share them.
constexpr std::size_t kMostKept = 12;

/// A share of what the process may keep.
class Allowance {
 public:
  Allowance() = default;
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance() { taken -= bytes_; }

  bool resize(std::int64_t bytes) {
    constexpr std::int64_t kShareOfMemory = 8;
    const std::int64_t total = taken += bytes - std::exchange(bytes_, bytes);
    return bytes == 0 || total <= memory_limit() / kShareOfMemory;
  }

 private:
  static inline std::atomic<std::int64_t> taken{0};
  std::int64_t bytes_ = 0;
};

struct Kept {
  std::string name;
  // The tensor that it is of, but for the ownership of the values.
  std::shared_ptr<const Pattern> pattern;
  const std::byte* values;
  Scalar fill;

  int asks = 0;
  bool is_made = false;
  std::shared_ptr<const void> value;
  std::unique_ptr<Allowance> allowance;

  [[nodiscard]] bool is_of(const Tensor& tensor) const {
    const auto same_arrays = [](const Level& a, const Level& b) {
      return a.bounds.buffer.data() == b.bounds.buffer.data() &&
             a.coordinates.buffer.data() == b.coordinates.buffer.data();
    };
    const Pattern& other = *tensor.pattern();
    return values == tensor.values().data() && fill.identical(tensor.fill()) &&
           (pattern.get() == &other ||
            (pattern->shape == other.shape && pattern->format == other.format &&
             pattern->strides == other.strides &&
             std::ranges::equal(pattern->levels, other.levels, same_arrays)));
  }
};

class Copies final : public Allocation::Derived {
 public:
  static Copies& of(Allocation& allocation) {
    Allocation::Derived* known = allocation.derived;
    if (known == nullptr) {
      auto fresh = std::make_unique<Copies>();
      if (allocation.derived.compare_exchange_strong(known, fresh.get())) {
        known = fresh.release();
      }
    }
    return static_cast<Copies&>(*known);
  }

  void clear() override {
    std::vector<std::shared_ptr<Kept>> dropped;  // freed outside the lock
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    dropped.swap(kept_);
  }

  /// Nothing is made under the lock. What a write overtakes goes into an entry that nobody finds.
  std::shared_ptr<const void> get(const Tensor& tensor, const Derivation& derivation,
                                  FunctionRef<std::shared_ptr<const void>()> make) {
    std::shared_ptr<Kept> entry;
    {
      const ForkGuard guard;
      const std::lock_guard lock(mutex_);
      const std::shared_ptr<Kept>& found = find(tensor, derivation.name);
      if (found->is_made || ++found->asks < derivation.patience) {
        return found->value;
      }
      entry = found;
      entry->asks = 0;  // other threads go on without it, and so does this one if there is no room
    }
    auto allowance = std::make_unique<Allowance>();
    if (!allowance->resize(derivation.bytes)) {
      return nullptr;
    }
    std::shared_ptr<const void> value;
    try {
      value = make();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Memory) {
        throw;
      }
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    if (!std::exchange(entry->is_made, true)) {
      entry->allowance = value ? std::move(allowance) : nullptr;
      entry->value = std::move(value);
    }
    return entry->value;
  }

 private:
  const std::shared_ptr<Kept>& find(const Tensor& tensor, std::string_view name) {
    for (const std::shared_ptr<Kept>& own : kept_) {
      if (own->name == name && own->is_of(tensor)) {
        return own;
      }
    }
    if (kept_.size() == kMostKept) {
      kept_.erase(
          std::ranges::min_element(kept_, {}, [](const auto& own) { return own->is_made; }));
    }
    return kept_.emplace_back(std::make_shared<Kept>(std::string(name), tensor.pattern(),
                                                     tensor.values().data(), tensor.fill()));
  }

  std::mutex mutex_;
  std::vector<std::shared_ptr<Kept>> kept_;  // oldest first
};

}  // namespace

bool keeps_copies(const Tensor& tensor) {
  const Allocation* allocation = Allocation::of(tensor.values());
  return allocation != nullptr && allocation->writes == Allocation::Writes::Announced &&
         !tensor.pattern()->borrowed;
}

std::int64_t stored_bytes(const Tensor& tensor) {
  std::size_t bytes = tensor.nnz() * size_of(tensor.dtype());
  for (const Level& level : tensor.pattern()->levels) {
    bytes += level.bounds.buffer.bytes() + level.coordinates.buffer.bytes();
  }
  return static_cast<std::int64_t>(bytes);
}

std::shared_ptr<const void> find_kept(const Tensor& tensor, const Derivation& derivation,
                                      FunctionRef<std::shared_ptr<const void>()> make) {
  return keeps_copies(tensor)
             ? Copies::of(*Allocation::of(tensor.values())).get(tensor, derivation, make)
             : nullptr;
}

}  // namespace fibril
