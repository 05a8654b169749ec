#include "ir/carry.hpp"

#include <utility>

#include "base/long_sums.hpp"

namespace fibril::ir {

Carry::Carry(Builder& builder, std::vector<Variable> totals, std::int64_t block)
    : builder_(builder),
      totals_(std::move(totals)),
      block_(block),
      room_(builder.variable(block, "room in the block")),
      has_carried_(builder.variable(false)) {
  for (const Variable& total : totals_) {
    const Type type = total.type();
    carried_.push_back(builder.variable_in_memory({carried_type(type.element), type.lanes}));
  }
}

void Carry::make_room(const Value& terms) const {
  room_.set(room_.get() - terms);
  builder_.rarely(room_.get() < 0, [&] {
    for (std::size_t number = 0; number < totals_.size(); ++number) {
      carried_[number].set(whole(number));
      totals_[number].set(0);
    }
    room_.set(block_ - terms);
    has_carried_.set(true);
  });
}

void Carry::round_into_totals() const {
  builder_.rarely(has_carried_.get(), [&] {
    for (std::size_t number = 0; number < totals_.size(); ++number) {
      totals_[number].set(convert(whole(number), totals_[number].type().element));
    }
  });
}

Value Carry::whole(std::size_t number) const {
  const Value earlier = carried_[number].get();
  return select(has_carried_.get(), earlier, 0) +
         convert(totals_[number].get(), earlier.type.element);
}

}  // namespace fibril::ir
