// Gathers and scatters. On a CPU a rule has checked the indices. Elsewhere they are checked here
// against the live size of a dynamic axis, because XLA would only keep them below the bound.
#include "cc/lowering/padding/sized.h"
#include "cc/lowering/rules/rules.h"

namespace txo {
namespace {

std::vector<XlaOp> StockResultsWith(Context& context, const Sized& indexed,
                                    std::map<int, XlaOp> others) {
  if (context.input_type(0) != tf::DT_RESOURCE) others[0] = indexed.data;
  return StockResults(context, others);
}

absl::Span<const Extent> AxesOf(const Sized& value, int first, int last = INT_MAX) {
  return absl::MakeConstSpan(value.axes).subspan(first, last - first);
}

void PadGather(Context& context) {
  Sized source = IndexedInput(context), indices(context.Input(1));
  int batch = Attr<int>(NodeOf(context), "batch_dims");
  if (batch < 0) batch += indices.rank();
  const int axis =
      AxisAmong(context.num_inputs() > 2 ? KnownInput(context, 2).at(0) : batch, source.rank());
  MatchSizes(context, source, 0, indices, 0, batch);
  if (source.axes[axis].dynamic && !HasRules(NodeOf(context)))
    CheckIndexRange(context, "indices", indices.Value(), source.axes[axis].live);
  const Extents axes =
      Joined({AxesOf(source, 0, axis), AxesOf(indices, batch), AxesOf(source, axis + 1)});
  SetSizedOutput(context, 0, {StockResultsWith(context, source, {{1, indices.data}})[0], axes});
}
const PaddingRule kGatherRule("gather", PadGather);

// For indices whose last axis holds coordinates in `axes`. Returns how many there are in each.
int CheckCoordinates(Context& context, const Sized& indices, const Extents& axes) {
  const int last = AxisAmong(-1, indices.rank());
  const Extent& depth = indices.axes[last];
  if (depth.dynamic || depth.bound == 0 || depth.bound > int64_t(axes.size()))
    throw NeedsExactSizes();
  for (int i = 0; i < depth.bound; ++i) {
    if (!axes[i].dynamic || HasRules(NodeOf(context))) continue;
    CheckIndexRange(context, "indices", indices.Column(i), axes[i].live);
  }
  return depth.bound;
}

void PadGatherNd(Context& context) {
  const Sized source(context.Input(0)), indices(context.Input(1));
  const int depth = CheckCoordinates(context, indices, source.axes);
  const Extents axes = Joined({AxesOf(indices, 0, indices.rank() - 1), AxesOf(source, depth)});
  SetSizedOutput(context, 0, {StockResultsFor(context, {source, indices})[0], axes});
}
const PaddingRule kGatherNdRule("gather_nd", PadGatherNd);

// A scatter leaves out the indices that are out of range.
XlaOp WithoutPadding(const Sized& indices) {
  const xla::PrimitiveType type = TypeOf(indices.data);
  const bool is_signed = xla::primitive_util::IsSignedIntegralType(type);
  return PaddedWith(indices.Value(), is_signed ? xla::ScalarLike(indices.data, -1)
                                               : xla::MaxValue(indices.data.builder(), type));
}

// Gives `updates` the first `leading` axes of the indices, and then the target's from `depth` on.
void MatchUpdates(Context& context, Sized& updates, Sized& indices, int leading,
                  const Sized& target, int depth) {
  if (updates.rank() != leading + target.rank() - depth)
    throw InvalidArgument("updates must have a slice of the target for each index");
  MatchSizes(context, indices, 0, updates, 0, leading);
  for (int axis = leading; axis < updates.rank(); ++axis) {
    const Extent& size = target.axes[axis - leading + depth];
    SameSize(context, updates.axes[axis], size);
    updates.Resize(axis, size);
  }
}

void PadScatterNd(Context& context) {
  // ScatterNd takes (indices, updates, shape), and the others (target, indices, updates).
  const bool makes_target = OpDefOf(NodeOf(context)).input_arg(0).name() == "indices";
  const int first = makes_target ? 0 : 1;
  Sized indices(context.Input(first)), updates(context.Input(first + 1));
  const Sized target =
      makes_target ? Sized(XlaOp(), SizesInput(context, 2)) : IndexedInput(context);
  if (indices.rank() < 2) throw NeedsExactSizes();
  const int depth = CheckCoordinates(context, indices, target.axes);
  MatchUpdates(context, updates, indices, indices.rank() - 1, target, depth);
  std::map<int, XlaOp> operands{{first, WithoutPadding(indices)}, {first + 1, updates.data}};
  if (makes_target) {
    operands[2] =
        xla::ConvertElementType(xla::ConstantR1<int64_t>(context.builder(), BoundsOf(target.axes)),
                                TypeOf(context.Input(2)));
  }
  const auto results =
      makes_target ? StockResults(context, operands) : StockResultsWith(context, target, operands);
  if (!results.empty()) SetSizedOutput(context, 0, {results[0], target.axes});
}
const PaddingRule kScatterNdRule("scatter_nd", PadScatterNd);

void PadScatterRows(Context& context) {
  Sized indices(context.Input(1)), updates(context.Input(2));
  if (updates.rank() > 0)
    MatchUpdates(context, updates, indices, indices.rank(), IndexedInput(context), 1);
  StockResults(context, {{1, WithoutPadding(indices)}, {2, updates.data}});
}
const PaddingRule kScatterRowsRule("scatter_rows", PadScatterRows);

void PadOneHot(Context& context) {
  const Sized indices(context.Input(0));
  const Extent depth = SizeInput(context, 1);
  Extents axes = indices.axes;
  axes.insert(axes.begin() + AxisAmong(Attr<int>(NodeOf(context), "axis"), indices.rank() + 1),
              depth);
  const XlaOp bound = xla::ConstantR0<int32_t>(context.builder(), depth.bound);
  SetSizedOutput(context, 0, {StockResults(context, {{0, indices.data}, {1, bound}})[0], axes});
}
const PaddingRule kOneHotRule("one_hot", PadOneHot);

}  // namespace
}  // namespace txo
