// Ops that treat each element alone, and the broadcasts between them.
#include "cc/lowering/padding/sized.h"

namespace txo {
namespace {

void PadElementwise(Context& context) {
  std::vector<Sized> operands = SizedInputs(context, context.num_inputs());
  const Extents sizes = BroadcastSizes(context, operands);
  SetSizedOutput(context, 0, {StockResultsFor(context, operands)[0], sizes});
}
const PaddingRule kElementwiseRule("elementwise", PadElementwise);

// An operand of lower rank, such as the condition of a Select, matches the first axes.
void PadSameShape(Context& context) {
  std::vector<Sized> operands = SizedInputs(context, context.num_inputs());
  Extents sizes;
  for (const Sized& operand : operands) {
    for (size_t axis = 0; axis < operand.axes.size(); ++axis) {
      if (axis == sizes.size()) sizes.push_back(operand.axes[axis]);
      sizes[axis] = SameSize(context, sizes[axis], operand.axes[axis]);
    }
  }
  for (Sized& operand : operands) {
    for (int axis = 0; axis < operand.rank(); ++axis) operand.Resize(axis, sizes[axis]);
  }
  SetSizedOutput(context, 0, {StockResultsFor(context, operands)[0], sizes});
}
const PaddingRule kSameShapeRule("same_shape", PadSameShape);

void PadBroadcastTo(Context& context) {
  Sized value(context.Input(0));
  const Extents sizes = SizesInput(context, 1);
  const int added = sizes.size() - value.rank();
  if (added < 0)
    throw InvalidArgument("Cannot broadcast rank ", value.rank(), " to rank ", sizes.size());
  Shape places;
  for (int axis = 0; axis < value.rank(); ++axis) {
    const Extent &from = value.axes[axis], &to = sizes[added + axis];
    places.push_back(added + axis);
    if (from.IsOne()) continue;
    if (!from.dynamic) {
      SameSize(context, from, to);
    } else if (!from.IsKnownToEqual(to)) {
      FailIf(context, xla::Ne(from.live, to.live) & xla::Ne(from.live, xla::ScalarLike(to.live, 1)),
             "Unable to broadcast an axis of size {} to size {}", {from.live, to.live});
    }
    value.Stretch(axis, to);
  }
  SetSizedOutput(context, 0, {xla::BroadcastInDim(value.data, BoundsOf(sizes), places), sizes});
}
const PaddingRule kBroadcastToRule("broadcast_to", PadBroadcastTo);

// Two shapes, with ones before the shorter.
std::vector<std::pair<Number, Number>> AlignedShapes(Context& context) {
  std::vector<Number> a = NumbersOf(context, 0), b = NumbersOf(context, 1);
  const Number one{xla::ConstantR0<int64_t>(context.builder(), 1), 1, 1, 1};
  const size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), one);
  b.insert(b.begin(), rank - b.size(), one);
  std::vector<std::pair<Number, Number>> pairs;
  for (size_t axis = 0; axis < rank; ++axis) pairs.emplace_back(a[axis], b[axis]);
  return pairs;
}

void PadBroadcastArgs(Context& context) {
  std::vector<XlaOp> sizes;
  for (const auto& [a, b] : AlignedShapes(context)) {
    const Extent size = BroadcastSize(context, a.AsSize(context), b.AsSize(context));
    // As the size of an axis, it keeps its bound for whatever takes it as a shape.
    const XlaOp empty = xla::Broadcast(xla::Zero(context.builder(), xla::PRED), {size.bound});
    sizes.push_back(xla::GetDimensionSize(size.Apply(empty, 0), 0));
  }
  context.SetOutput(0, xla::ConvertElementType(SizesVector(context.builder(), sizes),
                                               context.output_xla_type(0)));
}
const PaddingRule kBroadcastArgsRule("broadcast_args", PadBroadcastArgs);

// Gives the axes that are 1 for sure. Where a size turns out to be 1 only at run time, the Reshape
// that follows does the sum.
void PadBroadcastGradientArgs(Context& context) {
  if (!NodeOf(context).attr().contains(kUnbroadcastsAttr)) throw NeedsExactSizes();
  Shape axes[2];
  int64_t axis = 0;
  for (const auto& [a, b] : AlignedShapes(context)) {
    if (a.known == 1) axes[0].push_back(axis);
    if (b.known == 1) axes[1].push_back(axis);
    ++axis;
  }
  for (int side : {0, 1}) {
    context.SetOutput(
        side, xla::ConvertElementType(xla::ConstantR1<int64_t>(context.builder(), axes[side]),
                                      context.output_xla_type(side)));
  }
}
const PaddingRule kBroadcastGradientArgsRule("broadcast_gradient_args", PadBroadcastGradientArgs);

}  // namespace
}  // namespace txo
