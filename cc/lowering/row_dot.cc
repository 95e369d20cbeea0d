// The gradient of a segment sum's weights.
#include "cc/kernels/row_dot.h"

#include "cc/lowering/back_end.h"
#include "cc/lowering/checks.h"

namespace txo {
namespace {

// The data is static, of shape [rows, shares, columns].
XlaOp EmitRowDot(Context& context, XlaOp left, XlaOp left_indices, XlaOp right, XlaOp right_indices,
                 XlaOp count) {
  RowDotShape(Bounds(left), Bounds(left_indices), Bounds(right),
              Bounds(right_indices));  // Throws unless they fit.
  return BackEndOf(context).RowDot(context, left, left_indices, right, right_indices, count);
}

void LowerRowDot(Context& context) {
  const XlaOp indices = context.Input(1);
  if (Rank(indices) != 1) throw InvalidArgument("left_indices must be a vector");
  const auto data = [&](int input) {
    const XlaOp value = context.Input(input);
    return IsStatic(value, 1) ? Padded(value) : PaddedWith(value, xla::ScalarLike(value, 0));
  };
  const XlaOp right_indices =
      MatchAxes(context, indices, 0, context.Input(3), 0, 1, "Cannot pair {} rows with {} rows");
  const XlaOp dots =
      EmitRowDot(context, data(0), Padded(indices), data(2), right_indices, LiveSize(indices, 0));
  context.SetOutput(0, WithSizesOf(WithSizesOf(dots, 0, indices, 0), 1, context.Input(0), 1, 1));
}
const Register kRowDot({"TxoRowDot"}, LowerRowDot, Role::kChecked);

// How many axes a Sum keeps, if it reduces all after the first few; otherwise 0.
int KeptPrefix(Context& context) {
  const int rank = Rank(context.Input(0));
  std::vector<int64_t> axes;
  if (!context.ConstantInputReshapedToIntVector(1, &axes).ok()) return 0;
  std::set<int64_t> reduced;
  for (int64_t axis : axes) reduced.insert(axis < 0 ? axis + rank : axis);
  const int kept = rank - axes.size();
  const bool suffix = !axes.empty() && reduced.size() == axes.size() && *reduced.begin() == kept &&
                      *reduced.rbegin() == rank - 1;
  return suffix ? kept : 0;
}

// Stock gradients compute it as a sum over the product of two gathers.
bool FuseSum(Context& context) {
  const XlaOp input = context.Input(0), product = Unwrapped(input);
  if (!BackEndOf(context).calls_own_kernels() || !Is(product, "multiply") || !IsStatic(input, 1) ||
      !xla::primitive_util::IsFloatingPointType(TypeOf(input))) {
    return false;
  }
  const Shape bounds = Bounds(input);
  const int kept = KeptPrefix(context);
  if (kept == 0 || Volume(bounds) < 4096 || Volume(bounds, kept) < 2) return false;
  GatheredRows left = GatheredRows::Find(OperandOf(product, 0), true);
  GatheredRows right = GatheredRows::Find(OperandOf(product, 1), true);
  if (right.weights) left.Scale(*right.weights);
  if (!left.indices || !right.indices || (left.weights && Rank(*left.weights) > kept)) return false;

  XlaOp right_indices = right.ClampedIndices();
  for (const auto& keep : {left.keep, right.keep}) {
    if (keep) right_indices = xla::Select(*keep, right_indices, xla::FullLike(right_indices, -1));
  }
  const auto shares = [&](XlaOp source) {
    return xla::Reshape(source, {Bounds(source)[0], Volume(bounds, 1, kept), Volume(bounds, kept)});
  };
  Shape shape(bounds.begin(), bounds.begin() + kept);
  if (Attr<bool>(NodeOf(context), "keep_dims")) shape.resize(bounds.size(), 1);
  XlaOp dots = xla::Reshape(EmitRowDot(context, shares(left.source), left.ClampedIndices(),
                                       shares(right.source), right_indices, LiveSize(input, 0)),
                            shape);
  if (left.weights) dots = dots * BroadcastPrefix(*left.weights, shape);
  context.SetOutput(0, WithSizesOf(dots, 0, input, 0, 1));
  return true;
}

const Register kSum(
    {"Sum"},
    [](Context& context) {
      if (!FuseSum(context)) LowerAsStock(context);
    },
    Role::kCompanion);

}  // namespace
}  // namespace txo
