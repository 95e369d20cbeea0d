#include "cc/lowering/dynamic.h"

namespace txo {

const xla::Shape& XlaShapeOf(XlaOp value) {
  return *ValueOrThrow(value.builder()->GetShapePtr(value));
}

xla::PrimitiveType TypeOf(XlaOp value) { return XlaShapeOf(value).element_type(); }

xla::PrimitiveType TypeOf(DType dtype) {
  xla::PrimitiveType type;
  ThrowIfError(tf::DataTypeToPrimitiveType(DataTypeOf(dtype), &type));
  return type;
}

DType DTypeOf(XlaOp value) {
  return DTypeOf(ValueOrThrow(tf::EncodePrimitiveTypeAsDataType(TypeOf(value))));
}

Shape Bounds(XlaOp value) {
  const auto bounds = XlaShapeOf(value).dimensions();
  return {bounds.begin(), bounds.end()};
}

int Rank(XlaOp value) { return XlaShapeOf(value).dimensions().size(); }

bool IsDynamic(XlaOp value, int axis) { return XlaShapeOf(value).is_dynamic_dimension(axis); }

bool IsStatic(XlaOp value, int first_axis) {
  for (int axis = first_axis; axis < Rank(value); ++axis) {
    if (IsDynamic(value, axis)) return false;
  }
  return true;
}

XlaOp AsIndices(XlaOp integers) {
  const xla::PrimitiveType type = TypeOf(integers);
  if (type == xla::S32 || type == xla::S64) return integers;
  const bool narrow = xla::primitive_util::BitWidth(type) < 32;
  return xla::ConvertElementType(integers, narrow ? xla::S32 : xla::S64);
}

XlaOp LiveSize(XlaOp value, int axis) { return xla::GetDimensionSize(value, axis); }

XlaOp Padded(XlaOp value) {
  for (int axis = 0; axis < Rank(value); ++axis) {
    if (IsDynamic(value, axis)) value = xla::RemoveDynamicDimension(value, axis);
  }
  return value;
}

XlaOp PaddedWith(XlaOp value, XlaOp fill, std::optional<int> only_axis) {
  const Shape bounds = Bounds(value);
  XlaOp padded = Padded(value);
  for (int axis = 0; axis < Rank(value); ++axis) {
    if (!IsDynamic(value, axis) || only_axis.value_or(axis) != axis) continue;
    const XlaOp position =
        xla::Iota(value.builder(), xla::ShapeUtil::MakeShape(xla::S32, bounds), axis);
    padded =
        xla::Select(xla::Lt(position, LiveSize(value, axis)), padded, xla::Broadcast(fill, bounds));
  }
  return padded;
}

XlaOp WithSizesOf(XlaOp value, int axis, XlaOp like, int like_axis, int count) {
  for (int i = 0; i < count && like_axis + i < Rank(like); ++i) {
    value = Extent::OfAxis(like, like_axis + i).Apply(value, axis + i);
  }
  return value;
}

XlaOp SizesVector(xla::XlaBuilder* builder, const std::vector<XlaOp>& sizes) {
  if (sizes.empty()) return xla::ConstantR1<int64_t>(builder, {});
  std::vector<XlaOp> parts;
  for (XlaOp size : sizes)
    parts.push_back(xla::Reshape(xla::ConvertElementType(size, xla::S64), {1}));
  return xla::ConcatInDim(builder, parts, 0);
}

XlaOp LiveShapes(xla::XlaBuilder* builder, const std::vector<XlaOp>& values) {
  std::vector<XlaOp> sizes;
  if (!absl::c_all_of(values, [](XlaOp value) { return IsStatic(value); })) {
    for (XlaOp value : values) {
      for (int axis = 0; axis < Rank(value); ++axis) sizes.push_back(LiveSize(value, axis));
    }
  }
  return SizesVector(builder, sizes);
}

void RequireStatic(const std::vector<Spec>& specs) {
  if (absl::c_all_of(specs, std::mem_fn(&Spec::IsStatic))) return;
  throw InvalidArgument("XLA needs results of known shapes, not ", SpecsText(specs));
}

Extent Extent::OfInput(Context& context, int input) {
  Extent extent;
  ThrowIfError(
      context.ConstantInputAsIntScalar(input, &extent.bound, xla::ValueInferenceMode::kUpperBound));
  ThrowIfError(context.ResolveInputDynamismIntoPred(input, &extent.dynamic));
  // With nothing to bound it, XLA offers the largest value of the type.
  if (extent.dynamic && extent.bound >= INT32_MAX) {
    throw InvalidArgument("Input ", input, " is a size, and must be known at compile time");
  }
  extent.live = extent.dynamic ? xla::ConvertElementType(context.Input(input), xla::S32)
                               : xla::ConstantR0<int32_t>(context.builder(), extent.bound);
  if (extent.dynamic) {
    extent.live = xla::Clamp(xla::ScalarLike(extent.live, 0), extent.live,
                             xla::ScalarLike(extent.live, extent.bound));
  }
  return extent;
}

Extent Extent::OfAxis(XlaOp value, int axis) {
  return {Bounds(value)[axis], LiveSize(value, axis), IsDynamic(value, axis)};
}

XlaOp Extent::Apply(XlaOp value, int axis) const {
  return dynamic ? xla::SetDimensionSize(value, live, axis) : value;
}

XlaOp WithBounds(XlaOp value, const Shape& bounds) {
  const Shape current = Bounds(value);
  if (current == bounds) return value;
  xla::PaddingConfig padding;
  for (size_t axis = 0; axis < bounds.size(); ++axis) {
    padding.add_dimensions()->set_edge_padding_high(bounds[axis] - current[axis]);
  }
  return xla::Pad(value, xla::Zero(value.builder(), TypeOf(value)), padding);
}

}  // namespace txo
