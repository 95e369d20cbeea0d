// Where, ArgMax, ArgMin and Unique.
#include "cc/kernels/indices.h"
#include "cc/lowering/back_end.h"
#include "cc/lowering/checks.h"

namespace txo {
namespace {

XlaOp Condition(Context& context) {
  XlaOp input = context.Input(0);
  if (Rank(input) == 0)
    throw InvalidArgument("The condition must have a dimension, but it is a scalar");
  CheckRowCount("The number of elements", Volume(Bounds(input)));
  const XlaOp zero = xla::Zero(context.builder(), TypeOf(input));
  input = PaddedWith(input, zero);
  return TypeOf(input) == xla::PRED ? input : xla::Ne(input, zero);
}

void LowerWhere(Context& context) {
  if (FoldIfConstant(context)) return;
  const XlaOp condition = Condition(context);
  const int64_t bound = Volume(Bounds(condition));
  const std::vector<XlaOp> found = BackEndOf(context).Where(context, condition, bound);
  context.SetOutput(0, Extent{bound, found[1], true}.Apply(found[0], 0));
}
const Register kWhere({"Where", "TxoWhere"}, LowerWhere, Role::kChecked);

void LowerWherePadded(Context& context) {
  const XlaOp condition = Condition(context), fill = context.Input(2);
  const int64_t size = ConstantScalar(context, 1);
  if (size < 0) throw InvalidArgument("size must not be negative, but it is ", size);
  if (Rank(fill) != 0) throw InvalidArgument("fill_value must be a scalar");
  context.SetOutput(0, BackEndOf(context).WherePadded(context, condition, size, fill));
}
const Register kWherePadded({"TxoWherePadded"}, LowerWherePadded, Role::kChecked, {"size"});

void LowerArgExtreme(Context& context) {
  const XlaOp input = context.Input(0);
  const bool minimum = TraitsOf(context)["reduction"] == "min";
  const int64_t given_axis = ConstantScalar(context, 1), rank = Rank(input);
  if (given_axis < -rank || given_axis >= rank) {
    throw InvalidArgument("Expected dimension in the range [", -rank, ", ", rank, "), but got ",
                          given_axis);
  }
  const int axis = (given_axis + rank) % rank;
  const Shape shape = Bounds(input);
  const std::string empty = Concat("Reduction axis ", given_axis, " is empty");
  if (shape[axis] == 0) throw InvalidArgument(empty, " in shape ", ShapeText(shape));
  if (IsComplex(DTypeOf(input))) throw InvalidArgument("Complex numbers have no order");
  CheckRowCount("The length of the axis", shape[axis]);
  if (IsDynamic(input, axis)) {
    FailIf(context, xla::Eq(LiveSize(input, axis), xla::Zero(context.builder(), xla::S32)), empty);
  }

  const XlaOp worst = minimum ? xla::MaxFiniteValue(context.builder(), TypeOf(input))
                              : xla::MinFiniteValue(context.builder(), TypeOf(input));
  XlaOp positions =
      BackEndOf(context).ArgExtreme(context, PaddedWith(input, worst, axis), worst, axis, minimum);
  if (!positions.valid()) return;
  positions = xla::ConvertElementType(positions, context.output_xla_type(0));
  context.SetOutput(0,
                    WithSizesOf(WithSizesOf(positions, 0, input, 0, axis), axis, input, axis + 1));
}
const Register kArgExtreme({"ArgMax", "ArgMin"}, LowerArgExtreme, Role::kPure);

void LowerUnique(Context& context) {
  if (FoldIfConstant(context)) return;
  const XlaOp input = context.Input(0);
  const bool has_axis = context.num_inputs() > 1, has_counts = context.num_outputs() > 2;
  if (has_axis && !has_counts && Rank(input) > 1) return LowerAsStock(context);
  if (Rank(input) != 1) throw InvalidArgument("unique expects a 1D vector.");
  if (IsComplex(DTypeOf(input))) throw InvalidArgument("unique does not take complex numbers");
  CheckRowCount("The number of elements", Bounds(input)[0]);

  const std::vector<XlaOp> found =
      BackEndOf(context).Unique(context, input, DTypeOf(context.expected_output_dtype(1)));
  const Extent distinct{Bounds(input)[0], found[0], true};
  context.SetOutput(0, distinct.Apply(found[1], 0));
  context.SetOutput(1, WithSizesOf(found[2], 0, input, 0));
  if (has_counts) context.SetOutput(2, distinct.Apply(found[3], 0));
}
const Register kUnique({"Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2"},
                       LowerUnique, Role::kChecked);

}  // namespace
}  // namespace txo
