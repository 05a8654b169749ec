// What is derived from a tensor, and kept with its values until they are written.

#pragma once

#include <optional>
#include <string_view>

#include "base/function_ref.hpp"
#include "fibril/tensor.hpp"

namespace fibril {

/// Whether nothing can change the tensor unseen: see `Buffer::allow_copies`.
bool keeps_copies(const Tensor& tensor);

/// Of its values and its index arrays.
std::int64_t stored_bytes(const Tensor& tensor);

/// Something to derive from a tensor.
struct Derivation {
  std::string_view name;
  int patience = 1;  ///< it is made when it is asked for this many times
  /// At most. All that is kept, in the whole process, stays within an eighth of the memory.
  std::int64_t bytes = 0;
};

/// What `make` gives for `tensor`, which must not hold the tensor's values. It is null until it is
/// made, and if `make` declines, memory is short, or the tensor keeps no copies.
std::shared_ptr<const void> find_kept(const Tensor& tensor, const Derivation& derivation,
                                      FunctionRef<std::shared_ptr<const void>()> make);

template <class T>
std::shared_ptr<const T> kept(const Tensor& tensor, const Derivation& derivation,
                              FunctionRef<std::optional<T>()> make) {
  return std::static_pointer_cast<const T>(find_kept(tensor, derivation, [&] {
    std::optional<T> made = make();
    return made ? std::make_shared<const T>(std::move(*made)) : nullptr;
  }));
}

}  // namespace fibril
