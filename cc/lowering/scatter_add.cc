#include "cc/lowering/scatter_add.h"

#include "cc/lowering/back_end.h"
#include "cc/lowering/checks.h"

namespace txo {

bool FuseScatterAdd(Context& context) {
  const bool subtract = NodeOf(context).op() == "ResourceScatterSub";
  if (!BackEndOf(context).calls_own_kernels() ||
      (!subtract && NodeOf(context).op() != "ResourceScatterAdd"))
    return false;
  tf::XlaResource* variable;
  ThrowIfError(context.GetResourceInput(0, &variable));
  if (!variable->initialized()) return false;
  const XlaOp table = variable->value();
  XlaOp ids = AsIndices(context.Input(1)), updates = context.Input(2);
  const Shape bounds = Bounds(table);
  if (bounds.empty() || bounds[0] > INT32_MAX || TypeOf(updates) != TypeOf(table) ||
      !FindDType(context.input_type(2)) || !xla::primitive_util::IsFloatingPointType(TypeOf(table)))
    return false;
  Shape expected = Bounds(ids);
  expected.insert(expected.end(), bounds.begin() + 1, bounds.end());
  // Half precision would lose the small ones among the updates of a row.
  constexpr int64_t kLeastElements = 1 << 14;
  const bool pays =
      IsHalf(DTypeOf(table)) || (bounds.size() > 1 && Volume(expected) >= kLeastElements);
  if (Bounds(updates) != expected || !pays || !IsStatic(updates, 1)) return false;
  expected = bounds;
  expected[0] = Volume(Bounds(ids));
  if (Rank(ids) != 1) {
    if (!IsStatic(ids) || !IsStatic(updates)) return false;
    ids = xla::Reshape(ids, {expected[0]}), updates = xla::Reshape(updates, expected);
  }

  MatchAxes(context, ids, 0, updates, 0, 1, "There are {} indices but {} updates");

  GatheredRows rows = GatheredRows::Find(updates, false);
  // Reading the table while it changes would need a copy of it.
  if ((rows.weights && Rank(*rows.weights) > 1) || Bounds(rows.source) == Bounds(table))
    rows = {Padded(updates)};
  rows.Scale(xla::Broadcast(xla::ScalarLike(table, subtract ? -1 : 1), {expected[0]}));
  const XlaOp indices = rows.indices.value_or(xla::Iota(context.builder(), xla::S32, expected[0]));
  CustomCall call(
      target::AddRows{},
      {SizesVector(context.builder(), {LiveSize(ids, 0)}), table, ids, rows.source, indices,
       xla::ConvertElementType(*rows.weights, TypeOf(AccumulatorOf(DTypeOf(table))))},
      {{DTypeOf(table), Bounds(table)}});
  ThrowIfError(variable->SetValue(call.InPlaceOf(1).Emit(context)[0]));
  return true;
}

}  // namespace txo
