#include "cc/fusion/edges/formula.h"
#include "cc/fusion/edges/grouping.h"
#include "cc/fusion/edges/programs.h"
#include "cc/fusion/nodes.h"

namespace txo::fusion {
namespace {

// Axis i of the result is the axis `axes[i]` of the array.
HloInstruction* WithAxes(HloInstruction* array, const Shape& axes) {
  Shape sizes;
  for (int64_t axis : axes) sizes.push_back(SizesOf(array)[axis]);
  return array->parent()->AddInstruction(
      HloInstruction::CreateTranspose(ArrayShape(ElementTypeOf(array), sizes), array, axes));
}

// The place of each number in the sorted list of them.
Shape RanksOf(const Shape& numbers) {
  Shape ranks;
  for (int64_t number : numbers)
    ranks.push_back(absl::c_count_if(numbers, [&](int64_t other) { return other < number; }));
  return ranks;
}

// Its axis i goes to `places[i]`, in any order.
HloInstruction* Placed(HloInstruction* array, const Shape& sizes, Shape places) {
  const Shape ranks = RanksOf(places);
  Shape axes(places.size());
  for (size_t axis = 0; axis < places.size(); ++axis) axes[ranks[axis]] = axis;
  absl::c_sort(places);
  return Stretched(WithAxes(array, axes), sizes, places);
}

HloInstruction* SumOver(HloInstruction* array, const Shape& axes) {
  if (axes.empty()) return array;
  xla::HloComputation::Builder adder("add");
  const xla::Shape scalar = ArrayShape(xla::F32, {});
  const auto parameter = [&](int number) {
    return adder.AddInstruction(
        HloInstruction::CreateParameter(number, scalar, Concat("x", number)));
  };
  HloInstruction *first = parameter(0), *second = parameter(1);
  adder.AddInstruction(HloInstruction::CreateBinary(scalar, HloOpcode::kAdd, first, second));
  HloInstruction* zero = array->parent()->AddInstruction(
      HloInstruction::CreateConstant(xla::LiteralUtil::CreateR0(0.0f)));
  const xla::Shape shape = xla::ShapeUtil::FilterDimensions(
      [&](int64_t axis) { return !absl::c_linear_search(axes, axis); }, array->shape());
  return array->AddInstruction(HloInstruction::CreateReduce(
      shape, array, zero, axes,
      array->GetModule()->AddComputationAndUnifyNamesAndIds(adder.Build(), false)));
}

// A product is spelt out in the axes of its larger operand, followed by the other's free ones.
void SpellOut(HloInstruction* dot, const absl::flat_hash_set<int64_t>& edge_counts) {
  const xla::DotDimensionNumbers& numbers = dot->dot_dimension_numbers();
  const int large = ElementsOf(dot->operand(1)) > ElementsOf(dot->operand(0)), small = 1 - large;
  const auto listed = [](const auto& axes) { return Shape(axes.begin(), axes.end()); };
  const Shape batch[] = {listed(numbers.lhs_batch_dimensions()),
                         listed(numbers.rhs_batch_dimensions())};
  const Shape inner[] = {listed(numbers.lhs_contracting_dimensions()),
                         listed(numbers.rhs_contracting_dimensions())};
  Shape sizes = SizesOf(dot->operand(large));
  const size_t rank = sizes.size();
  Shape places[2] = {Shape(SizesOf(dot->operand(0)).size(), -1),
                     Shape(SizesOf(dot->operand(1)).size(), -1)};
  absl::c_iota(places[large], 0);
  for (const Shape* paired : {batch, inner}) {
    for (size_t i = 0; i < paired[0].size(); ++i)
      places[small][paired[small][i]] = paired[large][i];
  }
  for (size_t axis = 0; axis < places[small].size(); ++axis) {
    if (places[small][axis] >= 0) continue;
    places[small][axis] = sizes.size();
    sizes.push_back(SizesOf(dot->operand(small))[axis]);
  }
  const bool is_outer = inner[0].empty();
  if (rank == 0 || !edge_counts.contains(sizes[0]) || ElementsOf(dot) == 0 ||
      (!is_outer && (Volume(sizes, rank) > 1 || EdgesOf(dot->mutable_operand(large)) != sizes[0])))
    return;

  Shape result_places = batch[large];
  for (int side : {0, 1}) {
    for (int64_t axis = 0; axis < int64_t(places[side].size()); ++axis) {
      if (!absl::c_linear_search(batch[side], axis) && !absl::c_linear_search(inner[side], axis))
        result_places.push_back(places[side][axis]);
    }
  }
  HloInstruction* product = dot->AddInstruction(
      HloInstruction::CreateBinary(ArrayShape(xla::F32, sizes), HloOpcode::kMultiply,
                                   Placed(dot->mutable_operand(0), sizes, places[0]),
                                   Placed(dot->mutable_operand(1), sizes, places[1])));
  ThrowIfError(
      dot->ReplaceAllUsesWith(WithAxes(SumOver(product, inner[large]), RanksOf(result_places))));
}

// So that the edges are on the first axis of what is summed.
void SumBeforeTransposes(HloInstruction* reduce) {
  HloInstruction* array = Original(reduce->mutable_operand(0));
  Shape axes(SizesOf(array).size()), summed, kept;
  absl::c_iota(axes, 0);
  for (; array->opcode() == HloOpcode::kTranspose; array = Original(array->mutable_operand(0))) {
    for (int64_t& axis : axes) axis = array->dimensions(axis);
  }
  if (absl::c_is_sorted(axes) || EdgesOf(array) < kLeastEdges) return;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    (absl::c_linear_search(reduce->dimensions(), axis) ? summed : kept).push_back(axes[axis]);
  ThrowIfError(reduce->ReplaceAllUsesWith(WithAxes(SumOver(array, summed), RanksOf(kept))));
}

}  // namespace

void SpellOutEdgeProducts(xla::HloComputation& computation) {
  absl::flat_hash_set<int64_t> edge_counts;
  const auto is_float = [](const HloInstruction* array) {
    return ElementTypeOf(array) == xla::F32;
  };
  for (HloInstruction* instruction : computation.MakeInstructionPostOrder()) {
    const auto gather = RowGather::Of(instruction);
    if (gather && gather->count() >= kLeastEdges) edge_counts.insert(gather->count());
    if (edge_counts.empty() || !is_float(instruction) || KeepsXla(instruction)) continue;
    if (instruction->opcode() == HloOpcode::kDot &&
        absl::c_all_of(instruction->operands(), is_float))
      SpellOut(instruction, edge_counts);
    if (CombinerOf(instruction) != HloOpcode::kAdd) continue;
    // The gradient of an einsum sums over no axis at all.
    if (instruction->dimensions().empty()) {
      ThrowIfError(instruction->ReplaceAllUsesWith(instruction->mutable_operand(0)));
    } else {
      SumBeforeTransposes(instruction);
    }
  }
}

}  // namespace txo::fusion
