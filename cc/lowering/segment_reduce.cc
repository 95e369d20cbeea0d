#include "cc/lowering/segment_reduce.h"

#include "cc/lowering/back_end.h"
#include "cc/lowering/checks.h"

namespace txo {
namespace {

// The row splits that the ids are made from, if those name just these segments.
std::optional<XlaOp> SplitsBehind(XlaOp ids, const Extent& segments) {
  const XlaOp call = Unwrapped(ids);
  if (!IsCallOf<target::RowIds>(call) || segments.dynamic) return std::nullopt;
  const XlaOp splits = OperandOf(call, 1);
  const bool fits = Bounds(splits)[0] == segments.bound + 1 &&
                    ids.builder()->IsConstant(OperandOf(call, 0)).value_or(false);
  return fits ? std::optional(splits) : std::nullopt;
}

// The mean of a RaggedTensor sums an array of ones for its divisor.
XlaOp LengthsFrom(XlaOp splits, xla::PrimitiveType type, const Shape& shape) {
  const XlaOp lengths =
      xla::SliceInDim(splits, 1, shape[0] + 1, 1, 0) - xla::SliceInDim(splits, 0, shape[0], 1, 0);
  return BroadcastPrefix(xla::ConvertElementType(lengths, type), shape);
}

}  // namespace

XlaOp EmitSegmentReduce(Context& context, SegmentOperands operands) {
  operands.ids = AsIndices(operands.ids);
  if (operands.indices) operands.indices = AsIndices(*operands.indices);
  const auto& [reduction, data, given_ids, segments, indices, weights] = operands;
  xla::XlaBuilder* builder = context.builder();
  const int id_rank = Rank(given_ids), first_row_axis = indices ? 1 : id_rank;
  const auto match = [&, &ids = given_ids](XlaOp operand, const char* name) {
    return MatchAxes(context, ids, 0, operand, 0, id_rank,
                     Concat("segment_ids has size {} where ", name, " has size {}"));
  };
  const auto bounds = [](const std::optional<XlaOp>& value) {
    return value ? std::optional(Bounds(*value)) : std::nullopt;
  };

  GatheredRows rows{indices ? Padded(data) : match(data, "data")};
  if (indices) rows.indices = match(*indices, "indices");
  if (weights) rows.weights = match(*weights, "weights");
  Shape shape = SegmentRowShape(Bounds(rows.source), Bounds(given_ids), bounds(rows.indices),
                                bounds(rows.weights));
  CheckSegmentCount(segments.bound);
  shape.insert(shape.begin(), segments.bound);

  // A vector's padding is at its end, and is simply not read.
  XlaOp ids =
      id_rank == 1 ? Padded(given_ids) : PaddedWith(given_ids, xla::ScalarLike(given_ids, -1));
  const XlaOp count = id_rank == 1 ? LiveSize(given_ids, 0)
                                   : xla::ConstantR0<int64_t>(builder, Volume(Bounds(ids)));
  XlaOp data_rows = indices ? LiveSize(data, 0) : count;

  bool reaches_further = false;
  std::optional<XlaOp> splits;
  if (id_rank == 1 && BackEndOf(context).calls_own_kernels()) {
    const bool zeros_are_neutral = reduction.combiner == Combiner::kSum &&
                                   reduction.ends.divisor == Divisor::kNone &&
                                   reduction.id_rule == IdRule::kDropNegative;
    GatheredRows fused = indices ? GatheredRows::Pick(data, *rows.indices)
                                 : GatheredRows::Find(rows.source, zeros_are_neutral,
                                                      reduction.combiner >= Combiner::kMax);
    reaches_further = fused.indices && !(indices && fused.indices->IsIdenticalTo(*rows.indices));
    if (reaches_further && indices) {
      // The kernel would check these, but it no longer sees them.
      const XlaOp dropped = xla::Lt(ids, xla::ScalarLike(ids, 0));
      const XlaOp used = xla::Select(dropped, xla::ZerosLike(*rows.indices), *rows.indices);
      CheckIndexRange(context, "indices", WithSizesOf(used, 0, given_ids, 0), data_rows);
    }
    if (reaches_further) data_rows = LiveSize(fused.source, 0);
    if (fused.keep) {
      const XlaOp bad = xla::Ge(ids, xla::ConvertElementType(segments.live, TypeOf(ids)));
      ids = xla::Select(xla::Or(*fused.keep, bad), ids, xla::FullLike(ids, -1));
    }
    if (rows.weights) fused.Scale(*rows.weights);
    rows = fused;
    if (reduction.id_rule == IdRule::kDropNegative && !reduction.IsIntegerMean(DTypeOf(data)))
      splits = SplitsBehind(ids, segments);
  }

  SegmentWork work{reduction, rows, ids, count, data_rows, segments, shape, reaches_further};
  if (splits) work.ids = *splits, work.reduction.id_rule = IdRule::kRowSplits;
  const bool counts = splits && reduction.combiner == Combiner::kSum && !rows.indices &&
                      !rows.weights && reduction.ends.divisor == Divisor::kNone &&
                      IsFullOf(rows.source, 1);
  const XlaOp result = counts ? LengthsFrom(*splits, TypeOf(data), shape)
                              : BackEndOf(context).SegmentReduce(context, work);
  return WithSizesOf(segments.Apply(result, 0), 1, data, first_row_axis);
}

}  // namespace txo
