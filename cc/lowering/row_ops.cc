// Reading one row, and changing some.
#include "cc/kernels/indices.h"
#include "cc/kernels/inplace.h"
#include "cc/lowering/back_end.h"
#include "cc/lowering/checks.h"

namespace txo {
namespace {

void LowerGetItem(Context& context) {
  if (FoldIfConstant(context)) return;
  const XlaOp data = context.Input(0), index = context.Input(1);
  CheckItemShapes(Bounds(data), Bounds(index));
  CheckIndexRange(context, "index", index, LiveSize(data, 0));
  const Shape bounds = Bounds(data);
  const XlaOp row = TakeRows(Padded(data), xla::Reshape(Padded(index), {1}));
  context.SetOutput(
      0, WithSizesOf(xla::Reshape(row, Shape(bounds.begin() + 1, bounds.end())), 0, data, 1));
}
const Register kGetItem({"GetItem"}, LowerGetItem, Role::kChecked);

void LowerInplace(Context& context) {
  const tf::NodeDef& node = NodeOf(context);
  const bool own_op = TraitsOf(context).Has("own");
  const RowChange change =
      RowChangeNamed(own_op ? Attr<std::string>(node, "change") : TraitsOf(context)["change"]);
  const XlaOp x = context.Input(0), indices = context.Input(1);
  XlaOp values = context.Input(2);
  const XlaOp a_row_each =
      MatchAxes(context, indices, 0, values, 0, 1, "There are {} indices but {} values");
  values = MatchAxes(context, x, 1, WithSizesOf(a_row_each, 1, values, 1), 1, INT_MAX,
                     "Rows of x have size {} where values have size {}");
  CheckRowChange(change, DTypeOf(x), Bounds(x), Bounds(indices), Bounds(values));
  if (own_op) CheckIndexRange(context, "indices", indices, LiveSize(x, 0));

  const XlaOp count = LiveSize(indices, 0), rows = LiveSize(x, 0);
  const XlaOp changed = BackEndOf(context).ChangeRows(context, change, Padded(x), rows,
                                                      Padded(indices), count, values);
  context.SetOutput(0, WithSizesOf(changed, 0, x, 0));
}
const Register kInplace({"InplaceUpdate", "InplaceAdd", "InplaceSub", "TxoInplace"}, LowerInplace,
                        Role::kChecked);

}  // namespace
}  // namespace txo
