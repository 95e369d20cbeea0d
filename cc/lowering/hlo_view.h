// Looks back at the HLO that has been emitted, to fuse with it or to emit it anew.
#ifndef TXO_LOWERING_HLO_VIEW_H_
#define TXO_LOWERING_HLO_VIEW_H_

#include "cc/lowering/dynamic.h"

namespace txo {

const xla::HloInstructionProto& InstructionOf(XlaOp value);
bool Is(XlaOp value, std::string_view opcode);
XlaOp OperandOf(XlaOp value, int index);

// The earliest value with the same elements in the same shape, back through reshapes, copies and
// the like.
XlaOp Unwrapped(XlaOp value);

// The same instruction again, with some operands replaced by values of the same shape. Those of a
// custom call may have another.
XlaOp WithOperands(XlaOp value, const std::map<int, XlaOp>& replacements);

}  // namespace txo

#endif  // TXO_LOWERING_HLO_VIEW_H_
