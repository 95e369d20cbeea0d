#include "cc/lowering/checks.h"

#include "cc/lowering/back_end.h"
#include "cc/lowering/back_ends/deferred_checks.h"

namespace txo {

void FailIf(Context& context, XlaOp failed, const std::string& message,
            const std::vector<XlaOp>& numbers) {
  const XlaOp vector = SizesVector(context.builder(), numbers);
  if (!BackEndOf(context).DefersChecks(context))
    return void(CustomCall(target::FailIf{message}, {failed, vector}).Emit(context));
  DeferCheck(context, failed, vector, message, [message](Run&, const int64_t* kept) {
    throw InvalidArgument(WithNumbers(message, kept));
  });
}

void FailAtFirst(Context& context, XlaOp bad, XlaOp values, const std::string& message,
                 std::vector<XlaOp> more_numbers) {
  if (Bounds(values)[0] == 0) return;
  const XlaOp first = xla::ArgMax(bad, xla::S32, 0);
  more_numbers.insert(more_numbers.begin(), {first, xla::DynamicSlice(values, {first}, {1})});
  FailIf(context, xla::Any(bad), message, more_numbers);
}

void FailOutOfRange(Context& context, const std::string& name, XlaOp indices, XlaOp live,
                    XlaOp limit) {
  const XlaOp bad = live & (xla::Lt(indices, xla::ScalarLike(indices, 0)) |
                            xla::Ge(indices, xla::ConvertElementType(limit, TypeOf(indices))));
  const std::string rest = " = {} is out of range [0, {})";
  if (Rank(indices) == 0) return FailIf(context, bad, name + rest, {indices, limit});
  const Shape flat{Volume(Bounds(indices))};
  FailAtFirst(context, xla::Reshape(bad, flat), xla::Reshape(indices, flat), name + "[{}]" + rest,
              {limit});
}

void CheckIndexRange(Context& context, const std::string& name, XlaOp indices, XlaOp limit) {
  indices = AsIndices(indices);
  if (Volume(Bounds(indices)) == 0) return;
  if (Rank(indices) > 1 && IsStatic(indices))
    indices = xla::Reshape(indices, {Volume(Bounds(indices))});
  if (Rank(indices) <= 1) return BackEndOf(context).CheckIndices(context, name, indices, limit);
  FailOutOfRange(context, name, Padded(indices), LiveMask(indices), limit);
}

XlaOp MatchAxes(Context& context, XlaOp a, int a_axis, XlaOp b, int b_axis, int count,
                const std::string& message) {
  Shape bounds = Bounds(b);
  for (; count > 0 && a_axis < Rank(a) && b_axis < Rank(b); --count, ++a_axis, ++b_axis) {
    if (!IsDynamic(a, a_axis) && !IsDynamic(b, b_axis)) continue;
    const XlaOp a_size = LiveSize(a, a_axis), b_size = LiveSize(b, b_axis);
    if (!a_size.IsIdenticalTo(b_size))
      FailIf(context, xla::Ne(a_size, b_size), message, {a_size, b_size});
    bounds[b_axis] = Bounds(a)[a_axis];
  }
  return WithBounds(Padded(b), bounds);
}

}  // namespace txo
