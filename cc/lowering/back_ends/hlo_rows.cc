#include "cc/lowering/back_ends/hlo_helpers.h"
#include "cc/lowering/checks.h"

namespace txo {
namespace {

XlaOp Add(XlaOp a, XlaOp b) { return a + b; }

XlaOp Widened(XlaOp value) {
  return xla::ConvertElementType(value, TypeOf(AccumulatorOf(DTypeOf(value))));
}

XlaOp Filled(XlaOp like, XlaOp scalar) { return xla::Broadcast(scalar, Bounds(like)); }

void CheckIds(Context& context, IdRule rule, XlaOp ids, XlaOp live, XlaOp segments) {
  const int64_t size = Bounds(ids)[0];
  if (rule == IdRule::kSorted && size > 1) {
    const XlaOp before = xla::ConcatInDim(
        context.builder(),
        {xla::SliceInDim(ids, 0, 1, 1, 0), xla::SliceInDim(ids, 0, size - 1, 1, 0)}, 0);
    FailAtFirst(context, live & xla::Lt(ids, before), ids,
                "segment ids are not increasing: segment_ids[{}] = {}");
  }
  if (rule == IdRule::kDropNegative) live = live & xla::Ge(ids, xla::ScalarLike(ids, 0));
  FailOutOfRange(context, "segment_ids", ids, live, segments);
}

// With few segments a scatter's threads collide, while a product with the one-hot ids is what
// accelerators do best. 0 * NaN would reach every segment, so the product counts such values apart.
XlaOp OneHotSum(XlaOp rows, XlaOp ids, int64_t segments) {
  xla::XlaBuilder* builder = rows.builder();
  const Shape bounds{segments, Bounds(rows)[0]};
  const XlaOp one_hot = xla::ConvertElementType(
      xla::Eq(xla::Iota(builder, xla::ShapeUtil::MakeShape(TypeOf(ids), bounds), 0),
              xla::BroadcastInDim(ids, bounds, {1})),
      TypeOf(rows));
  xla::PrecisionConfig exact;
  exact.add_operand_precision(xla::PrecisionConfig::HIGHEST);
  exact.add_operand_precision(xla::PrecisionConfig::HIGHEST);
  const XlaOp zero = xla::ScalarLike(rows, 0), infinity = xla::MaxValue(builder, TypeOf(rows));
  const XlaOp finite = xla::IsFinite(rows);
  const XlaOp total = xla::Dot(one_hot, xla::Select(finite, rows, Filled(rows, zero)), &exact);
  // A NaN counts as both infinities, whose sum is a NaN again.
  const auto infinite = [&](XlaOp other_sign, XlaOp value) {
    const XlaOp hits =
        xla::Dot(one_hot, xla::ConvertElementType(~finite & ~other_sign, TypeOf(rows)));
    return xla::Select(xla::Gt(hits, zero), Filled(hits, value), Filled(hits, zero));
  };
  return total + infinite(xla::Lt(rows, zero), infinity) + infinite(xla::Gt(rows, zero), -infinity);
}

XlaOp Combined(const Reduction& reduction, XlaOp rows, xla::PrimitiveType element, XlaOp ids,
               int64_t segments) {
  xla::XlaBuilder* builder = rows.builder();
  const auto scatter = [&](XlaOp start, Combine combine) {
    const Shape bounds{segments, Bounds(rows)[1]};
    return ScatterRows(xla::Broadcast(xla::ConvertElementType(start, TypeOf(rows)), bounds), ids,
                       rows, combine);
  };
  const bool sorted = reduction.ends.sorted_extremes;
  switch (reduction.combiner) {
    case Combiner::kProd:
      return scatter(xla::One(builder, element), [](XlaOp a, XlaOp b) { return a * b; });
    case Combiner::kMax:
      return scatter(
          sorted ? xla::MinValue(builder, element) : xla::MinFiniteValue(builder, element),
          [](XlaOp a, XlaOp b) { return xla::Select(xla::Gt(b, a) | xla::Ne(b, b), b, a); });
    case Combiner::kMin:
      return scatter(
          sorted ? xla::MaxValue(builder, element) : xla::MaxFiniteValue(builder, element),
          [](XlaOp a, XlaOp b) { return xla::Select(xla::Lt(b, a) | xla::Ne(b, b), b, a); });
    default:
      constexpr int64_t kMostOneHotSegments = 16;
      if (TypeOf(rows) == xla::F32 && segments <= std::min(kMostOneHotSegments, Bounds(rows)[1])) {
        return OneHotSum(rows, ids, segments);
      }
      return scatter(xla::Zero(builder, element), Add);
  }
}

// The number of rows in the segment of each of `totals`.
XlaOp Counts(XlaOp totals, XlaOp ids) {
  const XlaOp one = xla::One(totals.builder(), xla::S32);
  return BroadcastPrefix(
      ScatterRows(xla::Broadcast(one - one, {Bounds(totals)[0]}), ids, Filled(ids, one), Add),
      Bounds(totals));
}

// Sums the upper and lower 32 bits of the rows apart, so that neither sum can wrap, and then does a
// long division with those two digits.
XlaOp IntegerMean(Divisor divisor, XlaOp rows, XlaOp ids, int64_t segments) {
  const auto to = [](xla::PrimitiveType type, XlaOp x) { return xla::ConvertElementType(x, type); };
  const bool is_signed = xla::primitive_util::IsSignedIntegralType(TypeOf(rows));
  const xla::PrimitiveType wide = is_signed ? xla::S64 : xla::U64;
  const auto sum = [&](XlaOp x) { return Combined({}, to(xla::S64, x), xla::S64, ids, segments); };
  rows = to(wide, rows);
  // For a signed type this shift keeps the sign.
  const XlaOp upper = sum(rows >> xla::ScalarLike(rows, 32));
  const XlaOp lower = sum(rows & xla::ScalarLike(rows, 0xffffffff));
  const XlaOp base = xla::ScalarLike(upper, int64_t{1} << 32), zero = xla::ScalarLike(upper, 0);
  const XlaOp high = upper + lower / base, low = lower % base;
  const XlaOp counts = xla::Max(to(xla::S64, Counts(high, ids)), xla::ScalarLike(high, 1));
  if (divisor == Divisor::kSqrtCount) {
    const XlaOp total = to(xla::F64, high) * to(xla::F64, base) + to(xla::F64, low);
    // The Max keeps XLA from multiplying by a reciprocal root, which can fall just short of an
    // integer.
    return to(wide, total / xla::Max(xla::Sqrt(to(xla::F64, counts)), xla::ScalarLike(total, 1)));
  }
  const XlaOp carry = (high % counts + counts) % counts, rest = carry * base + low;
  const XlaOp floor = (high - carry) / counts * base + rest / counts;
  // Integer division rounds towards zero.
  return floor + to(xla::S64, xla::Lt(high, zero) & xla::Ne(rest % counts, zero));
}

XlaOp Finished(Ends ends, XlaOp totals, XlaOp ids) {
  if (ends.divisor == Divisor::kNone && !ends.sorted_extremes) return totals;
  const XlaOp one = xla::One(totals.builder(), xla::S32), counts = Counts(totals, ids);
  if (ends.sorted_extremes)
    return xla::Select(xla::Ge(counts, one), totals, xla::ZerosLike(totals));
  // A count wraps in a narrow integer, as in TensorFlow's SegmentMean.
  const XlaOp divisor = xla::ConvertElementType(xla::Max(counts, one), TypeOf(totals));
  return xla::Select(xla::Eq(divisor, xla::ZerosLike(divisor)), divisor,
                     totals / (ends.divisor == Divisor::kCount ? divisor : xla::Sqrt(divisor)));
}

}  // namespace

XlaOp ScatterRows(XlaOp target, XlaOp rows, XlaOp updates, Combine combine) {
  if (Volume(Bounds(target)) == 0 || Volume(Bounds(updates)) == 0) return target;
  const auto builder = target.builder()->CreateSubBuilder("combine");
  const xla::Shape scalar = xla::ShapeUtil::MakeShape(TypeOf(target), {});
  const XlaOp old = xla::Parameter(builder.get(), 0, scalar, "old");
  const XlaOp combined = combine(old, xla::Parameter(builder.get(), 1, scalar, "update"));
  xla::ScatterDimensionNumbers numbers;
  numbers.add_inserted_window_dims(0);
  numbers.add_scatter_dims_to_operand_dims(0);
  numbers.set_index_vector_dim(1);
  for (int axis = 1; axis < Rank(target); ++axis) numbers.add_update_window_dims(axis);
  return xla::Scatter(target, rows, updates, ValueOrThrow(builder->Build(combined)), numbers);
}

XlaOp BackEnd::SegmentReduce(Context& context, const SegmentWork& work) const {
  const auto& [reduction, given, given_ids, count, data_rows, segments, shape, clamp] = work;
  if (IsComplex(DTypeOf(given.source)) && reduction.combiner >= Combiner::kMax) {
    throw InvalidArgument("Complex numbers have no maximum or minimum");
  }
  const int64_t size = Volume(Bounds(given_ids)), width = Volume(shape, 1);
  const xla::PrimitiveType element = TypeOf(given.source);
  if (width == 0) return xla::Broadcast(xla::Zero(context.builder(), element), shape);
  XlaOp ids = xla::Reshape(given_ids, {size});
  const XlaOp live = xla::Lt(Positions(ids), xla::ConvertElementType(count, xla::S32));
  CheckIds(context, reduction.id_rule, ids, live, segments.live);
  ids = xla::Select(live, ids, xla::FullLike(ids, -1));

  XlaOp rows = given.source;
  if (given.indices) {
    const XlaOp indices = xla::Reshape(*given.indices, {size});
    FailOutOfRange(context, "indices", indices, xla::Ge(ids, xla::ScalarLike(ids, 0)), data_rows);
    rows = TakeRows(rows, indices);
  }
  rows = Widened(xla::Reshape(rows, {size, width}));
  if (given.weights && size > 0) {
    const int64_t shares = Volume(Bounds(*given.weights)) / size;
    const XlaOp weights = Widened(xla::Reshape(*given.weights, {size, shares}));
    rows = rows *
           xla::Reshape(BroadcastPrefix(weights, {size, shares, width / shares}), {size, width});
  }
  const XlaOp totals =
      reduction.IsIntegerMean(DTypeOf(rows))
          ? IntegerMean(reduction.ends.divisor, rows, ids, segments.bound)
          : Finished(reduction.ends, Combined(reduction, rows, element, ids, segments.bound), ids);
  return xla::Reshape(xla::ConvertElementType(totals, element), shape);
}

XlaOp BackEnd::RowIds(Context& context, XlaOp given, const Extent& rows) const {
  const XlaOp splits = Padded(given), count = LiveSize(given, 0), one = xla::ScalarLike(count, 1);
  const auto at = [&](XlaOp i) { return xla::Reshape(xla::DynamicSlice(splits, {i}, {1}), {}); };
  const XlaOp first = at(one - one), last = at(count - one);
  FailIf(context,
         xla::Lt(count, one) | xla::Ne(first, xla::ZerosLike(first)) |
             xla::Ne(last, xla::ConvertElementType(rows.live, TypeOf(last))),
         "row_splits must go from 0 to the {} rows, not from {} to {}", {rows.live, first, last});
  const XlaOp positions = Positions(splits);
  const XlaOp inner = xla::Ge(positions, one) & xla::Lt(positions, count);
  FailAtFirst(context, inner & xla::Lt(splits, TakeRows(splits, positions - one)), splits,
              "row_splits must not fall: row_splits[{}] = {}");
  // A row's id is the number of segments that end at or before it.
  const XlaOp zero = xla::ScalarLike(splits, 0);
  const XlaOp ends = ScatterRows(xla::Broadcast(zero, {rows.bound}), splits,
                                 xla::ConvertElementType(inner, TypeOf(splits)), Add);
  if (rows.bound == 0) return ends;
  return xla::ReduceWindowWithGeneralPadding(
      ends, zero, xla::CreateScalarAddComputation(TypeOf(splits), context.builder()), {rows.bound},
      {1}, {}, {}, {{rows.bound - 1, 0}});
}

XlaOp BackEnd::RowDot(Context&, XlaOp left, XlaOp left_indices, XlaOp right, XlaOp right_indices,
                      XlaOp) const {
  const XlaOp products =
      Widened(TakeRows(left, left_indices)) * Widened(TakeRows(right, right_indices));
  const XlaOp dots =
      xla::Reduce(products, xla::ScalarLike(products, 0),
                  xla::CreateScalarAddComputation(TypeOf(products), left.builder()), {2});
  const XlaOp kept =
      BroadcastPrefix(xla::Ge(right_indices, xla::ScalarLike(right_indices, 0)), Bounds(dots));
  return xla::ConvertElementType(xla::Select(kept, dots, xla::ZerosLike(dots)), TypeOf(left));
}

XlaOp BackEnd::ChangeRows(Context&, RowChange change, XlaOp x, XlaOp rows, XlaOp indices,
                          XlaOp count, XlaOp values) const {
  const XlaOp modulus =
      xla::Max(xla::ConvertElementType(rows, TypeOf(indices)), xla::ScalarLike(indices, 1));
  const XlaOp none = xla::FullLike(indices, -1), position = Positions(indices);
  indices = xla::Select(xla::Lt(position, count), (indices % modulus + modulus) % modulus, none);
  if (change == RowChange::kAdd) return ScatterRows(x, indices, values, Add);
  if (change == RowChange::kSub)
    return ScatterRows(x, indices, values, [](XlaOp a, XlaOp b) { return a - b; });

  // A scatter applies repeated indices in any order, so keep only the last of each.
  const SortedRuns runs = SortedRuns::Of(indices, position);
  const XlaOp last = xla::Select(runs.is_last, runs.keys, none);
  return ScatterRows(x, last, TakeRows(values, runs.order), [](XlaOp, XlaOp b) { return b; });
}

void BackEnd::CheckIndices(Context& context, const std::string& name, XlaOp indices,
                           XlaOp limit) const {
  FailOutOfRange(context, name, Padded(indices), LiveMask(indices), limit);
}

}  // namespace txo
