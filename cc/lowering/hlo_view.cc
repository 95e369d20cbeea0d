#include "cc/lowering/hlo_view.h"

#include "cc/ops/private_member.h"

namespace txo {

using Builder = xla::internal::XlaBuilderFriend;

// XLA gives an instruction's operands as ids, and has no public way from an id to an XlaOp.
TXO_PRIVATE_MEMBER(IdOf, int64_t, XlaOp, handle_);

const xla::HloInstructionProto& InstructionOf(XlaOp value) {
  ThrowIfError(value.builder()->first_error());
  return *Builder::GetInstruction(value);
}

bool Is(XlaOp value, std::string_view opcode) { return InstructionOf(value).opcode() == opcode; }

XlaOp OperandOf(XlaOp value, int index) {
  IdOf(value) = InstructionOf(value).operand_ids(index);
  return value;
}

// Whether the instruction passes its first operand's elements on, in the same order.
static bool KeepsElements(XlaOp value) {
  if (Is(value, "convert")) return TypeOf(OperandOf(value, 0)) == TypeOf(value);
  if (Is(value, "slice") || Is(value, "broadcast")) {
    const auto& axes = InstructionOf(value).dimensions();
    return Bounds(OperandOf(value, 0)) == Bounds(value) && absl::c_is_sorted(axes);
  }
  // With padding inside, a reshape would move elements.
  return (Is(value, "reshape") || Is(value, "dynamic-reshape") || Is(value, "copy") ||
          Is(value, "set-dimension-size")) &&
         XlaShapeOf(value).IsArray() && IsStatic(value, 1) && IsStatic(OperandOf(value, 0), 1);
}

XlaOp Unwrapped(XlaOp value) {
  for (XlaOp earlier = value; KeepsElements(earlier);) {
    earlier = OperandOf(earlier, 0);
    if (Bounds(earlier) == Bounds(value)) value = earlier;
  }
  return value;
}

XlaOp WithOperands(XlaOp value, const std::map<int, XlaOp>& replacements) {
  // Emits any instruction of the right shape, and overwrites it.
  const XlaOp clone = xla::OptimizationBarrier(value);
  xla::HloInstructionProto instruction = InstructionOf(value);
  instruction.set_id(InstructionOf(clone).id());
  instruction.set_name(InstructionOf(clone).name());
  for (auto [index, operand] : replacements) {
    instruction.set_operand_ids(index, IdOf(operand));
    if (index >= instruction.operand_shapes_with_layout_size()) continue;
    *instruction.mutable_operand_shapes_with_layout(index) =
        xla::ShapeUtil::MakeShapeWithDescendingLayout(TypeOf(operand), Bounds(operand)).ToProto();
  }
  *Builder::GetInstruction(clone) = std::move(instruction);
  return clone;
}

}  // namespace txo
