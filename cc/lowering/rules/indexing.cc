// Gathers and scatters of wide rows. XLA fuses a gather of narrow ones into whatever uses them, and
// has as good a loop for scattering them. The ops' checks have seen the indices already.
#include "cc/lowering/gathered_rows.h"
#include "cc/lowering/padding/sized.h"
#include "cc/lowering/rules/rules.h"
#include "cc/lowering/rules/value_checks.h"
#include "cc/lowering/segment_reduce.h"

namespace txo {
namespace {

// An op's indices, as numbers of rows in the matrix [rows, width] that its array is.
struct IndexedRows {
  XlaOp numbers;  // -1 where an index is out of range.
  int64_t rows, width;

  Shape SlicesOf(const Shape& array, size_t axes) const {
    Shape shape = Bounds(numbers);
    shape.insert(shape.end(), array.begin() + axes, array.end());
    return shape;
  }
  XlaOp Flat() const { return xla::Reshape(numbers, {Volume(Bounds(numbers))}); }
};

bool IsWorthRowKernel(Context& context, const Shape& array, size_t axes, int64_t count,
                      int64_t least_width = 16) {
  constexpr int64_t kLeastElements = 1 << 15;
  const int64_t rows = Volume(array, 0, axes), width = Volume(array, axes);
  return axes <= array.size() && rows > 0 && rows <= INT32_MAX && width >= least_width &&
         IsWorthOwnKernel(context, count * width, kLeastElements);
}

// For indices whose last axis holds coordinates.
std::optional<IndexedRows> RowsAtCoordinates(Context& context, XlaOp given, const Shape& array) {
  const Sized indices(AsIndices(given));
  const int64_t depth = indices.rank() > 1 ? indices.axes.back().bound : 0;
  if (depth == 0 || !IsWorthRowKernel(context, array, depth, Volume(Bounds(given)) / depth))
    return std::nullopt;
  XlaOp numbers, inside;
  for (int64_t axis = 0; axis < depth; ++axis) {
    const XlaOp index = indices.Column(axis), size = xla::ScalarLike(index, array[axis]);
    const XlaOp fits = xla::Ge(index, xla::ScalarLike(index, 0)) & xla::Lt(index, size);
    numbers = axis ? numbers * size + index : index;
    inside = axis ? inside & fits : fits;
  }
  return IndexedRows{xla::Select(inside, numbers, xla::FullLike(numbers, -1)),
                     Volume(array, 0, depth), Volume(array, depth)};
}

XlaOp ValueOfFirstInput(Context& context, tf::DataType dtype) {
  if (context.input_type(0) != tf::DT_RESOURCE) return context.Input(0);
  tf::TensorShape unused;
  XlaOp value;
  ThrowIfError(context.ReadVariableInput(0, dtype, &unused, &value));
  return value;
}

// `tf.repeat` tiles each row and then picks some of the copies. This finds the rows that it tiled.
std::optional<XlaOp> BeforeRepeating(XlaOp source) {
  Shape shape = Bounds(source);
  while (Is(source, "reshape") && IsStatic(OperandOf(source, 0))) source = OperandOf(source, 0);
  if (!Is(source, "broadcast") || !IsStatic(source) || Rank(source) < 2) return std::nullopt;
  const Shape tiled = Bounds(source);
  const auto& kept = InstructionOf(source).dimensions();
  if (kept.size() != Rank(source) - 1 || !absl::c_is_sorted(kept) ||
      absl::c_linear_search(kept, 1) || Volume(tiled, 2) != Volume(shape, 1) ||
      Volume(Bounds(OperandOf(source, 0))) * tiled[1] != Volume(tiled))
    return std::nullopt;
  shape[0] = tiled[0];
  return xla::Reshape(OperandOf(source, 0), shape);
}

// `source` has the rows on its first axis.
XlaOp TakeByKernel(Context& context, XlaOp source, XlaOp numbers) {
  const Shape table = Bounds(source);
  Shape shape = Bounds(numbers);
  shape.insert(shape.end(), table.begin() + 1, table.end());
  // A bad index has failed the run already, but this call does not see the token.
  numbers =
      xla::Clamp(xla::ScalarLike(numbers, 0), numbers, xla::ScalarLike(numbers, table[0] - 1));
  if (const auto rows = BeforeRepeating(source)) {
    numbers = numbers / xla::ScalarLike(numbers, table[0] / Bounds(*rows)[0]);
    source = *rows;
  }
  const CustomCall call(target::TakeRows{}, {source, numbers}, {{DTypeOf(source), shape}});
  return EmitOwnKernel(context, call, "many rows")[0];
}

bool LowerGatherOfRows(Context& context) {
  const Shape table = Bounds(IndexedInput(context).data);
  XlaOp indices = AsIndices(context.Input(1));
  int64_t batch = 0;
  tf::TryGetNodeAttr(NodeOf(context), "batch_dims", &batch);
  const tf::DataType dtype = context.expected_output_dtype(0);
  if (batch < 0 || batch > Rank(indices) || table.empty() || !FindDType(dtype)) return false;
  const int64_t axis =
      context.num_inputs() > 2 ? AxisAmong(ConstantScalar(context, 2), table.size()) : batch;
  const Shape given = Bounds(indices);
  const Shape places{Volume(table, 0, batch), Volume(table, batch, axis), Volume(given, batch)};
  // For so many single elements, the kernel gains more than fusing would.
  const bool takes_many = Volume(table, axis + 1) == 1 && Volume(places) >= 1 << 19;
  if (axis < batch ||
      !IsWorthRowKernel(context, table, axis + 1, Volume(places), takes_many ? 1 : 16) ||
      !std::equal(given.begin(), given.begin() + batch, table.begin()))
    return false;

  XlaOp source = ValueOfFirstInput(context, dtype);
  Shape shape(table.begin(), table.begin() + axis);
  shape.insert(shape.end(), given.begin() + batch, given.end());
  shape.insert(shape.end(), table.begin() + axis + 1, table.end());
  if (axis > 0) {
    const XlaOp outer = xla::Iota(context.builder(), TypeOf(indices), places[0] * places[1]);
    const XlaOp starts =
        xla::Reshape(outer * xla::ScalarLike(outer, table[axis]), {places[0], places[1]});
    indices = BroadcastPrefix(starts, places) +
              xla::BroadcastInDim(xla::Reshape(indices, {places[0], places[2]}), places, {0, 2});
    source = xla::Reshape(source, {Volume(table, 0, axis + 1), Volume(table, axis + 1)});
  }
  context.SetOutput(0, xla::Reshape(TakeByKernel(context, source, indices), shape));
  return true;
}
const BetterRule kTakeRule("take_rows", LowerGatherOfRows);

bool LowerGatherNdOfRows(Context& context) {
  const Shape table = Bounds(context.Input(0));
  const auto at = RowsAtCoordinates(context, context.Input(1), table);
  if (!at || !FindDType(context.input_type(0))) return false;
  XlaOp rows =
      TakeByKernel(context, xla::Reshape(context.Input(0), {at->rows, at->width}), at->Flat());
  if (IgnoresBadIndices(NodeOf(context))) {
    const XlaOp inside = xla::Ge(at->Flat(), xla::ScalarLike(at->numbers, 0));
    rows = xla::Select(BroadcastPrefix(inside, Bounds(rows)), rows, xla::ZerosLike(rows));
  }
  context.SetOutput(0, xla::Reshape(rows, at->SlicesOf(table, Bounds(context.Input(1)).back())));
  return true;
}
const BetterRule kTakeNdRule("take_rows_nd", LowerGatherNdOfRows);

bool HasRowLoops(tf::DataType dtype) {
  return dtype == tf::DT_FLOAT || dtype == tf::DT_DOUBLE || dtype == tf::DT_INT32 ||
         dtype == tf::DT_INT64;
}

bool LowerScatterNdOfRows(Context& context) {
  const Shape shape = BoundsOf(SizesInput(context, 2));
  const XlaOp indices = context.Input(0), updates = context.Input(1);
  const auto at = RowsAtCoordinates(context, indices, shape);
  if (!at || !HasRowLoops(context.input_type(1)) ||
      Bounds(updates) != at->SlicesOf(shape, Bounds(indices).back()))
    return false;
  const XlaOp rows = xla::Reshape(updates, {Volume(Bounds(at->numbers)), at->width});
  const XlaOp sums = EmitSegmentReduce(
      context, {Reduction(), rows, at->Flat(), Extent::Static(context.builder(), at->rows)});
  context.SetOutput(0, xla::Reshape(sums, shape));
  return true;
}
const BetterRule kScatterNdOfRowsRule("sum_rows", LowerScatterNdOfRows);

// The last word of the op's name.
RowChange ChangeOf(Context& context) {
  const std::string& op = NodeOf(context).op();
  return RowChangeNamed(absl::AsciiStrToLower(op.substr(op.find_last_of("ASMU"))));
}

// The ops take (tensor or variable, indices, updates). With `kCoordinates`, the last axis of the
// indices holds coordinates.
template <bool kCoordinates>
bool ChangeRowsByKernel(Context& context) {
  const Shape shape = Bounds(IndexedInput(context).data);
  const XlaOp updates = context.Input(2);
  XlaOp indices = context.Input(1);
  if (!kCoordinates) {
    Shape with_depth = Bounds(indices);
    with_depth.push_back(1);
    indices = xla::Reshape(indices, with_depth);
  }
  const auto at = RowsAtCoordinates(context, indices, shape);
  if (!at || !HasRowLoops(context.input_type(2)) ||
      Bounds(updates) != at->SlicesOf(shape, Bounds(indices).back()))
    return false;
  // The call keeps the array's shape, so that the guard of writes knows it as the variable's.
  const XlaOp sizes =
      xla::ConstantR1<int64_t>(context.builder(), {Volume(Bounds(at->numbers)), at->rows});
  CustomCall call(target::ChangeRows{ChangeOf(context), false},
                  {sizes, ValueOfFirstInput(context, context.input_type(2)), at->Flat(), updates},
                  {{DTypeOf(updates), shape}});
  const XlaOp changed = EmitOwnKernel(context, call.InPlaceOf(1), "many wide rows")[0];
  if (context.num_outputs() > 0) return context.SetOutput(0, changed), true;
  return ThrowIfError(context.AssignVariable(0, context.input_type(2), changed)), true;
}

template <bool kCoordinates>
bool LowerRowChange(Context& context) {
  if (ChangeRowsByKernel<kCoordinates>(context)) return true;
  // In a maximum or a minimum, a NaN among the updates changes nothing.
  const XlaOp updates = context.Input(2);
  const RowChange change = ChangeOf(context);
  if (change < RowChange::kMax || !xla::primitive_util::IsFloatingPointType(TypeOf(updates)))
    return false;
  const XlaOp neutral = xla::FullLike(updates, change == RowChange::kMax ? -INFINITY : INFINITY);
  const std::vector<XlaOp> results = StockResults(
      context, {{2, xla::Select(xla::Eq(updates, updates), updates, neutral)}}, /*by_rule=*/false);
  if (!results.empty()) context.SetOutput(0, results[0]);
  return true;
}
const BetterRule kChangeRowsRule("change_rows", LowerRowChange<false>);
const BetterRule kChangeRowsNdRule("change_rows_nd", LowerRowChange<true>);

}  // namespace
}  // namespace txo
