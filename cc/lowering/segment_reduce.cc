#include "cc/lowering/segment_reduce.h"

#include "cc/lowering/back_end.h"
#include "cc/lowering/checks.h"

namespace txo {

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
  if (id_rank == 1 && BackEndOf(context).calls_own_kernels()) {
    const bool zeros_are_neutral = reduction.combiner == Combiner::kSum &&
                                   reduction.ends.divisor == Divisor::kNone &&
                                   reduction.id_rule == IdRule::kDropNegative;
    GatheredRows fused = indices ? GatheredRows::Pick(data, *rows.indices)
                                 : GatheredRows::Find(rows.source, zeros_are_neutral);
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
  }

  const XlaOp result = BackEndOf(context).SegmentReduce(
      context, {reduction, rows, ids, count, data_rows, segments, shape, reaches_further});
  return WithSizesOf(segments.Apply(result, 0), 1, data, first_row_axis);
}

}  // namespace txo
