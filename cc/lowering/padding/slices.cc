// Slices whose operand or whose limits are dynamic.
#include "cc/lowering/padding/sized.h"

namespace txo {
namespace {

// The elements start, start + stride ... of one axis.
struct AxisSlice {
  XlaOp start;  // An int32 scalar.
  Extent count;
  int64_t stride = 1;
  bool from_zero = false;

  void ApplyTo(Sized& value, int axis) const {
    if (from_zero && stride == 1) return value.Resize(axis, count);
    const XlaOp steps = xla::Iota(start.builder(), xla::S32, count.bound);
    value.Take(axis, start + steps * xla::ScalarLike(steps, stride), count);
  }

  // Puts the elements of a slice back at their places on an axis of `size`, with zeros between.
  void Undo(Sized& slice, int axis, const Extent& size) const {
    if (from_zero && stride == 1 && count.IsKnownToEqual(size)) return;
    const XlaOp zero = xla::ScalarLike(start, 0), step = xla::ScalarLike(start, stride);
    const XlaOp distance = xla::Iota(start.builder(), xla::S32, size.bound) - start,
                source = distance / step;
    const XlaOp taken =
        xla::Eq(distance % step, zero) & xla::Ge(source, zero) & xla::Lt(source, count.live);
    slice.Take(axis, source, size);
    slice.data = xla::Select(xla::BroadcastInDim(taken, Bounds(slice.data), {axis}), slice.data,
                             xla::ZerosLike(slice.data));
  }
};

XlaOp AsInt32(XlaOp number) { return xla::ConvertElementType(number, xla::S32); }
XlaOp AsInt64(XlaOp number) { return xla::ConvertElementType(number, xla::S64); }

// x[index]
AxisSlice SliceAt(Context& context, const Extent& size, const Number& index) {
  const XlaOp live = AsInt64(size.live), zero = xla::ScalarLike(live, 0);
  if (size.dynamic || !index.known || *index.known < -size.bound || *index.known >= size.bound) {
    FailIf(context, xla::Lt(index.value, -live) | xla::Ge(index.value, live),
           "slice index {} is out of bounds for a dimension of size {}", {index.value, live});
  }
  return {AsInt32(xla::Select(xla::Lt(index.value, zero), index.value + live, index.value)),
          Extent::Static(context.builder(), 1), 1, index.known == 0};
}

// x[begin:end:stride], by Python's rules. A null limit is left open.
AxisSlice SliceBetween(Context& context, const Extent& size, const Number* begin, const Number* end,
                       int64_t stride) {
  const bool forward = stride > 0;
  const int64_t step = std::min<uint64_t>(std::abs(stride), size.bound + 1);
  const XlaOp live = AsInt64(size.live), zero = xla::ScalarLike(live, 0),
              one = xla::ScalarLike(live, 1);
  const XlaOp lowest = forward ? zero : -one, highest = forward ? live : live - one;
  const auto place = [&](const Number* limit, XlaOp open) {
    if (!limit) return open;
    const XlaOp counted =
        xla::Select(xla::Lt(limit->value, zero), limit->value + live, limit->value);
    return xla::Clamp(lowest, counted, highest);
  };
  const XlaOp start = place(begin, forward ? lowest : highest),
              stop = place(end, forward ? highest : lowest);
  const bool from_zero = forward && (!begin || begin->known == 0);
  if (step == 1 && !end && (from_zero || !begin))
    return {AsInt32(start), size, forward ? 1 : -1, from_zero};

  const XlaOp steps = xla::ScalarLike(live, step);
  const XlaOp count = (xla::Max(forward ? stop - start : start - stop, zero) + steps - one) / steps;
  Extent taken;
  if (!size.dynamic && (!begin || begin->known) && (!end || end->known)) {
    const auto known = ValueOrThrow(
        context.value_inference().AnalyzeConstant(count, xla::ValueInferenceMode::kValue));
    taken = Extent::Static(context.builder(), known.Get<int64_t>({}).value());
  } else {
    double span = size.bound;
    if (forward && end && end->low >= 0) span = std::min(span, end->high);
    if (forward && begin && begin->high < 0) span = std::min(span, -begin->low);
    if (forward && begin && end) {
      // A window such as x[i : i + 2] is no wider than its limits are apart, whatever their signs.
      const double most = MostBetween(*end, *begin), least = -MostBetween(*begin, *end);
      if (least >= 0) span = std::min(span, most);
    }
    taken = Number{count, std::nullopt, 0, std::ceil(span / step)}.AsSize(context);
  }
  return {AsInt32(start), taken, forward ? step : -step, from_zero};
}

// The inputs `begin`, `end` and `strides` of a node, and its masks.
class SliceSpec {
 public:
  explicit SliceSpec(Context& context)
      : context_(context),
        begin_(NumbersOf(context, 1)),
        end_(NumbersOf(context, 2)),
        strides_(KnownInput(context, 3)) {
    if (begin_.size() != strides_.size() || end_.size() != strides_.size() ||
        absl::c_count(strides_, 0))
      throw InvalidArgument("begin, end and strides must be equally long, and no stride may be 0");
  }

  // Whether the only numbers that are not known are single indices, as in x[i].
  bool IsOfFixedSize() const {
    for (size_t entry = 0; entry < strides_.size(); ++entry) {
      if (Flag("shrink_axis", entry) || Flag("new_axis", entry) || Flag("ellipsis", entry))
        continue;
      if (!(Flag("begin", entry) || begin_[entry].known) ||
          !(Flag("end", entry) || end_[entry].known))
        return false;
    }
    return true;
  }

  // The slice of each of the operand's axes. Also gives the axes of the result.
  std::vector<AxisSlice> Slices(const Extents& axes, Extents& result) const {
    std::vector<AxisSlice> slices;
    const auto next_axis = [&] { return axes[AxisAmong(slices.size(), axes.size())]; };
    const auto keep_whole_until = [&](int64_t axis) {
      while (int64_t(slices.size()) < axis) {
        result.push_back(next_axis());
        slices.push_back({xla::Zero(context_.builder(), xla::S32), next_axis(), 1, true});
      }
    };
    for (size_t entry = 0; entry < strides_.size(); ++entry) {
      if (Flag("ellipsis", entry)) {
        int64_t later = 0;
        for (size_t other = entry + 1; other < strides_.size(); ++other)
          later += !Flag("new_axis", other);
        keep_whole_until(int64_t(axes.size()) - later);
      } else if (Flag("new_axis", entry)) {
        result.push_back(Extent::Static(context_.builder(), 1));
      } else if (Flag("shrink_axis", entry)) {
        slices.push_back(SliceAt(context_, next_axis(), begin_[entry]));
      } else {
        slices.push_back(
            SliceBetween(context_, next_axis(), Flag("begin", entry) ? nullptr : &begin_[entry],
                         Flag("end", entry) ? nullptr : &end_[entry], strides_[entry]));
        result.push_back(slices.back().count);
      }
    }
    keep_whole_until(axes.size());
    return slices;
  }

 private:
  bool Flag(const char* mask, int entry) const {
    return Attr<int64_t>(NodeOf(context_), Concat(mask, "_mask")) >> entry & 1;
  }

  Context& context_;
  const std::vector<Number> begin_, end_;
  const std::vector<int64_t> strides_;
};

// Keeps XLA's lowering if that gives the static result that it should.
bool LowerFixedSlice(Context& context, const SliceSpec& spec, const Extents& axes) {
  if (!spec.IsOfFixedSize() || absl::c_any_of(axes, std::mem_fn(&Extent::dynamic))) return false;
  XlaOp result;
  if (Attempt([&] { result = StockResults(context, {})[0]; }) || !IsStatic(result)) return false;
  // XLA would clamp an index. Working out the slices checks it.
  Extents unused;
  if (!IsOnAccelerator(NodeOf(context))) spec.Slices(axes, unused);
  context.SetOutput(0, result);
  return true;
}

void PadStridedSlice(Context& context) {
  Sized value(context.Input(0));
  const SliceSpec spec(context);
  if (LowerFixedSlice(context, spec, value.axes)) return;
  Extents result;
  const std::vector<AxisSlice> slices = spec.Slices(value.axes, result);
  for (int axis = 0; axis < value.rank(); ++axis) slices[axis].ApplyTo(value, axis);
  SetSizedOutput(context, 0, {xla::Reshape(value.data, BoundsOf(result)), result});
}
const PaddingRule kStridedSliceRule("strided_slice", PadStridedSlice);

void PadStridedSliceGrad(Context& context) {
  const Extents axes = SizesInput(context, 0);
  const SliceSpec spec(context);
  if (IsStatic(context.Input(4)) && LowerFixedSlice(context, spec, axes)) return;
  Extents result, counts;
  const std::vector<AxisSlice> slices = spec.Slices(axes, result);
  Sized gradient(context.Input(4));
  if (gradient.axes.size() != result.size())
    throw InvalidArgument("dy has another rank than the slice");
  for (int axis = 0; axis < gradient.rank(); ++axis) {
    SameSize(context, gradient.axes[axis], result[axis]);
    gradient.Resize(axis, result[axis]);
  }
  for (const AxisSlice& slice : slices) counts.push_back(slice.count);
  gradient = {xla::Reshape(gradient.data, BoundsOf(counts)), counts};
  for (int axis = 0; axis < gradient.rank(); ++axis) slices[axis].Undo(gradient, axis, axes[axis]);
  SetSizedOutput(context, 0, gradient);
}
const PaddingRule kStridedSliceGradRule("strided_slice_grad", PadStridedSliceGrad);

void CheckWindow(Context& context, const Number& begin, const Number& size, const Extent& whole) {
  FailIf(context,
         xla::Lt(begin.value, xla::ScalarLike(begin.value, 0)) |
             xla::Gt(size.value, AsInt64(whole.live) - begin.value),
         "Cannot slice {} elements from position {} of {}", {size.value, begin.value, whole.live});
}

void PadSlice(Context& context) {
  Sized value(context.Input(0));
  const std::vector<Number> begins = NumbersOf(context, 1), sizes = NumbersOf(context, 2);
  if (begins.size() != value.axes.size() || sizes.size() != value.axes.size())
    throw InvalidArgument("Expected begin and size to be vectors of length ", value.rank());
  if (IsStatic(context.Input(0)) &&
      absl::c_all_of(sizes, [](const Number& size) { return size.known >= 0; })) {
    for (int axis = 0; axis < value.rank() && !IsOnAccelerator(NodeOf(context)); ++axis) {
      const int64_t last = value.axes[axis].bound - *sizes[axis].known;
      if (begins[axis].low < 0 || begins[axis].high > last)
        CheckWindow(context, begins[axis], sizes[axis], value.axes[axis]);
    }
    return context.SetOutput(0, StockResults(context, {})[0]);
  }
  for (int axis = 0; axis < value.rank(); ++axis) {
    const Extent whole = value.axes[axis];
    const Number& begin = begins[axis];
    Number size = sizes[axis];
    if (begin.known == 0 && (size.known == -1 || (size.axis && size.axis->IsKnownToEqual(whole))))
      continue;
    const XlaOp zero = xla::ScalarLike(size.value, 0), rest = AsInt64(whole.live) - begin.value;
    if (size.known == -1 && begin.known && !whole.dynamic) {
      size = {rest, whole.bound - *begin.known};
    } else if (size.low < 0) {
      const XlaOp to_the_end = xla::Eq(size.value, xla::ScalarLike(zero, -1));
      size = {xla::Select(to_the_end, rest, size.value), std::nullopt, -INFINITY, INFINITY};
    }
    CheckWindow(context, begin, size, whole);
    AxisSlice{AsInt32(begin.value), size.AsSize(context, whole.bound), 1, begin.known == 0}.ApplyTo(
        value, axis);
  }
  SetSizedOutput(context, 0, value);
}
const PaddingRule kSliceRule("slice", PadSlice);

}  // namespace
}  // namespace txo
