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
  const XlaOp table = variable->value(), ids = AsIndices(context.Input(1)),
              updates = context.Input(2);
  Shape expected = Bounds(table);
  if (Rank(ids) != 1 || expected.size() < 2 || expected[0] > INT32_MAX) return false;
  expected[0] = Bounds(ids)[0];
  constexpr int64_t kLeastElements = 1 << 14;
  if (Bounds(updates) != expected || Volume(expected) < kLeastElements || !IsStatic(updates, 1) ||
      TypeOf(updates) != TypeOf(table) ||
      (TypeOf(table) != xla::F32 && TypeOf(table) != xla::F64)) {
    return false;
  }

  MatchAxes(context, ids, 0, updates, 0, 1, "There are {} indices but {} updates");

  GatheredRows rows = GatheredRows::Find(updates, false);
  // Reading the table while it changes would need a copy of it.
  if ((rows.weights && Rank(*rows.weights) > 1) || Bounds(rows.source) == Bounds(table))
    rows = {Padded(updates)};
  rows.Scale(xla::Broadcast(xla::ScalarLike(table, subtract ? -1 : 1), {expected[0]}));
  const XlaOp indices = rows.indices.value_or(xla::Iota(context.builder(), xla::S32, expected[0]));
  CustomCall call(target::AddRows{},
                  {SizesVector(context.builder(), {LiveSize(ids, 0)}), table, ids, rows.source,
                   indices, *rows.weights},
                  {{DTypeOf(table), Bounds(table)}});
  ThrowIfError(variable->SetValue(call.InPlaceOf(1).Emit(context)[0]));
  return true;
}

}  // namespace txo
