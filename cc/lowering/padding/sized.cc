#include "cc/lowering/padding/sized.h"

namespace txo {

constexpr char kIncompatibleSizes[] =
    "Incompatible shapes: an axis has size {} in one operand and {} in another";

Sized::Sized(XlaOp value) : data(Padded(value)) {
  for (int axis = 0; axis < Rank(value); ++axis) axes.push_back(Extent::OfAxis(value, axis));
}

XlaOp Sized::Value() const {
  XlaOp value = data;
  for (int axis = 0; axis < rank(); ++axis) value = axes[axis].Apply(value, axis);
  return value;
}

XlaOp Sized::Column(int64_t i) const {
  const Extents others(axes.begin(), axes.end() - 1);
  const XlaOp column = xla::SliceInDim(data, i, i + 1, 1, rank() - 1);
  return Sized(xla::Reshape(column, BoundsOf(others)), others).Value();
}

void Sized::Resize(int axis, const Extent& size) {
  axes[axis] = size;
  data = WithBounds(data, BoundsOf(axes));
}

void Sized::Stretch(int axis, const Extent& size) {
  const Extent own = axes[axis];
  if (!own.IsOne() && (!own.dynamic || own.IsKnownToEqual(size))) return Resize(axis, size);
  Shape all_axes(rank());
  std::iota(all_axes.begin(), all_axes.end(), 0);
  const XlaOp first = xla::SliceInDim(data, 0, 1, 1, axis);
  Resize(axis, size);
  const XlaOp repeated = xla::BroadcastInDim(first, BoundsOf(axes), all_axes);
  data = own.IsOne() ? repeated
                     : xla::Select(xla::Eq(own.live, xla::ScalarLike(own.live, 1)), repeated, data);
}

void Sized::FillPadding(int axis, XlaOp scalar) {
  data = PaddedWith(axes[axis].Apply(data, axis), scalar);
}

void Sized::Take(int axis, XlaOp positions, const Extent& size) {
  if (Volume(Bounds(data)) == 0 || size.bound == 0) return Resize(axis, size);
  data = xla::TorchIndexSelect(data, positions, axis);
  axes[axis] = size;
}

Shape BoundsOf(const Extents& axes) {
  Shape bounds;
  for (const Extent& axis : axes) bounds.push_back(axis.bound);
  return bounds;
}

Extents Joined(std::initializer_list<absl::Span<const Extent>> parts) {
  Extents axes;
  for (const auto part : parts) axes.insert(axes.end(), part.begin(), part.end());
  return axes;
}

Extent ProductOf(xla::XlaBuilder* builder, absl::Span<const Extent> axes) {
  Extent product = Extent::Static(builder, 1);
  for (const Extent& axis : axes) {
    if (axis.IsOne()) continue;
    if (1. * product.bound * axis.bound >= INT32_MAX) throw NeedsExactSizes();
    product = product.IsOne() ? axis
                              : Extent{product.bound * axis.bound, product.live * axis.live,
                                       product.dynamic || axis.dynamic};
  }
  return product.bound == 0 ? Extent::Static(builder, 0) : product;
}

int AxisAmong(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    throw InvalidArgument("Expected an axis in the range [", -rank, ", ", rank, "), but got ",
                          axis);
  return (axis + rank) % rank;
}

Extent SameSize(Context& context, const Extent& a, const Extent& b) {
  if (a.IsKnownToEqual(b)) return a;
  if (!a.dynamic && !b.dynamic)
    throw InvalidArgument(WithNumbers(kIncompatibleSizes, Shape{a.bound, b.bound}.data()));
  FailIf(context, xla::Ne(a.live, b.live), kIncompatibleSizes, {a.live, b.live});
  if (a.dynamic != b.dynamic) return a.dynamic ? b : a;
  return a.bound <= b.bound ? a : b;
}

Extent BroadcastSize(Context& context, const Extent& a, const Extent& b) {
  if (a.IsOne() || b.IsOne()) return a.IsOne() ? b : a;
  if (a.IsKnownToEqual(b) || (!a.dynamic && !b.dynamic)) return SameSize(context, a, b);
  // Such a comparison gives a scalar for sizes that do not match, so even its rank depends on data.
  bool mismatch_is_error = true;
  tf::TryGetNodeAttr(NodeOf(context), "incompatible_shape_error", &mismatch_is_error);
  if (!mismatch_is_error) throw NeedsExactSizes();

  const XlaOp one = xla::ScalarLike(a.live, 1);
  FailIf(context, xla::Ne(a.live, b.live) & xla::Ne(a.live, one) & xla::Ne(b.live, one),
         kIncompatibleSizes, {a.live, b.live});
  if (a.dynamic != b.dynamic) return a.dynamic ? b : a;
  return {std::max(a.bound, b.bound), xla::Select(xla::Eq(a.live, one), b.live, a.live), true};
}

void MatchSizes(Context& context, Sized& a, int a_axis, Sized& b, int b_axis, int count) {
  if (a_axis < 0 || b_axis < 0 || count < 0 || a_axis + count > a.rank() ||
      b_axis + count > b.rank())
    throw InvalidArgument("The operands' ranks, ", a.rank(), " and ", b.rank(), ", do not fit");
  for (int i = 0; i < count; ++i) {
    const Extent size = SameSize(context, a.axes[a_axis + i], b.axes[b_axis + i]);
    a.Resize(a_axis + i, size);
    b.Resize(b_axis + i, size);
  }
}

Extents BroadcastSizes(Context& context, std::vector<Sized>& operands, int kept) {
  int rank = 0;
  for (const Sized& operand : operands) rank = std::max(rank, operand.rank());
  Extents sizes(rank - kept, Extent::Static(context.builder(), 1));
  for (const Sized& operand : operands) {
    for (int axis = 0; axis < operand.rank() - kept; ++axis) {
      Extent& size = sizes[axis + rank - operand.rank()];
      size = BroadcastSize(context, size, operand.axes[axis]);
    }
  }
  for (Sized& operand : operands) {
    for (int axis = 0; axis < operand.rank() - kept; ++axis) {
      if (!operand.axes[axis].IsOne()) operand.Stretch(axis, sizes[axis + rank - operand.rank()]);
    }
  }
  return sizes;
}

std::vector<Sized> SizedInputs(Context& context, int count) {
  std::vector<Sized> inputs;
  for (int i = 0; i < count; ++i) inputs.emplace_back(context.Input(i));
  return inputs;
}

std::vector<XlaOp> StockResultsFor(Context& context, const std::vector<Sized>& operands) {
  std::map<int, XlaOp> replaced;
  for (size_t i = 0; i < operands.size(); ++i) replaced[i] = operands[i].data;
  return StockResults(context, replaced);
}

Sized IndexedInput(Context& context) {
  if (context.input_type(0) != tf::DT_RESOURCE) return Sized(context.Input(0));
  tf::DataType dtype;
  tf::TensorShape shape;
  ThrowIfError(context.GetVariableTypeAndShape(0, &dtype, &shape));
  return Sized(xla::Broadcast(xla::Zero(context.builder(), xla::PRED), shape.dim_sizes()));
}

void SetSizedOutput(Context& context, int output, const Sized& result) {
  if (Bounds(result.data) != BoundsOf(result.axes)) throw NeedsExactSizes();
  // Bounds multiply: all pairs of the hits in a million elements would have room for a trillion.
  constexpr double kMostPaddedElements = 1 << 27;
  double volume = 1, largest_operand = kMostPaddedElements;
  for (const Extent& axis : result.axes) volume *= axis.bound;
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (context.input_type(i) != tf::DT_RESOURCE)
      largest_operand = std::max<double>(largest_operand, Volume(Bounds(context.Input(i))));
  }
  if (volume > largest_operand && absl::c_any_of(result.axes, std::mem_fn(&Extent::dynamic)))
    throw NeedsExactSizes();
  context.SetOutput(output, result.Value());
}

}  // namespace txo
