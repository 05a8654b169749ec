#pragma once

// Reading DLPack's capsules.

#include "objects.hpp"

namespace fibril::python {

/// What a capsule holds. It is valid for as long as the capsule owns it.
struct Capsule {
  nb::dlpack::dltensor* tensor = nullptr;
  bool is_versioned = false;
  bool is_read_only = false;
  bool is_copied = false;
};

/// The capsule is not marked as used, so it still owns the tensor, and frees it when it goes.
/// `name` is the array's in a refusal.
Capsule open_capsule(nb::handle capsule, const std::string& name);

DType dtype_from(nb::dlpack::dtype type, const std::string& name);

nb::dlpack::dtype dlpack_type(DType dtype);

void bind_dlpack(nb::module_& module);

}  // namespace fibril::python
