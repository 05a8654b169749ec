// What is derived from a tensor, and kept with its values until they are written.

#pragma once

#include <optional>
#include <string_view>

#include "base/function_ref.hpp"
#include "fibril/tensor.hpp"

namespace fibril {

/// Whether nothing can change the tensor unseen: see `Buffer::allow_copies`.
bool keeps_copies(const Tensor& tensor);

/// What `make` gives for `tensor`. It runs when `name` is asked for the `patience`th time, and must
/// not return anything that holds the tensor's values. The result is null before then, if `make`
/// declines or runs out of memory, or if the tensor keeps no copies.
std::shared_ptr<const void> find_kept(const Tensor& tensor, std::string_view name, int patience,
                                      FunctionRef<std::shared_ptr<const void>()> make);

template <class T>
std::shared_ptr<const T> kept(const Tensor& tensor, std::string_view name, int patience,
                              FunctionRef<std::optional<T>()> make) {
  return std::static_pointer_cast<const T>(find_kept(tensor, name, patience, [&] {
    std::optional<T> made = make();
    return made ? std::make_shared<const T>(std::move(*made)) : nullptr;
  }));
}

}  // namespace fibril
