// Shapes of XLA values. A dynamic dimension has a static bound, a live size known at run time, and
// garbage in between.
#ifndef TXO_LOWERING_DYNAMIC_H_
#define TXO_LOWERING_DYNAMIC_H_

#include "cc/lowering/lowering.h"

namespace txo {

using xla::XlaOp;

const xla::Shape& XlaShapeOf(XlaOp value);
xla::PrimitiveType TypeOf(XlaOp value);
xla::PrimitiveType TypeOf(DType dtype);
DType DTypeOf(XlaOp value);
Shape Bounds(XlaOp value);
int Rank(XlaOp value);
bool IsStatic(XlaOp value, int first_axis = 0);
bool IsDynamic(XlaOp value, int axis);

// Integers as int32 or int64, the only widths of index that the kernels read.
XlaOp AsIndices(XlaOp integers);

// An int32 scalar.
XlaOp LiveSize(XlaOp value, int axis);

// The value with its padding showing. Custom calls take nothing else.
XlaOp Padded(XlaOp value);

// The same, with `fill` in the padding of `axis`, or of all axes.
XlaOp PaddedWith(XlaOp value, XlaOp fill, std::optional<int> axis = std::nullopt);

// True for each element that is not padding. The result is static.
XlaOp LiveMask(XlaOp value);

// Makes `count` axes of `value`, from `axis` on, as dynamic as those of `like` from `like_axis` on.
XlaOp WithSizesOf(XlaOp value, int axis, XlaOp like, int like_axis, int count = INT_MAX);

// An int64 vector of integer scalars.
XlaOp SizesVector(xla::XlaBuilder* builder, const std::vector<XlaOp>& sizes);

// Every dimension of every value as such a vector, or an empty one if all are static.
XlaOp LiveShapes(xla::XlaBuilder* builder, const std::vector<XlaOp>& values);

// Throws unless XLA can allocate results of these specs.
void RequireStatic(const std::vector<Spec>& specs);

// The size of an axis.
struct Extent {
  int64_t bound;
  XlaOp live;  // An int32 scalar in [0, bound].
  bool dynamic = false;

  static Extent Static(xla::XlaBuilder* builder, int64_t size);
  static Extent OfAxis(XlaOp value, int axis);

  bool IsOne() const { return !dynamic && bound == 1; }
  bool IsKnownToEqual(const Extent& other) const;
  XlaOp Apply(XlaOp value, int axis) const;
};

// 0, 1, 2 ... in int32, one for each row of `like`.
XlaOp Positions(XlaOp like);

// `value` cut or zero-padded to these bounds, for operands whose live sizes agree while their
// bounds may not. It must be static.
XlaOp WithBounds(XlaOp value, const Shape& bounds);

}  // namespace txo

#endif  // TXO_LOWERING_DYNAMIC_H_
