// Parameters that read themselves from Python's objects. So a function that runs on tensors is
// bound as it is, and nanobind releases the GIL between reading its arguments and making its
// result.

#pragma once

#include <nanobind/stl/optional.h>

#include "interruptible.hpp"
#include "objects.hpp"

namespace fibril::python {

inline Tensor operand(nb::handle object) {
  return to_handle(object).tensor;
}

inline std::optional<Tensor> optional_operand(nb::handle object) {
  return unless_none(object, operand);
}

inline std::optional<Tensor> optional_out(nb::handle object) {
  return unless_none(object, to_out, "out");
}

/// What `kRead` makes of an argument, or else its refusal.
template <auto kRead>
struct Argument : decltype(kRead(nb::handle())){};

using Operand = Argument<operand>;
using OptionalOperand = Argument<optional_operand>;
using Out = Argument<optional_out>;

/// For a binding that runs while other Python threads and signal handlers do.
inline const nb::call_guard<Interruptible> kUnlocked;

/// The same for `action`.
template <class Action>
auto released(const Action& action) {
  const Interruptible unlocked;
  return action();
}

}  // namespace fibril::python

template <auto kRead>
struct nanobind::detail::type_caster<fibril::python::Argument<kRead>> {
  using Value = fibril::python::Argument<kRead>;
  template <class>
  using Cast = const Value&;
  static constexpr auto Name = const_name("object");

  bool from_python(handle object, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) {
    value = Value{kRead(object)};
    return true;
  }
  explicit operator const Value&() const { return *value; }

  std::optional<Value> value;
};
