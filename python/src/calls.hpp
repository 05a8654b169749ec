// What the shortest ways from Python to a kernel share. They go around nanobind's dispatch.

#pragma once

#include "options.hpp"

namespace fibril::python {

/// What `action` returns, or null with its exception set in Python.
template <class Action>
PyObject* guarded(const Action& action) noexcept {
  try {
    return action().release().ptr();
  } catch (...) {
    static std::exception_ptr pending;  // the interpreter's lock guards it
    static const nb::handle translate =
        nb::cpp_function([] { std::rethrow_exception(std::exchange(pending, nullptr)); }).release();
    pending = std::current_exception();
    return PyObject_CallNoArgs(translate.ptr());
  }
}

/// The operands of one call, in its kernel's order, with null for an omitted one. A few take no
/// allocation.
class Arguments {
 public:
  explicit Arguments(std::size_t count)
      : more_(count > kFew ? count : 0),
        more_pointers_(more_.size()),
        held_(count > kFew ? std::span(more_) : few_),
        pointers_(count > kFew ? std::span(more_pointers_)
                               : std::span(few_pointers_).first(count)) {}
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() = default;

  void set(std::size_t input, Tensor tensor) {
    pointers_[input] = &held_[input].emplace(std::move(tensor));
  }
  [[nodiscard]] std::span<const Tensor* const> pointers() const { return pointers_; }

 private:
  static constexpr std::size_t kFew = 4;

  std::array<std::optional<Tensor>, kFew> few_;
  std::array<const Tensor*, kFew> few_pointers_{};
  std::vector<std::optional<Tensor>> more_;
  std::vector<const Tensor*> more_pointers_;
  std::span<std::optional<Tensor>> held_;
  std::span<const Tensor*> pointers_;
};

}  // namespace fibril::python
