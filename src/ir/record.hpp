#pragma once

#include <type_traits>

#include "ir/builder.hpp"

namespace fibril::ir {

/// A C++ struct of pointers and numbers, as generated code reads it. That code never writes it.
template <class Struct>
class Record {
 public:
  /// Item `index` of an array of them.
  explicit Record(const Value& pointer, const Value& index = 0)
      : pointer_(offset(pointer, index, sizeof(Struct))) {}

  template <class Field>
  Value operator[](Field Struct::* field) const {
    const Struct sample{};
    const std::int64_t place =
        reinterpret_cast<const char*>(&(sample.*field)) - reinterpret_cast<const char*>(&sample);
    if constexpr (std::is_pointer_v<Field>) {
      return load_input(offset(pointer_, place, 1), kPointer);
    } else {
      return load_input(offset(pointer_, place, 1), {dtype_of<Field>()});
    }
  }

 private:
  Value pointer_;
};

}  // namespace fibril::ir
