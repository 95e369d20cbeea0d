// Ops that work along one axis: sorting, scans, searches, softmax, counts and short sums.
#include "cc/lowering/padding/sized.h"
#include "cc/lowering/rules/kernel_calls.h"
#include "cc/lowering/segment_reduce.h"

namespace txo {
namespace {

// Below this, XLA can fuse the op with its neighbours, or work it out when it compiles.
constexpr int64_t kLeastForLines = 256;

bool IsLargeAndOrdinary(Context& context, XlaOp value) {
  constexpr xla::PrimitiveType kTypes[] = {xla::F32, xla::F64, xla::S32, xla::S64};
  return absl::c_linear_search(kTypes, TypeOf(value)) && Rank(value) > 0 &&
         IsWorthOwnKernel(context, Volume(Bounds(value)), kLeastForLines);
}

bool LowerTopK(Context& context, int64_t k) {
  const XlaOp input = context.Input(0);
  const DType index_type = DTypeOf(context.expected_output_dtype(1));
  if (!IsLargeAndOrdinary(context, input) || SizeOf(index_type) < 4) return false;
  Shape shape = Bounds(input);
  if (k < 1 || k > shape.back()) return false;
  if (FoldIfConstant(context)) return true;
  shape.back() = k;
  std::vector<Spec> specs{{DTypeOf(input), shape}};
  if (UsesOf(context, 1) > 0) specs.push_back({index_type, shape});
  auto results = EmitOwnKernel(context, CustomCall(target::TopK{}, {input}, specs), "sorting");
  results.resize(2, xla::Broadcast(xla::Zero(context.builder(), TypeOf(index_type)), shape));
  for (int i : {0, 1}) context.SetOutput(i, results[i]);
  return true;
}
const BetterRule kTopKRule("top_k", [](Context& context) {
  return LowerTopK(context, ConstantScalar(context, 1));
});

// On a CPU, XLA's approximation is the exact result.
const BetterRule kApproximateTopKRule("approximate_top_k", [](Context& context) {
  const tf::NodeDef& node = NodeOf(context);
  const int64_t axis = Attr<int64_t>(node, "reduction_dimension");
  return Attr<bool>(node, "is_max_k") && Attr<bool>(node, "aggregate_to_topk") &&
         (axis == -1 || axis == Rank(context.Input(0)) - 1) &&
         LowerTopK(context, Attr<int64_t>(node, "k"));
});

bool LowerScan(Context& context) {
  const XlaOp input = context.Input(0);
  if (!IsLargeAndOrdinary(context, input)) return false;
  if (FoldIfConstant(context)) return true;
  const target::Scan scan{
      TraitsOf(context)["reduction"] == "sum" ? Combiner::kSum : Combiner::kProd,
      AxisAmong(ConstantScalar(context, 1), Rank(input)), Attr<bool>(NodeOf(context), "exclusive"),
      Attr<bool>(NodeOf(context), "reverse")};
  const CustomCall call(scan, {input}, {{DTypeOf(input), Bounds(input)}});
  context.SetOutput(0, EmitOwnKernel(context, call, "long scans")[0]);
  return true;
}
const BetterRule kOwnScanRule("scan", LowerScan);

template <bool kUpper>
bool LowerSearch(Context& context) {
  const XlaOp sorted = context.Input(0), values = context.Input(1);
  if (Rank(sorted) != 2 || Rank(values) != 2 || Bounds(sorted)[0] != Bounds(values)[0] ||
      !(IsLargeAndOrdinary(context, sorted) || IsLargeAndOrdinary(context, values)))
    return false;
  if (FoldIfConstant(context)) return true;
  const CustomCall call(target::SearchSorted{kUpper}, {sorted, values},
                        {{DTypeOf(context.expected_output_dtype(0)), Bounds(values)}});
  context.SetOutput(0, EmitOwnKernel(context, call, "many searches")[0]);
  return true;
}
const BetterRule kLowerBoundRule("lower_bound", LowerSearch<false>);
const BetterRule kUpperBoundRule("upper_bound", LowerSearch<true>);

// Counts the boundaries that a value is not below, so that a NaN gets the last bucket.
bool LowerBucketize(Context& context) {
  constexpr size_t kMostBoundaries = 64;
  const auto boundaries = Attr<std::vector<float>>(NodeOf(context), "boundaries");
  const auto is_nan = [](float boundary) { return std::isnan(boundary); };
  if (boundaries.size() > kMostBoundaries || !absl::c_is_sorted(boundaries) ||
      absl::c_any_of(boundaries, is_nan))
    return false;
  XlaOp values = context.Input(0);
  // The kernel compares an integer with a float as C++ does.
  if (TypeOf(values) != xla::F64) values = xla::ConvertElementType(values, xla::F32);
  XlaOp count = xla::Broadcast(xla::Zero(context.builder(), xla::S32), Bounds(values));
  for (float boundary : boundaries)
    count = count +
            xla::ConvertElementType(~xla::Lt(values, xla::ScalarLike(values, boundary)), xla::S32);
  context.SetOutput(0, count);
  return true;
}
const BetterRule kBucketizeRule("bucketize", LowerBucketize);

template <bool kLog>
bool LowerSoftmax(Context& context) {
  XlaOp logits = context.Input(0);
  const xla::PrimitiveType type = TypeOf(logits);
  if (IsHalf(DTypeOf(logits))) logits = xla::ConvertElementType(logits, xla::F32);
  if (TypeOf(logits) != xla::F32 || !IsLargeAndOrdinary(context, logits)) return false;
  const CustomCall call(target::Softmax{kLog}, {logits}, {{DType::kFloat32, Bounds(logits)}});
  const XlaOp shares = EmitOwnKernel(context, call, "large arrays of floats")[0];
  context.SetOutput(0, type == xla::F32 ? shares : xla::ConvertElementType(shares, type));
  return true;
}
const BetterRule kOwnSoftmaxRule("softmax", LowerSoftmax<false>);
const BetterRule kLogSoftmaxRule("log_softmax", LowerSoftmax<true>);

bool LowerBincount(Context& context) {
  const XlaOp values = context.Input(0), weights = context.Input(2);
  const int64_t count = Volume(Bounds(values)), bins = ConstantScalar(context, 1);
  const bool has_weights = Volume(Bounds(weights)) > 0;
  bool binary = false;
  tf::TryGetNodeAttr(NodeOf(context), "binary_output", &binary);
  if (binary || Rank(values) != 1 || bins < 0 || bins >= INT32_MAX ||
      (has_weights && Bounds(weights) != Bounds(values)) ||
      !IsWorthOwnKernel(context, count, 1 << 14))
    return false;
  Reduction sum;
  sum.id_rule = IdRule::kNonNegative;
  // One more bin takes the values that are too large.
  const XlaOp totals = EmitSegmentReduce(
      context, {sum, has_weights ? weights : xla::Broadcast(xla::ScalarLike(weights, 1), {count}),
                xla::Min(values, xla::ScalarLike(values, bins)),
                Extent::Static(context.builder(), bins + 1)});
  context.SetOutput(0, xla::SliceInDim(totals, 0, bins, 1, 0));
  return true;
}
const BetterRule kBincountRule("bincount", LowerBincount);

// Whether the value is a few steps from an op on all pairs, such as x[:, None] - y[None].
bool ComesFromPairs(XlaOp value, int steps = 3) {
  value = Unwrapped(value);
  if (steps == 0 || !(Is(value, "subtract") || Is(value, "multiply") || Is(value, "abs")))
    return false;
  const XlaOp first = OperandOf(value, 0), last = OperandOf(value, !Is(value, "abs"));
  return (Is(first, "broadcast") && Is(last, "broadcast")) || ComesFromPairs(first, steps - 1) ||
         ComesFromPairs(last, steps - 1);
}

// XLA's reductions take several nanoseconds for each result, however few its terms, and distances
// in space have only three. As a sum of slices, this joins the loop that makes the terms.
bool LowerShortSum(Context& context) {
  constexpr int64_t kLeastElements = 1 << 13, kMostTerms = 7, kMostTermsOfPairs = 16;
  const XlaOp input = context.Input(0);
  const Shape shape = Bounds(input);
  if ((TypeOf(input) != xla::F32 && TypeOf(input) != xla::F64) || Volume(shape) < kLeastElements)
    return false;
  const std::optional<tf::Tensor> known = KnownTensor(context, 1);
  if (!known || known->dims() > 1) return false;
  std::set<int> axes, long_axes;
  for (int64_t i = 0; i < known->NumElements(); ++i) {
    const int axis = AxisAmong(ArrayOf(*known).IndexAt(i), shape.size());
    if (!axes.insert(axis).second) return false;
    if (shape[axis] > 1) long_axes.insert(axis);
  }
  if (long_axes.size() != 1) return false;
  const int axis = *long_axes.begin();
  const bool is_distance = axis + 1 == Rank(input) && ComesFromPairs(input);
  if (shape[axis] > (is_distance ? kMostTermsOfPairs : kMostTerms)) return false;

  XlaOp total = xla::SliceInDim(input, 0, 1, 1, axis);
  for (int64_t i = 1; i < shape[axis]; ++i)
    total = total + xla::SliceInDim(input, i, i + 1, 1, axis);
  Shape kept;
  for (int i = 0; i < Rank(input); ++i) {
    if (!axes.count(i)) kept.push_back(shape[i]);
  }
  context.SetOutput(0,
                    Attr<bool>(NodeOf(context), "keep_dims") ? total : xla::Reshape(total, kept));
  return true;
}
const BetterRule kShortSumRule("short_sum", LowerShortSum);

}  // namespace
}  // namespace txo
