// Ops that make, join, split and reorder axes.
#include "cc/lowering/padding/sized.h"

namespace txo {
namespace {

void SetReshaped(Context& context, int output, XlaOp data, const Extents& axes) {
  SetSizedOutput(context, output, {xla::Reshape(data, BoundsOf(axes)), axes});
}

void PadTranspose(Context& context) {
  const Sized value(context.Input(0));
  const XlaOp transposed = StockResultsFor(context, {value})[0];
  Extents axes;
  for (int64_t axis : KnownInput(context, 1))
    axes.push_back(value.axes[AxisAmong(axis, value.rank())]);
  SetSizedOutput(context, 0, {transposed, axes});
}
const PaddingRule kTransposeRule("transpose", PadTranspose);

void PadExpandDims(Context& context) {
  Sized value(context.Input(0));
  const int axis = AxisAmong(KnownInput(context, 1).at(0), value.rank() + 1);
  value.axes.insert(value.axes.begin() + axis, Extent::Static(context.builder(), 1));
  SetReshaped(context, 0, value.data, value.axes);
}
const PaddingRule kExpandDimsRule("expand_dims", PadExpandDims);

void FixSize(Context& context, Sized& value, int axis, int64_t size) {
  value.Resize(axis, SameSize(context, value.axes[axis], Extent::Static(context.builder(), size)));
}

// Without named axes, the result's rank would depend on data.
void PadSqueeze(Context& context) {
  Sized value(context.Input(0));
  std::set<int, std::greater<int>> named;
  for (int axis : Attr<std::vector<int>>(NodeOf(context), "squeeze_dims"))
    named.insert(AxisAmong(axis, value.rank()));
  if (named.empty()) throw NeedsExactSizes();
  Extents kept = value.axes;
  for (int axis : named) {
    FixSize(context, value, axis, 1);
    kept.erase(kept.begin() + axis);
  }
  SetReshaped(context, 0, value.data, kept);
}
const PaddingRule kSqueezeRule("squeeze", PadSqueeze);

void PadEnsureShape(Context& context) {
  Sized value(context.Input(0));
  const auto shape = Attr<tf::PartialTensorShape>(NodeOf(context), "shape");
  if (!shape.unknown_rank() && shape.dims() != value.rank())
    throw InvalidArgument("A tensor of rank ", value.rank(), " cannot have the shape ",
                          shape.DebugString());
  for (int axis = 0; axis < shape.dims(); ++axis) {
    if (shape.dim_size(axis) >= 0) FixSize(context, value, axis, shape.dim_size(axis));
  }
  SetSizedOutput(context, 0, value);
}
const PaddingRule kEnsureShapeRule("ensure_shape", PadEnsureShape);

// Gives all parts the same size on each axis but `free_axis`.
void MatchParts(Context& context, std::vector<Sized>& parts, int free_axis) {
  Extents sizes = parts[0].axes;
  for (int axis = 0; axis < int(sizes.size()); ++axis) {
    for (const Sized& part : parts) {
      if (part.axes.size() != sizes.size())
        throw InvalidArgument("Ranks of all input tensors should match");
      if (axis != free_axis) sizes[axis] = SameSize(context, sizes[axis], part.axes[axis]);
    }
    for (Sized& part : parts) {
      if (axis != free_axis) part.Resize(axis, sizes[axis]);
    }
  }
}

void PadPack(Context& context) {
  std::vector<Sized> parts = SizedInputs(context, context.num_inputs());
  MatchParts(context, parts, -1);
  Extents axes = parts[0].axes;
  const int axis = AxisAmong(Attr<int>(NodeOf(context), "axis"), axes.size() + 1);
  axes.insert(axes.begin() + axis, Extent::Static(context.builder(), parts.size()));
  SetSizedOutput(context, 0, {StockResultsFor(context, parts)[0], axes});
}
const PaddingRule kPackRule("pack", PadPack);

void PadUnpack(Context& context) {
  Sized value(context.Input(0));
  const int axis = AxisAmong(Attr<int>(NodeOf(context), "axis"), value.rank());
  FixSize(context, value, axis, context.num_outputs());
  const std::vector<XlaOp> parts = StockResultsFor(context, {value});
  value.axes.erase(value.axes.begin() + axis);
  for (size_t i = 0; i < parts.size(); ++i) SetSizedOutput(context, i, {parts[i], value.axes});
}
const PaddingRule kUnpackRule("unpack", PadUnpack);

// Each part is written over the padding of those before it.
void PadConcat(Context& context) {
  std::vector<Sized> parts = SizedInputs(context, context.num_inputs() - 1);
  const int axis = AxisAmong(KnownInput(context, parts.size()).at(0), parts[0].rank());
  MatchParts(context, parts, axis);
  Sized whole = parts[0];
  for (size_t i = 1; i < parts.size(); ++i) {
    const Extent before = whole.axes[axis], &more = parts[i].axes[axis];
    if (before.bound + more.bound >= INT32_MAX) throw NeedsExactSizes();
    const Extent total{before.bound + more.bound, before.live + more.live,
                       before.dynamic || more.dynamic};
    if (before.dynamic) {
      std::vector<XlaOp> start(whole.rank(), xla::ScalarLike(before.live, 0));
      start[axis] = before.live;
      whole.Resize(axis, total);
      whole.data = xla::DynamicUpdateSlice(whole.data, parts[i].data, start);
    } else {
      whole.data = xla::ConcatInDim(context.builder(), {whole.data, parts[i].data}, axis);
      whole.axes[axis] = total;
    }
  }
  SetSizedOutput(context, 0, whole);
}
const PaddingRule kConcatRule("concat", PadConcat);

void PadConcatOffset(Context& context) {
  const int rank = NumbersOf(context, 1).size(),
            axis = AxisAmong(KnownInput(context, 0).at(0), rank);
  std::vector<XlaOp> offsets(rank, xla::ConstantR0<int64_t>(context.builder(), 0));
  for (int i = 0; i < context.num_outputs(); ++i) {
    context.SetOutput(i, xla::ConvertElementType(SizesVector(context.builder(), offsets),
                                                 context.output_xla_type(i)));
    offsets[axis] = offsets[axis] + NumbersOf(context, i + 1).at(axis).value;
  }
}
const PaddingRule kConcatOffsetRule("concat_offset", PadConcatOffset);

void PadTile(Context& context) {
  Sized value(context.Input(0));
  const Extents multiples = SizesInput(context, 1);
  if (multiples.size() != value.axes.size())
    throw InvalidArgument("Tile needs a multiple for each axis");
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (multiples[axis].IsOne()) continue;
    const Extent period = value.axes[axis],
                 size = ProductOf(context.builder(), {period, multiples[axis]});
    const XlaOp positions = xla::Iota(context.builder(), xla::S32, size.bound);
    value.Take(axis, positions % xla::Max(period.live, xla::ScalarLike(period.live, 1)), size);
  }
  SetSizedOutput(context, 0, value);
}
const PaddingRule kTileRule("tile", PadTile);

void PadFill(Context& context) {
  if (Rank(context.Input(1)) != 0) throw InvalidArgument("value must be a scalar");
  const Extents axes = SizesInput(context, 0);
  SetSizedOutput(context, 0, {xla::Broadcast(context.Input(1), BoundsOf(axes)), axes});
}
const PaddingRule kFillRule("fill", PadFill);

void PadRange(Context& context) {
  const Number start = NumbersOf(context, 0).at(0), limit = NumbersOf(context, 1).at(0);
  const int64_t step = KnownInput(context, 2).at(0);
  if (step == 0) throw InvalidArgument("Requires delta != 0");
  const Number &upper = step > 0 ? limit : start, &lower = step > 0 ? start : limit;
  Extent size;
  if (step == 1 && start.known == 0) {
    size = limit.AsSize(context);
  } else {
    const XlaOp distance = upper.value - lower.value,
                stride = xla::ScalarLike(distance, std::abs(step));
    FailIf(context, xla::Lt(distance, xla::ScalarLike(distance, 0)),
           Concat("A range with delta ", step, " cannot go from {} to {}"),
           {start.value, limit.value});
    const XlaOp count = (distance + stride - xla::ScalarLike(distance, 1)) / stride;
    size = Number{count, std::nullopt, 0, std::ceil(MostBetween(upper, lower) / std::abs(step))}
               .AsSize(context);
  }
  const XlaOp steps = xla::Iota(context.builder(), context.output_xla_type(0), size.bound);
  SetSizedOutput(context, 0, {context.Input(0) + steps * context.Input(2), {size}});
}
const PaddingRule kRangeRule("range", PadRange);

}  // namespace
}  // namespace txo
