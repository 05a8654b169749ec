#include "cpu/nest/emitter.hpp"

#include <algorithm>
#include <cmath>

namespace fibril::cpu {

namespace {

/// The place of `item` in `items`, where it is added if it is new.
template <class T>
int place_of(std::vector<T>& items, const T& item) {
  const auto place = std::ranges::find(items, item) - items.begin();
  if (place == std::ssize(items)) {
    items.push_back(item);
  }
  return static_cast<int>(place);
}

}  // namespace

Emitter::Emitter(const plan::Plan& whole, const plan::Nest& own, const Schedule& chosen)
    : plan(whole),
      nest(own),
      schedule(chosen),
      sparsity(whole.types, whole.extents, whole.exact_extents),
      slots_(builder.parameter(0)) {
  sparsity.use_tests(own.uses_tests);
}

Kernel Emitter::finish() {
  kernel_.function = builder.finish();
  return std::move(kernel_);
}

Value Emitter::slot(const Argument& argument) {
  return ir::offset(slots_, place_of(kernel_.arguments, argument), sizeof(Slot));
}

Value Emitter::read(const Argument& argument, ir::Type type) {
  const int place = place_of(kernel_.arguments, argument);
  if (!read_.contains(place)) {
    read_[place] = builder.at_entry([&] { return ir::load_input(slot(argument), type); });
  }
  return read_[place];
}

Value Emitter::extent(int index) {
  const auto tile = schedule.tiles.find(index);
  if (tile != schedule.tiles.end()) {
    if (const std::optional<std::int64_t> known = tile->second.extent) {
      return *known;
    }
  }
  return integer({Argument::Kind::Extent, plan.indices[index].origin});
}

Value Emitter::axis_size(const lang::Node& access, int mode) {
  const bool is_exact = access.fits[mode] == lang::Fit::Exact;
  return is_exact ? extent(access.operands[mode]->id)
                  : integer({Argument::Kind::Size, access.id, mode});
}

Number Emitter::fill(const Scalar& value) {
  if (value.is_zero() || value.same_value(1) || std::isinf(value.as_real())) {
    return ir::constant_number(value);
  }
  kernel_.constants.push_back(value);
  const Value address =
      slot({Argument::Kind::Constant, static_cast<int>(kernel_.constants.size()) - 1});
  return ir::load_number(address, value.dtype(), 1, true, true);
}

Value Emitter::function(void* address) {
  return pointer({Argument::Kind::Function, place_of(kernel_.functions, address)});
}

Value Emitter::scratch(const Scratch& scratch) {
  kernel_.scratch.push_back(scratch);
  return pointer({Argument::Kind::Scratch, static_cast<int>(kernel_.scratch.size()) - 1});
}

Value Emitter::failure(const Expr& node) {
  return place_of(kernel_.failures, node) + 1;
}

plan::Condition Emitter::condition_of(const Expr& expr) {
  return plan::condition_of(plan, nest.cursors, sparsity.of(expr).support);
}

Value first_fault(const Value& a, const Value& b) {
  return b.is(0) ? a : select(differ(a, 0), a, b);
}

void report_fault(Emitter& emitter, const Scope& scope, const Value& fault) {
  if (fault.is(0)) {
    return;
  }
  if (scope.fault) {
    scope.fault->set(first_fault(scope.fault->get(), fault));
  } else {
    emitter.builder.return_if(differ(fault, 0), fault);
  }
}

}  // namespace fibril::cpu
