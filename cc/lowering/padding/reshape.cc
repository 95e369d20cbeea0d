#include "cc/lowering/padding/sized.h"

namespace txo {
namespace {

using Axes = absl::Span<const Extent>;

// Whether the live elements come first in memory, with all padding after them.
bool PadsOnlyTheEnd(Axes axes) {
  while (!axes.empty() && axes[0].IsOne()) axes.remove_prefix(1);
  return axes.empty() || absl::c_none_of(axes.subspan(1), std::mem_fn(&Extent::dynamic));
}

// For each element of a buffer with the axes `to`, the position in one with the axes `from` of the
// element that has the same number among the live ones.
XlaOp SourcePositions(xla::XlaBuilder* builder, Axes from, Axes to) {
  const XlaOp one = xla::One(builder, xla::S32);
  const auto rebase = [&](XlaOp position, Axes axes, bool to_live) {
    XlaOp result = xla::ZerosLike(position), weight = one;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      const XlaOp bound = xla::ScalarLike(one, axis->bound), live = xla::Max(axis->live, one);
      result = result + position % (to_live ? bound : live) * weight;
      position = position / (to_live ? bound : live);
      weight = weight * (to_live ? live : bound);
    }
    return result;
  };
  const XlaOp positions = xla::Iota(builder, xla::S32, ProductOf(builder, to).bound);
  return rebase(rebase(positions, to, true), from, false);
}

// The size for a -1. A dynamic size that is on both sides cancels, so the result may be static.
Extent InferredSize(Context& context, Extents from, const Extents& given) {
  int64_t divisor = 1;
  for (const Extent& size : given) {
    const auto same =
        absl::c_find_if(from, [&](const Extent& axis) { return axis.IsKnownToEqual(size); });
    if (same != from.end() && size.bound > 0) {
      from.erase(same);
    } else if (size.dynamic || size.bound == 0) {
      throw NeedsExactSizes();
    } else {
      divisor *= size.bound;
    }
  }
  const Extent total = ProductOf(context.builder(), from);
  // Where a size that cancels is 0, the CPU kernel counts other sizes of 0 as 1.
  if (total.dynamic && absl::c_any_of(given, std::mem_fn(&Extent::dynamic)))
    throw NeedsExactSizes();
  if (divisor == 1) return total;
  const int64_t bound = total.bound / divisor;
  return {bound, total.live / xla::ScalarLike(total.live, divisor), total.dynamic && bound > 0};
}

Extents TargetSizes(Context& context, const Sized& value) {
  Extents sizes;
  std::optional<size_t> inferred;
  for (const Number& number : NumbersOf(context, 1)) {
    if (!number.known && number.low < 0) throw NeedsExactSizes();  // It may turn out to be -1.
    if (number.known == -1 && !inferred) {
      inferred = sizes.size();
    } else {
      sizes.push_back(number.AsSize(context));
    }
  }
  if (inferred) sizes.insert(sizes.begin() + *inferred, InferredSize(context, value.axes, sizes));
  return sizes;
}

// The gradient of a broadcast has been summed over the axes that are 1 for sure. This sums it over
// those that turn out to be 1 at run time.
XlaOp Unbroadcast(Sized gradient, Extents sizes) {
  for (Extents* axes : {&gradient.axes, &sizes})
    axes->erase(std::remove_if(axes->begin(), axes->end(), std::mem_fn(&Extent::IsOne)),
                axes->end());
  if (gradient.axes.size() != sizes.size()) throw NeedsExactSizes();
  gradient.data = xla::Reshape(gradient.data, BoundsOf(gradient.axes));
  const xla::PrimitiveType type = TypeOf(gradient.data),
                           wide = TypeOf(AccumulatorOf(DTypeOf(gradient.data)));
  for (int axis = 0; axis < gradient.rank(); ++axis) {
    const Extent& size = sizes[axis];
    if (size.IsKnownToEqual(gradient.axes[axis])) continue;
    Sized total = gradient;
    gradient.Resize(axis, size);
    if (!size.dynamic) continue;
    total.FillPadding(axis, xla::ScalarLike(total.data, 0));
    xla::XlaBuilder* builder = total.data.builder();
    const XlaOp sum =
        xla::Reduce(xla::ConvertElementType(total.data, wide), xla::Zero(builder, wide),
                    xla::CreateScalarAddComputation(wide, builder), {axis});
    total.axes[axis] = Extent::Static(builder, 1);
    total.data = xla::Reshape(xla::ConvertElementType(sum, type), BoundsOf(total.axes));
    total.Resize(axis, size);
    gradient.data =
        xla::Select(xla::Eq(size.live, xla::ScalarLike(size.live, 1)), total.data, gradient.data);
  }
  return gradient.data;
}

// Only the axes between those that both shapes start and end with have to move.
XlaOp Regrouped(Context& context, const Sized& value, const Extents& sizes) {
  xla::XlaBuilder* builder = context.builder();
  Axes from = value.axes, to = sizes;
  int64_t before = 1, after = 1;
  for (; !from.empty() && !to.empty() && from.front().IsKnownToEqual(to.front());
       from.remove_prefix(1), to.remove_prefix(1))
    before *= from.front().bound;
  for (; !from.empty() && !to.empty() && from.back().IsKnownToEqual(to.back());
       from.remove_suffix(1), to.remove_suffix(1))
    after *= from.back().bound;

  const Extent old_size = ProductOf(builder, from), new_size = ProductOf(builder, to);
  if (!old_size.IsKnownToEqual(new_size)) {
    const XlaOp has = ProductOf(builder, value.axes).live, needs = ProductOf(builder, sizes).live;
    FailIf(context, xla::Ne(has, needs),
           "Input to reshape is a tensor with {} values, but the requested shape has {}",
           {has, needs});
  }
  const bool in_order = PadsOnlyTheEnd(from) && PadsOnlyTheEnd(to);
  if (in_order && old_size.bound == new_size.bound) return value.data;
  Sized middle(xla::Reshape(value.data, {before, old_size.bound, after}));
  if (in_order) {
    middle.Resize(1, new_size);
  } else {
    middle.Take(1, SourcePositions(builder, from, to), new_size);
  }
  return middle.data;
}

void PadReshape(Context& context) {
  const Sized value(context.Input(0));
  const Extents sizes = TargetSizes(context, value);
  const XlaOp data = NodeOf(context).attr().contains(kUnbroadcastsAttr)
                         ? Unbroadcast(value, sizes)
                         : Regrouped(context, value, sizes);
  SetSizedOutput(context, 0, {xla::Reshape(data, BoundsOf(sizes)), sizes});
}
const PaddingRule kReshapeRule("reshape", PadReshape);

}  // namespace
}  // namespace txo
