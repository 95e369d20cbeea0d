// The dense and sparse segment reductions, and their gradients.
#include "cc/kernels/segment_splits.h"
#include "cc/lowering/back_end.h"
#include "cc/lowering/checks.h"
#include "cc/lowering/padding/guard.h"
#include "cc/lowering/padding/numbers.h"
#include "cc/lowering/segment_reduce.h"

namespace txo {
namespace {

Reduction ReductionOf(const Context& context, bool sorted) {
  return Reduction::Named(TraitsOf(context)["reduction"], sorted);
}

XlaOp VectorInput(Context& context, int input, const char* name) {
  const XlaOp value = context.Input(input);
  if (Rank(value) != 1)
    throw InvalidArgument(name, " should be a vector, not ", ShapeText(Bounds(value)));
  return value;
}

// The result of a sorted op has a row for each id from 0 to the last. The planner has the host
// count them before the compiled code runs; without Python, ids that are not constant get a bound.
Extent RowsOfSorted(Context& context, int input) {
  const XlaOp ids = AsIndices(VectorInput(context, input, "segment_ids"));
  xla::XlaBuilder* builder = context.builder();
  std::vector<int64_t> known;
  if (Bounds(ids)[0] == 0 || (IsStatic(ids) && builder->IsConstant(ids).value_or(false) &&
                              context.ConstantInputAsIntVector(input, &known).ok())) {
    const int64_t rows = known.empty() ? 0 : std::max<int64_t>(known.back() + 1, 0);
    return Extent::Static(builder, rows);
  }
  constexpr int64_t kSmallestBound = 1024;
  const int64_t bound = std::max(Bounds(ids)[0], kSmallestBound);
  const XlaOp count = LiveSize(ids, 0), one = xla::One(builder, xla::S32),
              none = xla::ScalarLike(ids, -1);
  const XlaOp last =
      xla::Select(xla::Ge(count, one),
                  xla::Reshape(xla::DynamicSlice(Padded(ids), {count - one}, {1}), {}), none);
  const XlaOp highest = xla::ScalarLike(ids, bound - 1);
  FailIf(context, xla::Gt(last, highest),
         Concat("The segment id {} is past the ", bound,
                " rows that were compiled for. Import "
                "tf_xla_ops, or give the row count with txo.segment_sum(num_segments=)"),
         {last});
  return {bound, xla::ConvertElementType(xla::Clamp(none, last, highest), xla::S32) + one, true};
}

void SetReduced(Context& context, SegmentOperands operands) {
  context.SetOutput(0, EmitSegmentReduce(context, std::move(operands)));
}

void LowerUnsorted(Context& context) {
  if (FoldIfConstant(context)) return;
  SetReduced(context, {ReductionOf(context, false), context.Input(0), context.Input(1),
                       SizeInput(context, 2)});
}
const Register kUnsorted({"UnsortedSegmentSum", "UnsortedSegmentProd", "UnsortedSegmentMax",
                          "UnsortedSegmentMin"},
                         LowerUnsorted, Role::kChecked);

void LowerSorted(Context& context) {
  if (FoldIfConstant(context)) return;
  SetReduced(context, {ReductionOf(context, true), context.Input(0), context.Input(1),
                       RowsOfSorted(context, 1)});
}
const Register kSorted({"SegmentSum", "SegmentMean", "SegmentProd", "SegmentMax", "SegmentMin"},
                       LowerSorted, Role::kChecked);

void LowerSparse(Context& context) {
  const Extent segments =
      context.num_inputs() > 3 ? SizeInput(context, 3) : RowsOfSorted(context, 2);
  SetReduced(context, {ReductionOf(context, true), context.Input(0),
                       VectorInput(context, 2, "segment_ids"), segments, context.Input(1)});
}
const Register kSparse({"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}, LowerSparse,
                       Role::kChecked);
const Register kSparseWithCount({"SparseSegmentSumWithNumSegments",
                                 "SparseSegmentMeanWithNumSegments",
                                 "SparseSegmentSqrtNWithNumSegments"},
                                LowerSparse, Role::kChecked, {"num_segments"});

void LowerOwn(Context& context) {
  if (FoldIfConstant(context)) return;
  const tf::NodeDef& node = NodeOf(context);
  SegmentOperands operands{
      Reduction::Named(Attr<std::string>(node, "reduction"), Attr<bool>(node, "sorted")),
      context.Input(0), context.Input(1), SizeInput(context, 2)};
  if (Attr<int>(node, "has_indices")) operands.indices = context.Input(3);
  if (Attr<int>(node, "has_weights")) operands.weights = context.Input(context.num_inputs() - 1);
  SetReduced(context, operands);
}
const Register kOwn({"TxoSegmentReduce"}, LowerOwn, Role::kChecked, {"num_segments"});

void LowerRowIds(Context& context) {
  CheckSplitsShape(Bounds(context.Input(0)));
  const Extent rows = SizeInput(context, 1);
  if (rows.bound < 0) throw InvalidArgument("rows must not be negative, but it is ", rows.bound);
  context.SetOutput(0, rows.Apply(BackEndOf(context).RowIds(context, context.Input(0), rows), 0));
}
const Register kRowIds({"TxoRowIds"}, LowerRowIds, Role::kChecked, {"rows"});

// For ids that are a vector, and static operands of one bound.
XlaOp SoftmaxInSteps(Context& context, XlaOp logits, XlaOp ids, const Extent& segments) {
  const auto reduced = [&](Combiner combiner, XlaOp rows) {
    return Padded(EmitSegmentReduce(context, {{combiner}, rows, ids, segments}));
  };
  const XlaOp maxima = reduced(Combiner::kMax, logits), zeros = xla::ZerosLike(logits);
  const XlaOp shifts = xla::Select(xla::IsFinite(maxima), maxima, xla::ZerosLike(maxima));
  const XlaOp powers = xla::Exp(logits - TakeRows(shifts, ids));
  const XlaOp kept = BroadcastPrefix(xla::Ge(ids, xla::ScalarLike(ids, 0)), Bounds(logits));
  return xla::Select(kept, powers / TakeRows(reduced(Combiner::kSum, powers), ids), zeros);
}

void LowerSegmentSoftmax(Context& context) {
  const XlaOp given = context.Input(0), given_ids = context.Input(1);
  const Extent segments = SizeInput(context, 2);
  CheckSegmentCount(segments.bound);
  const XlaOp matched = MatchAxes(context, given_ids, 0, given, 0, Rank(given_ids),
                                  "segment_ids has size {} where data has size {}");
  const Shape row = SegmentRowShape(Bounds(matched), Bounds(given_ids), std::nullopt, std::nullopt);
  const Shape flat{Volume(Bounds(given_ids)), Volume(row)}, per_segment{segments.bound, flat[1]};
  const XlaOp logits = xla::Reshape(matched, flat);
  const XlaOp ids = xla::Reshape(PaddedWith(given_ids, xla::ScalarLike(given_ids, -1)), {flat[0]});
  XlaOp shares;
  if (BackEndOf(context).calls_own_kernels()) {
    const XlaOp count = xla::ConstantR0(context.builder(), flat[0]);
    const Spec each_row{DType::kFloat32, flat}, each_segment{DType::kFloat32, per_segment};
    shares =
        CustomCall(target::SegmentSoftmax{true},
                   {SizesVector(context.builder(), {count, count, segments.live}), logits, ids},
                   {each_segment, each_row, each_segment, each_row})
            .Emit(context)[3];
  } else {
    shares = SoftmaxInSteps(context, logits, ids, segments);
  }
  shares = WithBounds(xla::Reshape(shares, Bounds(matched)), Bounds(given));
  context.SetOutput(0, WithSizesOf(shares, 0, given, 0));
}
const Register kSegmentSoftmax({"TxoSegmentSoftmax"}, LowerSegmentSoftmax, Role::kChecked,
                               {"num_segments"});

constexpr Reduction kStrictSum{Combiner::kSum, {}, IdRule::kNonNegative};

// The gradient of a sparse segment op is another, with indices and ids swapped.
XlaOp SparseGradient(Context& context, XlaOp targets, Extent rows) {
  const XlaOp gradient = context.Input(0), ids = VectorInput(context, 2, "segment_ids");
  if (Rank(gradient) == 0) throw InvalidArgument("grad must have rows, but it is a scalar");
  SegmentOperands operands{kStrictSum, gradient, targets, rows, ids};
  const Divisor divisor = ReductionOf(context, true).ends.divisor;
  if (divisor != Divisor::kNone) {
    const xla::PrimitiveType wide = TypeOf(AccumulatorOf(DTypeOf(gradient)));
    const XlaOp one = xla::One(context.builder(), wide);
    const XlaOp ones = WithSizesOf(xla::Broadcast(one, Bounds(ids)), 0, ids, 0);
    const XlaOp counts = xla::Max(
        Padded(EmitSegmentReduce(context, {kStrictSum, ones, ids, Extent::OfAxis(gradient, 0)})),
        one);
    const XlaOp scale = divisor == Divisor::kCount ? one / counts : xla::Rsqrt(counts);
    const XlaOp scaled =
        xla::ConvertElementType(Padded(gradient), wide) * BroadcastPrefix(scale, Bounds(gradient));
    operands.data = WithSizesOf(xla::ConvertElementType(scaled, TypeOf(gradient)), 0, gradient, 0);
  }
  return EmitSegmentReduce(context, operands);
}

void LowerSparseGradient(Context& context) {
  context.SetOutput(
      0, SparseGradient(context, VectorInput(context, 1, "indices"), SizeInput(context, 3)));
}
const Register kSparseGradient({"SparseSegmentSumGrad", "SparseSegmentMeanGrad",
                                "SparseSegmentSqrtNGrad"},
                               LowerSparseGradient, Role::kChecked, {"output_dim0"});

// This form returns only the rows that the indices name.
void LowerCompactGradient(Context& context) {
  const XlaOp indices = AsIndices(VectorInput(context, 1, "indices"));
  const Extent limit = SizeInput(context, 3);
  CheckSegmentCount(limit.bound);
  CheckIndexRange(context, "indices", indices, limit.live);
  const int64_t bound = std::min(Bounds(indices)[0], limit.bound);
  const std::vector<XlaOp> ranked =
      BackEndOf(context).RankIndices(context, indices, bound, limit.bound);
  const Extent rows{bound, ranked[0], true};
  context.SetOutput(0, SparseGradient(context, WithSizesOf(ranked[2], 0, indices, 0), rows));
  context.SetOutput(1,
                    rows.Apply(xla::ConvertElementType(ranked[1], context.output_xla_type(1)), 0));
}
const Register kCompactGradient({"SparseSegmentSumGradV2", "SparseSegmentMeanGradV2",
                                 "SparseSegmentSqrtNGradV2"},
                                LowerCompactGradient, Role::kChecked, {"dense_output_dim0"});

void LowerSparseMatMul(Context& context) {
  const XlaOp coordinates = context.Input(0);
  XlaOp values = VectorInput(context, 1, "a_values"), dense = context.Input(3);
  std::vector<int64_t> shape;
  ThrowIfError(context.ConstantInputAsIntVector(2, &shape));
  if (shape.size() != 2 || Rank(dense) != 2 || Rank(coordinates) != 2 ||
      Bounds(coordinates)[1] != 2) {
    throw InvalidArgument("A sparse product needs two matrices");
  }
  const int adjoint_a = Attr<bool>(NodeOf(context), "adjoint_a");
  values = WithSizesOf(xla::MaybeConjugate(Padded(values), adjoint_a), 0, values, 0);
  if (!IsStatic(dense) || IsDynamic(coordinates, 1)) throw NeedsExactSizes();
  if (Attr<bool>(NodeOf(context), "adjoint_b"))
    dense = xla::MaybeConjugate(xla::Transpose(dense, {1, 0}), true);
  if (shape[1 - adjoint_a] != Bounds(dense)[0]) {
    throw InvalidArgument("Cannot multiply A and B because inner dimension does not match: ",
                          shape[1 - adjoint_a], " vs. ", Bounds(dense)[0]);
  }
  const auto column = [&](int i) {
    const XlaOp slice = xla::SliceInDim(Padded(coordinates), i, i + 1, 1, 1);
    return WithSizesOf(xla::Reshape(slice, {Bounds(coordinates)[0]}), 0, coordinates, 0, 1);
  };
  const Extent rows = Extent::Static(context.builder(), shape[adjoint_a]);
  SetReduced(context, {kStrictSum, dense, column(adjoint_a), rows, column(1 - adjoint_a), values});
}
const Register kSparseMatMul({"SparseTensorDenseMatMul"}, LowerSparseMatMul, Role::kChecked,
                             {"a_shape"});

}  // namespace
}  // namespace txo
