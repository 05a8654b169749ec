// The ALU. An empty value counts as zero, and cancels what it multiplies or is divided by.

#include <array>

#include "base/fail.hpp"
#include "sam/primitives.hpp"

namespace fibril::sam {
namespace {

class Alu final : public Block {
 public:
  Alu(Op op, DType result, std::vector<AluOperand> operands)
      : Block(std::ranges::count_if(operands,
                                    [](const AluOperand& operand) { return !operand.constant; }),
              1),
        op_(op),
        result_(result),
        operands_(std::move(operands)) {
    pacer = in.data();
  }

  Activity step() override {
    if (lacks_input()) {
      return Activity::Waiting;
    }
    if (out[0].is_full()) {
      return Activity::Stalled;
    }
    out[0].put(in[0].front().is_item() ? compute() : in[0].front());
    pop_everywhere();
    return Activity::Busy;
  }

 private:
  [[nodiscard]] Token compute() const {
    std::array<Scalar, 3> values;
    bool all_empty = true;
    const Queue* next = in.data();
    for (std::size_t at = 0; at < operands_.size(); ++at) {
      if (const std::optional<Scalar>& constant = operands_[at].constant) {
        values[at] = *constant;
        continue;
      }
      const Token& token = (next++)->front();
      if (token.is_empty() && (op_ == Op::Multiply || (at == 0 && is_division(op_)))) {
        return kEmpty;
      }
      all_empty = all_empty && token.is_empty();
      values[at] = value_of(token, operands_[at].dtype);
    }
    const std::optional<Scalar> value =
        op_ == Op::Narrow ? narrow_total(values[0])
                          : apply(op_, result_, std::span(values).first(operands_.size()));
    if (!value) {
      fail(ErrorKind::Value, "an integer '{}' has no value for {}", info_of(op_).spelling,
           values[1].to_string());
    }
    return all_empty && value->is_zero()
               ? kEmpty
               : value_token(op_ == Op::Where ? value->cast(result_) : *value);
  }

  Op op_;
  DType result_;
  std::vector<AluOperand> operands_;
};

}  // namespace

Scalar narrow_total(const Scalar& total) {
  if (!total.fits(DType::Int32)) {
    fail(ErrorKind::Value,
         "a sum of products of 8-bit integers is {}, which does not fit in int32; cast one factor "
         "to int64",
         total.to_string());
  }
  return total.cast(DType::Int32);
}

BlockPointer make_alu(Op op, DType result, std::vector<AluOperand> operands) {
  return std::make_unique<Alu>(op, result, std::move(operands));
}

}  // namespace fibril::sam
