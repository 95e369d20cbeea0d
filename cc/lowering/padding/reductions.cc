// Ops that combine the elements along an axis. Its padding gets a value that changes nothing.
#include "cc/lowering/padding/sized.h"

namespace txo {
namespace {

XlaOp NeutralFor(Context& context, const std::string& reduction, XlaOp like) {
  if (reduction == "max") return xla::MinValue(context.builder(), TypeOf(like));
  if (reduction == "min") return xla::MaxValue(context.builder(), TypeOf(like));
  return xla::ScalarLike(like, reduction == "prod" ? 1 : 0);
}

void ZeroPadding(Sized& value, int axis) {
  value.FillPadding(axis, xla::ScalarLike(value.data, 0));
}

struct ReducedAxes {
  // Fills the padding of the axes that the node reduces.
  ReducedAxes(Context& context, Sized& value, const std::string& reduction) {
    std::set<int> named;
    for (int64_t axis : KnownInput(context, 1)) {
      if (!named.insert(AxisAmong(axis, value.rank())).second)
        throw InvalidArgument("Axis ", axis, " is reduced twice");
    }
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (!named.count(axis)) {
        result.push_back(value.axes[axis]);
        continue;
      }
      value.FillPadding(axis, NeutralFor(context, reduction, value.data));
      axes.push_back(axis);
      sizes.push_back(value.axes[axis]);
      if (Attr<bool>(NodeOf(context), "keep_dims"))
        result.push_back(Extent::Static(context.builder(), 1));
    }
  }

  Shape axes;
  Extents sizes, result;
};

void PadReduce(Context& context) {
  Sized value(context.Input(0));
  const ReducedAxes reduced(context, value, TraitsOf(context)["reduction"]);
  SetSizedOutput(context, 0, {StockResultsFor(context, {value})[0], reduced.result});
}
const PaddingRule kReduceRule("reduce", PadReduce);

void PadMean(Context& context) {
  Sized value(context.Input(0));
  const ReducedAxes reduced(context, value, "sum");
  const xla::PrimitiveType type = TypeOf(value.data);
  const bool is_integer = xla::primitive_util::IsIntegralType(type);
  const xla::PrimitiveType wide_integer = type == xla::U64 ? xla::U64 : xla::S64;
  const XlaOp wide = xla::ConvertElementType(
      value.data, is_integer ? wide_integer : TypeOf(AccumulatorOf(DTypeOf(value.data))));
  const XlaOp total =
      xla::Reduce(wide, xla::ScalarLike(wide, 0),
                  xla::CreateScalarAddComputation(TypeOf(wide), context.builder()), reduced.axes);
  XlaOp count = ProductOf(context.builder(), reduced.sizes).live;
  // The mean of no integers is 0.
  if (is_integer) count = xla::Max(count, xla::ScalarLike(count, 1));
  const XlaOp mean =
      xla::ConvertElementType(total / xla::ConvertElementType(count, TypeOf(wide)), type);
  SetSizedOutput(context, 0, {xla::Reshape(mean, BoundsOf(reduced.result)), reduced.result});
}
const PaddingRule kMeanRule("mean", PadMean);

void PadL2Loss(Context& context) {
  const XlaOp value = context.Input(0);
  context.SetOutput(0,
                    StockResults(context, {{0, PaddedWith(value, xla::ScalarLike(value, 0))}})[0]);
}
const PaddingRule kL2LossRule("l2_loss", PadL2Loss);

void PadScan(Context& context) {
  Sized value(context.Input(0));
  value.FillPadding(AxisAmong(KnownInput(context, 1).at(0), value.rank()),
                    NeutralFor(context, TraitsOf(context)["reduction"], value.data));
  SetSizedOutput(context, 0, {StockResultsFor(context, {value})[0], value.axes});
}
const PaddingRule kScanRule("scan", PadScan);

void PadSoftmax(Context& context) {
  Sized value(context.Input(0));
  value.FillPadding(AxisAmong(-1, value.rank()), NeutralFor(context, "max", value.data));
  SetSizedOutput(context, 0, {StockResultsFor(context, {value})[0], value.axes});
}
const PaddingRule kSoftmaxRule("softmax", PadSoftmax);

int FeatureAxis(Context& context, const Sized& value) {
  return AxisAmong(Attr<std::string>(NodeOf(context), "data_format") == "NCHW" ? 1 : -1,
                   value.rank());
}

void PadBiasAdd(Context& context) {
  Sized value(context.Input(0)), bias(context.Input(1));
  MatchSizes(context, value, FeatureAxis(context, value), bias, 0);
  SetSizedOutput(context, 0, {StockResultsFor(context, {value, bias})[0], value.axes});
}
const PaddingRule kBiasAddRule("bias_add", PadBiasAdd);

void PadBiasAddGrad(Context& context) {
  Sized value(context.Input(0));
  for (int axis = 0; axis < value.rank(); ++axis) ZeroPadding(value, axis);
  SetSizedOutput(context, 0,
                 {StockResultsFor(context, {value})[0], {value.axes[FeatureAxis(context, value)]}});
}
const PaddingRule kBiasAddGradRule("bias_add_grad", PadBiasAddGrad);

// Only the number of examples may be dynamic.
void PadCrossEntropy(Context& context) {
  std::vector<Sized> operands = SizedInputs(context, 2);
  Sized &logits = operands[0], &labels = operands[1];
  if (logits.rank() != 2 || !IsStatic(context.Input(0), 1) || !IsStatic(context.Input(1), 1))
    throw NeedsExactSizes();
  Extents sizes;
  if (xla::primitive_util::IsIntegralType(TypeOf(labels.data))) {
    MatchSizes(context, logits, 0, labels, 0);
    sizes = logits.axes;
  } else {
    sizes = BroadcastSizes(context, operands);
  }
  const std::vector<XlaOp> results = StockResultsFor(context, operands);
  SetSizedOutput(context, 0, {results[0], {sizes[0]}});
  SetSizedOutput(context, 1, {results[1], sizes});
}
const PaddingRule kCrossEntropyRule("cross_entropy", PadCrossEntropy);

void PadMatMul(Context& context) {
  std::vector<Sized> operands = SizedInputs(context, 2);
  Sized &a = operands[0], &b = operands[1];
  const auto is_set = [&](const char* plain, const char* batched) {
    return Attr<bool>(NodeOf(context), NodeOf(context).attr().contains(plain) ? plain : batched);
  };
  const int a_inner = AxisAmong(is_set("transpose_a", "adj_x") ? -2 : -1, a.rank()),
            b_inner = AxisAmong(is_set("transpose_b", "adj_y") ? -1 : -2, b.rank());
  const auto other_axis = [](const Sized& matrix, int inner) {
    return matrix.axes[AxisAmong(inner == matrix.rank() - 1 ? -2 : -1, matrix.rank())];
  };
  const Extents matrix{other_axis(a, a_inner), other_axis(b, b_inner)};
  MatchSizes(context, a, a_inner, b, b_inner);
  ZeroPadding(a, a_inner);
  ZeroPadding(b, b_inner);
  const Extents batch = BroadcastSizes(context, operands, 2);
  SetSizedOutput(context, 0, {StockResultsFor(context, operands)[0], Joined({batch, matrix})});
}
const PaddingRule kMatMulRule("matmul", PadMatMul);

}  // namespace
}  // namespace txo
