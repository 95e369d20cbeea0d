// The custom call that computes a group.
#ifndef TXO_FUSION_FUSED_CALL_H_
#define TXO_FUSION_FUSED_CALL_H_

#include "cc/fusion/assembler.h"
#include "cc/fusion/groups.h"
#include "cc/runtime/run.h"

namespace txo::fusion {

struct FusedCall {
  HloInstruction* call;
  // Each output of the group, and what takes its place.
  std::vector<std::pair<HloInstruction*, HloInstruction*>> replacements;
  // The numbers of a result and of an operand that could be the same memory.
  std::vector<std::pair<int, int>> overwrites;
};

template <typename T>
Integers FieldsOf(const T* structs, size_t count = 1) {
  return {reinterpret_cast<const int64_t*>(structs), count * sizeof(T) / sizeof(int64_t)};
}

// The value of an elementwise instruction, from those of its operands.
int AddSteps(Assembler& program, const HloInstruction* instruction,
             const std::vector<int>& operands);

// Adds the call to the group's computation, with no users yet.
FusedCall AddCall(const Nodes& nodes, const Group& group, int64_t eagerness);

}  // namespace txo::fusion

#endif  // TXO_FUSION_FUSED_CALL_H_
