#include "cc/fusion/fuse.h"

#include "cc/fusion/broadcasts.h"
#include "cc/fusion/edges/edges.h"
#include "cc/fusion/in_place.h"
#include "cc/fusion/loop_weights.h"
#include "cc/fusion/read_first.h"
#include "cc/lowering/back_end.h"
#include "cc/lowering/rules/composites.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/hlo/transforms/simplifiers/hlo_dce.h"
#include "xla/hlo/transforms/simplifiers/tuple_simplifier.h"
#include "xla/service/call_inliner.h"
#include "xla/service/hlo_cse.h"

namespace txo::fusion {
namespace {

// Every product that is taken has an operand or a result of this size.
bool HasLargeFloats(const xla::HloModule& module) {
  constexpr int64_t kLarge = 1 << 10;
  return absl::c_any_of(module.computations(), [](const xla::HloComputation* computation) {
    return absl::c_any_of(computation->instructions(), [](const HloInstruction* instruction) {
      const xla::PrimitiveType type = instruction->shape().element_type();
      return (type == xla::F32 || type == xla::F64) && ElementsOf(instruction) >= kLarge;
    });
  });
}

void RemoveUnused(xla::HloModule& module) { ValueOrThrow(xla::HloDCE().Run(&module)); }

// The rules for padding work on static buffers and live sizes, so often nothing is left of a
// dynamic dimension but the question for its size. Returns whether answering those leaves none:
// such a dimension does not pass through a custom call.
bool MakeStatic(xla::HloModule& module) {
  const auto sets_size = xla::HloPredicateIsOp<HloOpcode::kSetDimensionSize>;
  for (xla::HloComputation* computation : module.computations()) {
    for (HloInstruction* question : computation->instructions()) {
      if (question->opcode() != HloOpcode::kGetDimensionSize) continue;
      HloInstruction* sized = question->mutable_operand(0);
      while (sets_size(sized) && sized->dimension() != question->dimension())
        sized = sized->mutable_operand(0);
      if (sets_size(sized)) ThrowIfError(question->ReplaceAllUsesWith(sized->mutable_operand(1)));
    }
  }
  RemoveUnused(module);
  return absl::c_none_of(module.computations(), [&](const xla::HloComputation* computation) {
    return absl::c_any_of(computation->instructions(), [&](const HloInstruction* instruction) {
      return sets_size(instruction) || instruction->shape().is_dynamic();
    });
  });
}

std::vector<FusedCall> AddCalls(xla::HloComputation& computation) {
  const Nodes nodes(computation);
  const std::vector<Group> groups = FindGroups(nodes);
  // A thread that has helped with one call is still awake for the next.
  const int64_t eagerness = !computation.IsEntryComputation() ? 8 : groups.size() >= 4 ? 4 : 1;
  std::vector<FusedCall> calls;
  for (const Group& group : groups) calls.push_back(AddCall(nodes, group, eagerness));
  for (const FusedCall& fused : calls) {
    for (const auto& [old, result] : fused.replacements)
      ThrowIfError(old->ReplaceAllUsesWith(result));
  }
  return calls;
}

// The entry, and the bodies of its loops and branches.
std::vector<xla::HloComputation*> BodiesOf(xla::HloModule& module) {
  std::vector<xla::HloComputation*> bodies = {module.entry_computation()};
  for (size_t next = 0; next < bodies.size(); ++next) {
    for (const HloInstruction* instruction : bodies[next]->instructions()) {
      if (!xla::HloPredicateIsOp<HloOpcode::kWhile, HloOpcode::kConditional>(instruction)) continue;
      for (xla::HloComputation* body : instruction->called_computations()) {
        if (!absl::c_linear_search(bodies, body)) bodies.push_back(body);
      }
    }
  }
  return bodies;
}

}  // namespace
}  // namespace txo::fusion

namespace txo {

bool Fuse(xla::HloModule& module) {
  using namespace fusion;
  // XLA compiles for this CPU, and would beat the loops for the oldest.
  if (IsPortable() || BestInstructionSet() == InstructionSet::kBaseline || !HasLargeFloats(module))
    return false;
  ValueOrThrow(xla::CallInliner(false, false, {kErfcComposite}).Run(&module));
  ValueOrThrow(xla::TupleSimplifier().Run(&module));
  if (!MakeStatic(module)) return false;
  ValueOrThrow(xla::HloCSE(/*is_layout_sensitive=*/false).Run(&module));
  RemoveUnused(module);
  const bool has_edges = FuseEdges(module, BodiesOf);
  for (xla::HloComputation* body : BodiesOf(module)) {
    for (HloInstruction* instruction : body->MakeInstructionPostOrder()) {
      if (SizesOfProduct(instruction)) MakeCanonical(instruction);
      ComputeBeforeBroadcast(instruction);
    }
  }
  RemoveUnused(module);
  // A loop that gets more operands is made anew, with all that is in it, so inner ones come first.
  const std::vector<xla::HloComputation*> bodies = BodiesOf(module);
  for (auto body = bodies.rbegin(); body != bodies.rend(); ++body) {
    for (HloInstruction* instruction : (*body)->MakeInstructionPostOrder()) {
      if (instruction->opcode() == HloOpcode::kWhile) PackWeightsBefore(instruction);
    }
  }
  ValueOrThrow(xla::TupleSimplifier().Run(&module));
  RemoveUnused(module);
  std::vector<FusedCall> calls;
  for (xla::HloComputation* body : BodiesOf(module))
    absl::c_move(AddCalls(*body), std::back_inserter(calls));
  RemoveUnused(module);
  absl::c_for_each(calls, WorkInPlace);
  bool changed = has_edges || !calls.empty();
  for (xla::HloComputation* body : BodiesOf(module))
    changed |= !body->IsEntryComputation() && ReadSlicesFirst(*body);
  return changed;
}

}  // namespace txo
