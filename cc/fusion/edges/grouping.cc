#include "cc/fusion/edges/grouping.h"

#include "cc/fusion/nodes.h"
#include "cc/fusion/successors.h"
#include "xla/service/while_util.h"

namespace txo::fusion {
namespace {

// The call that gave this token, if any.
HloInstruction* CallBefore(HloInstruction* call) {
  HloInstruction* token = call->mutable_operand(0);
  if (token->opcode() == HloOpcode::kGetTupleElement) token = token->mutable_operand(0);
  const bool passes_token = token->IsCustomCall(target::CheckIndices::kName) ||
                            token->IsCustomCall(target::SegmentReduce::kName) ||
                            token->IsCustomCall(target::SegmentSoftmax::kName) ||
                            token->IsCustomCall(target::RowDot::kName) ||
                            token->IsCustomCall(target::FailIf::kName);
  return passes_token ? token : nullptr;
}

// The attributes before those that only name the call.
std::string_view SettingsOf(const HloInstruction* call) {
  const std::string_view all = call->raw_backend_config_string();
  return all.substr(0, std::min(all.find(", choice = "), all.find(", origin = ")));
}

bool Repeats(HloInstruction* call, HloInstruction* earlier) {
  const auto same = [](HloInstruction* a, HloInstruction* b) { return Original(a) == Original(b); };
  return call->custom_call_target() == earlier->custom_call_target() &&
         std::equal(call->operands().begin() + 1, call->operands().end(),
                    earlier->operands().begin() + 1, earlier->operands().end(), same) &&
         call->shape() == earlier->shape() && SettingsOf(call) == SettingsOf(earlier);
}

using Invariants = absl::flat_hash_map<const HloInstruction*, bool>;

bool IsInvariant(const HloInstruction* array, Invariants& known) {
  if (const auto found = known.find(array); found != known.end()) return found->second;
  using Op = HloOpcode;
  const bool only_computes =
      (array->IsElementwise() && !array->HasSideEffect()) || ViewOf(array) ||
      xla::HloPredicateIsOp<Op::kConstant, Op::kIota, Op::kConcatenate, Op::kGather,
                            Op::kGetTupleElement>(array) ||
      array->IsCustomCall({target::GroupIds::kName, target::TakeRows::kName});
  const bool invariant =
      SuccessorOf(array) == array ||
      (only_computes && absl::c_all_of(array->operands(), [&](const HloInstruction* operand) {
         return IsInvariant(operand, known);
       }));
  return known[array] = invariant;
}

HloInstruction* CopyBefore(HloInstruction* loop, HloInstruction* array,
                           absl::flat_hash_map<HloInstruction*, HloInstruction*>& copies) {
  if (array->opcode() == HloOpcode::kParameter) return loop->mutable_operand(0);
  if (const auto found = copies.find(array); found != copies.end()) return found->second;
  std::vector<HloInstruction*> operands;
  for (HloInstruction* operand : array->operands())
    operands.push_back(CopyBefore(loop, operand, copies));
  return copies[array] =
             loop->parent()->AddInstruction(array->CloneWithNewOperands(array->shape(), operands));
}

}  // namespace

EdgeGroups::EdgeGroups(HloInstruction* ids, HloInstruction* count, HloInstruction* segments,
                       int64_t bound) {
  const xla::Shape shape = xla::ShapeUtil::MakeTupleShape({ArrayShape(xla::S32, {bound + 1}),
                                                           ArrayShape(xla::S32, {ElementsOf(ids)}),
                                                           ArrayShape(xla::S64, {2})});
  HloInstruction* call = NewCall(ids, target::GroupIds{}, {count, segments, Original(ids)}, shape);
  offsets = ElementOf(call, 0), order = ElementOf(call, 1), sizes_to_check = ElementOf(call, 2);
}

HloInstruction* EdgeGroups::Reduce(Reduction reduction, HloInstruction* data,
                                   HloInstruction* indices, HloInstruction* weights) const {
  std::vector operands{offsets, data, indices ? Taken(Original(indices), order) : order};
  if (weights) operands.push_back(Taken(Original(weights), order));
  Shape sizes = SizesOf(data);
  sizes[0] = ElementsOf(offsets) - 1;
  return NewCall(data, target::ReduceGroups{{reduction}}, operands, ArrayShape(xla::F32, sizes));
}

HloInstruction* EdgeGroups::WithoutEmpty(HloInstruction* rows) const {
  const int64_t segments = ElementsOf(offsets) - 1;
  HloInstruction* has_rows = rows->parent()->AddInstruction(HloInstruction::CreateCompare(
      ArrayShape(xla::PRED, {segments}), Sliced(offsets, 0, 0, segments),
      Sliced(offsets, 0, 1, segments + 1), xla::ComparisonDirection::kLt));
  return rows->parent()->AddInstruction(HloInstruction::CreateTernary(
      rows->shape(), HloOpcode::kSelect, Stretched(has_rows, SizesOf(rows), {0}), rows,
      Full(rows, xla::F32, SizesOf(rows), 0)));
}

std::optional<Scatter> Scatter::Of(HloInstruction* call) {
  const auto attributes = AsCallOf<target::SegmentReduce>(call);
  if (!attributes || attributes->reduction.id_rule != IdRule::kDropNegative) return std::nullopt;
  const auto& operands = call->operands();
  const Scatter scatter{call,
                        *attributes,
                        operands[2],
                        operands[3],
                        attributes->has_indices ? operands[4] : nullptr,
                        attributes->has_weights ? operands.back() : nullptr};
  const bool suits = ElementTypeOf(scatter.data) == xla::F32 && SizesOf(scatter.ids).size() == 1 &&
                     scatter.edges() >= kLeastEdges && scatter.edges() <= INT32_MAX &&
                     ElementsOf(scatter.data) > 0 && scatter.segments() > 0;
  return suits ? std::optional(scatter) : std::nullopt;
}

bool Scatter::IsPlain(Combiner combiner) const {
  const Reduction& reduction = attributes.reduction;
  return reduction.combiner == combiner && reduction.ends.divisor == Divisor::kNone && !indices &&
         !weights;
}

HloInstruction* Scatter::LiveSize(int index) const {
  HloInstruction* sizes = call->mutable_operand(1);
  const bool is_joined = sizes->opcode() == HloOpcode::kConcatenate && sizes->operand_count() == 3;
  return AsLiveSize(is_joined ? sizes->mutable_operand(index) : Sliced(sizes, 0, index, index + 1));
}

void Scatter::ReplaceWith(HloInstruction* result, HloInstruction* sizes) const {
  HloInstruction* token = call->mutable_operand(0);
  token =
      NewCall(call, target::CheckIndices{"segment_ids", true}, {token, sizes, ids}, token->shape());
  if (indices && !attributes.clamp_indices) {
    // A row that is left out may have any index.
    HloInstruction* dropped = call->parent()->AddInstruction(HloInstruction::CreateCompare(
        ArrayShape(xla::PRED, {edges()}), ids, Full(ids, ElementTypeOf(ids), {edges()}, 0),
        xla::ComparisonDirection::kLt));
    HloInstruction* used = call->parent()->AddInstruction(
        HloInstruction::CreateTernary(indices->shape(), HloOpcode::kSelect, dropped,
                                      Full(ids, ElementTypeOf(indices), {edges()}, 0), indices));
    token = NewCall(call, target::CheckIndices{"indices"},
                    {token, Sliced(call->mutable_operand(1), 0, 0, 2), used}, token->shape());
  }
  ReplaceCall(call, {token, Reshaped(result, {call->shape().tuple_shapes(1).dimensions().begin(),
                                              call->shape().tuple_shapes(1).dimensions().end()})});
}

HloInstruction* AsLiveSize(HloInstruction* scalar) {
  while (IsReshape(scalar) ||
         (scalar->opcode() == HloOpcode::kConvert && ElementTypeOf(scalar) == xla::S64))
    scalar = scalar->mutable_operand(0);
  if (scalar->IsConstant()) {
    scalar = scalar->parent()->AddInstruction(
        HloInstruction::CreateConstant(ValueOrThrow(scalar->literal().Convert(xla::S64))));
  }
  return Reshaped(Converted(scalar, xla::S64), {1});
}

void DropRepeatedCalls(xla::HloComputation& computation) {
  std::vector<HloInstruction*> calls;
  for (HloInstruction* call : computation.MakeInstructionPostOrder()) {
    if (call->IsCustomCall({target::CheckIndices::kName, target::SegmentReduce::kName}))
      calls.push_back(call);
  }
  for (HloInstruction* call : calls) {
    HloInstruction* earlier = CallBefore(call);
    while (earlier && !Repeats(call, earlier)) earlier = CallBefore(earlier);
    if (!earlier) continue;
    std::vector results{call->mutable_operand(0)};
    if (call->shape().IsTuple()) results.push_back(ElementOf(earlier, 1));
    ReplaceCall(call, results);
  }
}

bool IsSameInEachTurn(const HloInstruction* array) {
  Invariants known;
  return !array->parent()->caller_instructions(HloOpcode::kWhile).empty() &&
         IsInvariant(array, known);
}

void GroupBefore(HloInstruction* loop) {
  Invariants known;
  absl::flat_hash_map<HloInstruction*, HloInstruction*> copies;
  std::vector<HloInstruction*> inside, before;
  const auto is_sorting = [](const HloInstruction* array) {
    return array->opcode() == HloOpcode::kGetTupleElement &&
           array->operand(0)->IsCustomCall(target::GroupIds::kName);
  };
  for (HloInstruction* array : loop->while_body()->MakeInstructionPostOrder()) {
    const bool sorts = is_sorting(array) || (array->IsCustomCall(target::TakeRows::kName) &&
                                             is_sorting(array->operand(1)));
    if (!sorts || !IsInvariant(array, known)) continue;
    inside.push_back(array);
    before.push_back(CopyBefore(loop, array, copies));
  }
  if (inside.empty()) return;
  const auto wider = ValueOrThrow(xla::WhileUtil::MakeInstructionsLiveIn(loop, before));
  for (size_t i = 0; i < inside.size(); ++i) {
    ThrowIfError(wider.while_body_instruction_map.at(inside[i])->ReplaceAllUsesWith(
        wider.while_body_live_in_values[i]));
  }
}

}  // namespace txo::fusion
