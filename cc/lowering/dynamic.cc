#include "cc/lowering/dynamic.h"

#include "cc/lowering/hlo_view.h"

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
  return WithSizesOf(xla::ConvertElementType(Padded(integers), narrow ? xla::S32 : xla::S64), 0,
                     integers, 0);
}

// These two look back to where the size was set. That keeps equal sizes recognisable, and leaves
// XLA no dynamic dimension to get wrong.
XlaOp LiveSize(XlaOp value, int axis) {
  for (; IsDynamic(value, axis) && Is(value, "set-dimension-size"); value = OperandOf(value, 0)) {
    if (InstructionOf(value).dimensions(0) == axis) return OperandOf(value, 1);
  }
  return xla::GetDimensionSize(value, axis);
}

XlaOp Padded(XlaOp value) {
  while (!IsStatic(value) && Is(value, "set-dimension-size")) value = OperandOf(value, 0);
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

XlaOp LiveMask(XlaOp value) {
  const XlaOp yes = xla::ConstantR0<bool>(value.builder(), true);
  return PaddedWith(WithSizesOf(xla::Broadcast(yes, Bounds(value)), 0, value, 0), ~yes);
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
  const auto fits = [](const Spec& spec) { return IsNumeric(spec.dtype) && spec.IsStatic(); };
  if (absl::c_all_of(specs, fits)) return;
  throw InvalidArgument("XLA needs numeric results of known shapes, not ", SpecsText(specs));
}

Extent Extent::Static(xla::XlaBuilder* builder, int64_t size) {
  return {size, xla::ConstantR0<int32_t>(builder, size)};
}

Extent Extent::OfAxis(XlaOp value, int axis) {
  const int64_t bound = Bounds(value)[axis];
  return {bound, LiveSize(value, axis), IsDynamic(value, axis) && bound > 0};
}

bool Extent::IsKnownToEqual(const Extent& other) const {
  return dynamic == other.dynamic &&
         (dynamic ? live.IsIdenticalTo(other.live) : bound == other.bound);
}

XlaOp Extent::Apply(XlaOp value, int axis) const {
  return dynamic && bound > 0 ? xla::SetDimensionSize(value, live, axis) : value;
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

XlaOp Positions(XlaOp like) { return xla::Iota(like.builder(), xla::S32, Bounds(like)[0]); }

}  // namespace txo
