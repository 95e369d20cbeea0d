#include "cc/fusion/edges/edges.h"

#include "cc/fusion/broadcasts.h"
#include "cc/fusion/edges/formula.h"
#include "cc/fusion/edges/grouping.h"
#include "cc/fusion/edges/per_node.h"
#include "cc/fusion/edges/programs.h"
#include "cc/fusion/nodes.h"
#include "xla/hlo/ir/hlo_casting_utils.h"
#include "xla/hlo/ir/hlo_instructions.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/hlo/transforms/simplifiers/hlo_dce.h"
#include "xla/hlo/transforms/simplifiers/tuple_simplifier.h"
#include "xla/service/hlo_cse.h"

namespace txo::fusion {
namespace {

std::vector<Scatter> ScattersIn(const xla::HloComputation& computation) {
  std::vector<Scatter> scatters;
  for (HloInstruction* instruction : computation.MakeInstructionPostOrder()) {
    if (const auto scatter = Scatter::Of(instruction)) scatters.push_back(*scatter);
  }
  return scatters;
}

HloInstruction* Unreshaped(HloInstruction* array) {
  while (IsReshape(array)) array = array->mutable_operand(0);
  return array;
}

// The reduction of `data` whose results the array gathers by that reduction's own ids.
std::optional<Scatter> BroadcastReduction(HloInstruction* array, Combiner combiner,
                                          HloInstruction* data) {
  const auto gather = RowGather::Of(Unreshaped(array));
  HloInstruction* table = gather ? Unreshaped(gather->table) : nullptr;
  if (!table || table->opcode() != HloOpcode::kGetTupleElement) return std::nullopt;
  const auto scatter = Scatter::Of(table->mutable_operand(0));
  const bool matches =
      scatter && scatter->IsPlain(combiner) && gather->rows() == scatter->segments() &&
      Unreshaped(scatter->data) == Unreshaped(data) &&
      Unreshaped(gather->clamps ? gather->indices : gather->Checked()) == Unreshaped(scatter->ids);
  return matches ? scatter : std::nullopt;
}

// Whether a check on the way from one call to the other fails for a negative id.
bool RefusesNegativeIds(const Scatter& first, const Scatter& second) {
  HloInstruction* token = second.call->mutable_operand(0);
  for (; const auto check = AsCallOf<target::CheckIndices>(token);
       token = token->mutable_operand(0)) {
    if (!check->allows_negative && Unreshaped(token->mutable_operand(2)) == Unreshaped(first.ids))
      return true;
  }
  return false;
}

// powers = exp(x - segment_max(x)[ids]), and then powers / segment_sum(powers)[ids].
void FuseSoftmax(HloInstruction* shares) {
  if (shares->opcode() != HloOpcode::kDivide || KeepsXla(shares)) return;
  HloInstruction* powers = Unreshaped(shares->mutable_operand(0));
  if (powers->opcode() != HloOpcode::kExp) return;
  HloInstruction* shifted = Unreshaped(powers->mutable_operand(0));
  if (shifted->opcode() != HloOpcode::kSubtract) return;
  const auto max =
      BroadcastReduction(shifted->mutable_operand(1), Combiner::kMax, shifted->mutable_operand(0));
  const auto sum = BroadcastReduction(shares->mutable_operand(1), Combiner::kSum, powers);
  if (!max || !sum || Unreshaped(max->ids) != Unreshaped(sum->ids) ||
      max->call->operand(1) != sum->call->operand(1) || max->call->shape() != sum->call->shape() ||
      !RefusesNegativeIds(*max, *sum))
    return;
  const xla::Shape &per_segment = max->call->shape().tuple_shapes(1),
                   per_row = ArrayShape(xla::F32, SizesOf(max->data));
  HloInstruction* call =
      NewCall(max->call, target::SegmentSoftmax{false},
              {max->call->operands().begin(), max->call->operands().end()},
              xla::ShapeUtil::MakeTupleShape(
                  {max->call->shape().tuple_shapes(0), per_segment, per_row, per_segment, per_row}),
              "it has the whole softmax of each segment");
  ReplaceCall(max->call, {ElementOf(call, 0), ElementOf(call, 1)});
  ReplaceCall(sum->call, {sum->call->mutable_operand(0), ElementOf(call, 3)});
  ThrowIfError(powers->ReplaceAllUsesWith(Reshaped(ElementOf(call, 2), SizesOf(powers))));
  ThrowIfError(shares->ReplaceAllUsesWith(Reshaped(ElementOf(call, 4), SizesOf(shares))));
}

void FuseSoftmaxes(xla::HloComputation& computation) {
  std::vector<HloInstruction*> divisions;
  absl::c_copy_if(computation.MakeInstructionPostOrder(), std::back_inserter(divisions),
                  xla::HloPredicateIsOp<HloOpcode::kDivide>);
  absl::c_for_each(divisions, FuseSoftmax);
}

// TensorFlow joins the gradients of several gathers from one array before it sums them. Each is
// summed on its own instead, which stores neither it nor the whole.
void SplitJoinedScatter(const Scatter& scatter) {
  HloInstruction *data = Original(scatter.data), *ids = Original(scatter.ids), *call = scatter.call;
  const auto is_joined = xla::HloPredicateIsOp<HloOpcode::kConcatenate>;
  const auto pair_up = [&](const HloInstruction* rows, const HloInstruction* own_ids) {
    return SizesOf(rows)[0] == ElementsOf(own_ids) &&
           ElementsOf(own_ids) >= std::max(kLeastEdges, 2 * scatter.segments());
  };
  if (!scatter.IsPlain(Combiner::kSum) || !is_joined(data) || !is_joined(ids) ||
      data->concatenate_dimension() != 0 ||
      !absl::c_equal(data->operands(), ids->operands(), pair_up))
    return;
  const HloInstruction* count = Unreshaped(scatter.LiveSize(0));
  if (!count->IsConstant() || count->literal().GetFirstInteger() != scatter.edges()) return;
  const auto joined = [&](const std::vector<HloInstruction*>& sizes) {
    return call->parent()->AddInstruction(
        HloInstruction::CreateConcatenate(ArrayShape(xla::S64, {int64_t(sizes.size())}), sizes, 0));
  };
  // An error names its place among all ids.
  HloInstruction *token = call->mutable_operand(0), *total = nullptr;
  token = NewCall(call, target::CheckIndices{"segment_ids", true},
                  {token, joined({scatter.LiveSize(0), scatter.LiveSize(2)}), ids}, token->shape());
  for (int64_t i = 0; i < ids->operand_count(); ++i) {
    HloInstruction* size = AsLiveSize(Full(call, xla::S32, {}, ElementsOf(ids->operand(i))));
    HloInstruction* part = NewCall(call, scatter.attributes,
                                   {token, joined({size, size, scatter.LiveSize(2)}),
                                    data->mutable_operand(i), ids->mutable_operand(i)},
                                   call->shape());
    token = ElementOf(part, 0);
    total = total ? Binary(HloOpcode::kAdd, total, ElementOf(part, 1)) : ElementOf(part, 1);
  }
  ReplaceCall(call, {token, total});
}

void SplitJoinedScatters(xla::HloComputation& computation) {
  const std::vector<Scatter> scatters = ScattersIn(computation);
  std::for_each(scatters.rbegin(), scatters.rend(), SplitJoinedScatter);
}

// Sorting the edges turns a scatter of gathered rows into a sum that stays in registers. That pays
// if several use the same order.
void ShareGroupings(xla::HloComputation& computation) {
  absl::flat_hash_map<HloInstruction*, int> uses;
  const auto gains = [](const Scatter& scatter) {
    return scatter.indices && scatter.width() >= kLeastEdgeWidth;
  };
  for (HloInstruction* instruction : computation.instructions()) {
    if (instruction->IsCustomCall(target::GroupIds::kName)) ++uses[instruction->mutable_operand(2)];
  }
  const std::vector<Scatter> scatters = ScattersIn(computation);
  for (const Scatter& scatter : scatters) uses[Original(scatter.ids)] += gains(scatter);
  for (auto found = scatters.rbegin(); found != scatters.rend(); ++found) {
    const Scatter& scatter = *found;
    if (!gains(scatter) || (uses[Original(scatter.ids)] < 2 && !IsSameInEachTurn(scatter.ids)))
      continue;
    const EdgeGroups groups = scatter.Group();
    scatter.ReplaceWith(
        groups.Reduce(scatter.attributes.reduction, scatter.data, scatter.indices, scatter.weights),
        groups.sizes_to_check);
  }
}

// The gradient of a sum over a bag repeats one row for each of its items.
void ReadRepeatedUpdates(xla::HloComputation& computation) {
  for (HloInstruction* call : computation.MakeInstructionPostOrder()) {
    if (!call->IsCustomCall(target::AddRows::kName)) continue;
    HloInstruction *updates = call->mutable_operand(3), *indices = call->mutable_operand(4);
    if (indices->opcode() != HloOpcode::kIota || ElementTypeOf(updates) != xla::F32 ||
        SizesOf(updates)[0] != ElementsOf(indices) || ElementsOf(indices) < kLeastEdges)
      continue;
    const Formula formula(updates, ElementsOf(indices), [](auto) { return true; });
    const Term& whole = formula.terms().back();
    if (whole.kind != Term::Kind::kRepeated || !formula.IsWholeRow(whole)) continue;
    auto operands = call->operands();
    operands[3] = Reshaped(whole.array, {formula.edges / whole.repeats, formula.width});
    operands[4] = formula.IndicesOf(whole);
    HloInstruction* better =
        NewCall(call, target::AddRows{}, {operands.begin(), operands.end()}, call->shape());
    xla::Cast<xla::HloCallableInstruction>(better)->set_output_to_operand_aliasing(
        call->output_operand_aliasing());
    ThrowIfError(call->ReplaceAllUsesWith(better));
  }
}

bool HasManyEdges(const xla::HloComputation* computation) {
  return absl::c_any_of(computation->instructions(), [](HloInstruction* instruction) {
    const auto gather = RowGather::Of(instruction);
    return (gather && gather->count() >= kLeastEdges) || Scatter::Of(instruction) ||
           instruction->IsCustomCall(target::AddRows::kName);
  });
}

void ComputeBeforeBroadcasts(xla::HloComputation& computation) {
  absl::c_for_each(computation.MakeInstructionPostOrder(), ComputeBeforeBroadcast);
}

}  // namespace

bool FuseEdges(xla::HloModule& module,
               absl::FunctionRef<std::vector<xla::HloComputation*>(xla::HloModule&)> bodies_of) {
  if (absl::c_none_of(bodies_of(module), HasManyEdges)) return false;
  const auto tidy = [&] {
    ValueOrThrow(xla::HloDCE().Run(&module));
    ValueOrThrow(xla::HloCSE(/*is_layout_sensitive=*/false).Run(&module));
  };
  for (const auto step :
       {ComputeBeforeBroadcasts, FuseSoftmaxes, DropRepeatedCalls, SplitJoinedScatters,
        ComputePerNode, SpellOutEdgeProducts, AddEdgePrograms, ReadRepeatedUpdates, ShareGroupings,
        DropRepeatedCalls}) {
    for (xla::HloComputation* body : bodies_of(module)) step(*body);
    tidy();
  }
  // A loop that gets more operands is made anew, with all that is in it, so inner ones come first.
  const std::vector<xla::HloComputation*> bodies = bodies_of(module);
  for (auto body = bodies.rbegin(); body != bodies.rend(); ++body) {
    for (HloInstruction* instruction : (*body)->MakeInstructionPostOrder()) {
      if (instruction->opcode() == HloOpcode::kWhile) GroupBefore(instruction);
    }
    ValueOrThrow(xla::TupleSimplifier().Run(&module));
  }
  tidy();
  return true;
}

}  // namespace txo::fusion
