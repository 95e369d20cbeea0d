#include "cc/lowering/back_ends/hlo_helpers.h"
#include "cc/lowering/checks.h"
#include "xla/hlo/builder/lib/comparators.h"

namespace txo {
namespace {

XlaOp Overwrite(XlaOp, XlaOp update) { return update; }

XlaOp Count(XlaOp flags) {
  const XlaOp numbers = xla::ConvertElementType(flags, xla::S32);
  return xla::ReduceAll(numbers, xla::ScalarLike(numbers, 0),
                        xla::CreateScalarAddComputation(xla::S32, flags.builder()));
}

// For each flag, the number of the last one set up to it: [1, 0, 1] gives [0, 0, 1].
XlaOp RankOfLastSet(XlaOp flags) {
  const XlaOp numbers = xla::ConvertElementType(flags, xla::S32);
  const int64_t size = Bounds(flags)[0];
  if (size == 0) return numbers;
  return xla::ReduceWindowWithGeneralPadding(
             numbers, xla::ScalarLike(numbers, 0),
             xla::CreateScalarAddComputation(xla::S32, flags.builder()), {size}, {1}, {1}, {1},
             {{size - 1, 0}}) -
         xla::ScalarLike(numbers, 1);
}

// The flagged values, followed by `fill`.
XlaOp Compacted(XlaOp values, XlaOp flags, int64_t size, XlaOp fill) {
  const XlaOp rank = RankOfLastSet(flags);
  return ScatterRows(xla::Broadcast(fill, {size}),
                     xla::Select(flags, rank, xla::FullLike(rank, -1)), values, Overwrite);
}

// Integers that are equal where the CPU kernel finds the values equal, NaNs aside.
XlaOp KeysOf(XlaOp values) {
  if (!xla::primitive_util::IsFloatingPointType(TypeOf(values)))
    return xla::ConvertElementType(values, xla::S64);
  const DType dtype = DTypeOf(values);
  const XlaOp bits = xla::BitcastConvertType(
      values, xla::primitive_util::SignedIntegralTypeForBitWidth(8 * SizeOf(dtype)));
  if (IsHalf(dtype)) return bits;
  return xla::Select(xla::Eq(bits, xla::MinValue(values.builder(), TypeOf(bits))),
                     xla::ZerosLike(bits), bits);
}

// {the first `size` coordinates followed by `fill`, the number of hits}.
std::vector<XlaOp> Coordinates(XlaOp condition, int64_t size, XlaOp fill) {
  const Shape bounds = Bounds(condition);
  const XlaOp flags = xla::Reshape(condition, {Volume(bounds)});
  const XlaOp hits =
      Compacted(Positions(flags), flags, size, xla::ConstantR0<int32_t>(flags.builder(), -1));
  std::vector<XlaOp> columns;
  for (size_t axis = 0; axis < bounds.size(); ++axis) {
    const XlaOp coordinate = hits /
                             xla::ScalarLike(hits, std::max<int64_t>(Volume(bounds, axis + 1), 1)) %
                             xla::ScalarLike(hits, std::max<int64_t>(bounds[axis], 1));
    const XlaOp column =
        xla::Select(xla::Ge(hits, xla::ScalarLike(hits, 0)),
                    xla::ConvertElementType(coordinate, xla::S64), xla::Broadcast(fill, {size}));
    columns.push_back(xla::Reshape(column, {size, 1}));
  }
  return {xla::ConcatInDim(flags.builder(), columns, 1), Count(flags)};
}

}  // namespace

SortedRuns SortedRuns::Of(XlaOp keys, XlaOp positions) {
  xla::XlaBuilder* builder = keys.builder();
  const int64_t size = Bounds(keys)[0];
  const XlaOp sorted =
      xla::Sort({keys, positions},
                xla::CreateScalarLtComputation({TypeOf(keys), xla::S32}, builder), 0, true);
  SortedRuns runs{xla::GetTupleElement(sorted, 0), xla::GetTupleElement(sorted, 1)};
  const XlaOp end =
      xla::Broadcast(xla::ConstantR0<bool>(builder, true), {std::min<int64_t>(size, 1)});
  const XlaOp changes = xla::Ne(xla::SliceInDim(runs.keys, Bounds(end)[0], size, 1, 0),
                                xla::SliceInDim(runs.keys, 0, size - Bounds(end)[0], 1, 0));
  runs.is_first = xla::ConcatInDim(builder, {end, changes}, 0);
  runs.is_last = xla::ConcatInDim(builder, {changes, end}, 0);
  return runs;
}

std::vector<XlaOp> BackEnd::Where(Context& context, XlaOp condition, int64_t size) const {
  return Coordinates(condition, size, xla::Zero(context.builder(), xla::S64));
}

XlaOp BackEnd::WherePadded(Context& context, XlaOp condition, int64_t size, XlaOp fill) const {
  const std::vector<XlaOp> found = Coordinates(condition, size, fill);
  txo::FailIf(context, xla::Gt(found[1], xla::ScalarLike(found[1], size)),
              Concat("The condition has {} true elements, more than size=", size), {found[1]});
  return found[0];
}

XlaOp BackEnd::ArgExtreme(Context&, XlaOp values, XlaOp worst, int axis, bool minimum) const {
  Shape bounds = Bounds(values);
  const int64_t length = bounds[axis];
  bounds.erase(bounds.begin() + axis);
  if (length <= kMostUnrolledPositions) {
    XlaOp best = xla::Broadcast(worst, bounds);
    XlaOp position = xla::Broadcast(xla::Zero(values.builder(), xla::S32), bounds);
    for (int64_t i = 0; i < length; ++i) {
      const XlaOp value = xla::Reshape(xla::SliceInDim(values, i, i + 1, 1, axis), bounds);
      const XlaOp wins = minimum ? xla::Lt(value, best) : xla::Gt(value, best);
      best = xla::Select(wins, value, best);
      position = xla::Select(wins, xla::FullLike(position, i), position);
    }
    return position;
  }
  if (xla::primitive_util::IsFloatingPointType(TypeOf(values))) {
    values = xla::Select(minimum ? xla::Lt(values, worst) : xla::Gt(values, worst), values,
                         xla::Broadcast(worst, Bounds(values)));
  }
  return xla::ArgMinMax(values, xla::S32, axis, minimum);
}

std::vector<XlaOp> BackEnd::Unique(Context&, XlaOp input, DType index_type) const {
  const XlaOp values = Padded(input), position = Positions(values);
  const int64_t size = Bounds(values)[0];
  const XlaOp zero = xla::Zero(input.builder(), xla::S32), zeros = xla::Broadcast(zero, {size});
  const XlaOp live = xla::Lt(position, LiveSize(input, 0));

  // The sort is stable, so a run starts with its value's first occurrence, and padding comes last.
  const SortedRuns runs = SortedRuns::Of(KeysOf(values), position);
  const XlaOp first_of_run = Compacted(runs.order, runs.is_first, size, zero);
  const XlaOp first_equal = ScatterRows(
      zeros, runs.order, TakeRows(first_of_run, RankOfLastSet(runs.is_first)), Overwrite);
  const XlaOp first = xla::Select(xla::Ne(values, values), position, first_equal);

  const XlaOp is_new = live & xla::Eq(first, position);
  const XlaOp positions = TakeRows(RankOfLastSet(is_new), first);
  const XlaOp counts = ScatterRows(zeros, positions, xla::ConvertElementType(live, xla::S32),
                                   [](XlaOp a, XlaOp b) { return a + b; });
  return {Count(is_new), Compacted(values, is_new, size, xla::Zero(input.builder(), TypeOf(input))),
          xla::ConvertElementType(positions, TypeOf(index_type)),
          xla::ConvertElementType(counts, TypeOf(index_type))};
}

std::vector<XlaOp> BackEnd::RankIndices(Context&, XlaOp indices, int64_t bound, int64_t) const {
  const XlaOp keys = PaddedWith(indices, xla::MaxValue(indices.builder(), TypeOf(indices)));
  const XlaOp position = Positions(keys);
  const SortedRuns runs = SortedRuns::Of(keys, position);
  const XlaOp is_new = runs.is_first & xla::Lt(position, LiveSize(indices, 0));
  return {xla::Min(Count(is_new), xla::ScalarLike(position, bound)),
          Compacted(runs.keys, is_new, bound, xla::ScalarLike(keys, 0)),
          ScatterRows(position, runs.order, RankOfLastSet(is_new), Overwrite)};
}

}  // namespace txo
