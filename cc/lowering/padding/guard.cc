#include "cc/lowering/padding/guard.h"

#include "cc/lowering/padding/sized.h"
#include "cc/lowering/refusal.h"
#include "cc/lowering/rules/kernel_calls.h"

namespace txo {
namespace {

std::map<std::string, Lower>& PaddingRules() {
  static auto* rules = new std::map<std::string, Lower>;
  return *rules;
}

bool IsArray(Context& context, int input) {
  const tf::DataType dtype = context.input_type(input);
  return dtype != tf::DT_RESOURCE && dtype != tf::DT_VARIANT;
}

bool IsLiteral(Context& context, int input) {
  return context.InputExpression(input).kind() == tf::XlaExpression::Kind::kConstant;
}

// XLA keeps a list in one buffer, and would write a smaller item into a corner of its place.
void CheckListItem(Context& context) {
  const xla::Shape& list = XlaShapeOf(context.Input(0));
  if (!list.IsTuple() || !list.tuple_shapes(0).IsArray() || !IsArray(context, 2)) return;
  const auto buffer = list.tuple_shapes(0).dimensions();
  if (Shape(buffer.begin() + 1, buffer.end()) != Bounds(context.Input(2)))
    throw InvalidArgument("XLA cannot keep items of different shapes in one list");
}

// XLA's einsum and solvers give a result for some operands whose sizes do not fit each other.
void CheckShapes(Context& context) {
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (!IsArray(context, i)) return;
  }
  InferredShapes(context);
}

// Work on padding costs as much as work on hits. Where that is more than splitting the program
// costs, the planner runs the mask's op between two parts, and the second gets a bucket that fits.
void RefuseMuchPadding(Context& context) {
  constexpr int64_t kMostElements = 1 << 18;
  const tf::NodeDef& node = NodeOf(context);
  if (!node.attr().contains(kMasksAttr) || IsOnAccelerator(node)) return;
  const tf::Tensor* output =
      context.num_outputs() > 0 ? context.op_kernel_context()->mutable_output(0) : nullptr;
  if (!output || output->NumElements() <= kMostElements ||
      IsStatic(tf::XlaExpression::CastExpressionFromTensor(*output)->AsXlaOp(context.builder())))
    return;
  std::string reason = "Most of this op's work may be on the padding after";
  for (const std::string& mask : Attr<std::vector<std::string>>(node, kMasksAttr))
    absl::StrAppend(&reason, " {{node ", mask, "}}");
  throw Refusal::ErrorFor(Refusal::Kind::kTooMuchPadding, reason);
}

// The next value of a loop's variable, with the bounds and the dynamic axes of its `last` one. A
// size that the loop has `declared` is checked at run time.
REGISTER_OP("_TxoCarry")
    .Input("next: T")
    .Input("last: T")
    .Output("carried: T")
    .Attr("T: type")
    .Attr("declared: shape")
    .SetShapeFn(tf::shape_inference::UnknownShape);

void LowerCarry(Context& context) {
  Sized next(context.Input(0));
  const Sized last(context.Input(1));
  const auto declared = Attr<tf::PartialTensorShape>(NodeOf(context), "declared");
  for (int axis = 0; axis < next.rank() && axis < last.rank(); ++axis) {
    const Extent &size = next.axes[axis], &room = last.axes[axis];
    if (size.dynamic && !room.dynamic && declared.dims() == last.rank() &&
        declared.dim_size(axis) == room.bound)
      next.Resize(axis, SameSize(context, size, room));
    if (room.dynamic ? size.bound > room.bound : size.dynamic)
      throw InvalidArgument("A variable of the loop may change its shape");
    if (room.dynamic) next.Resize(axis, Extent{room.bound, size.live, true});
  }
  context.SetOutput(0, next.Value());
}
const Register kCarry({"_TxoCarry"}, LowerCarry, Role::kPure);

}  // namespace

PaddingRule::PaddingRule(const char* name, Lower lower) { PaddingRules()[name] = lower; }

bool HasExactSizes(Context& context) {
  if (!NodeOf(context).attr().contains(kGuardedAttr)) return true;
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (IsArray(context, i) && !IsLiteral(context, i) && !IsStatic(context.Input(i))) return false;
  }
  std::vector<int> constants;
  ThrowIfError(tf::XlaOpRegistry::CompileTimeConstantInputs(context.op_kernel(), &constants));
  return absl::c_all_of(constants, [&](int i) {
    xla::Literal dynamic;
    return !IsArray(context, i) || IsLiteral(context, i) ||
           (context.ResolveInputDynamism(i, &dynamic).ok() && dynamic.IsAll(0));
  });
}

bool LowerIfPadded(Context& context) {
  if (HasExactSizes(context)) {
    if (TraitsOf(context).Has("sets_list_item")) CheckListItem(context);
    if (TraitsOf(context).Has("stays")) CheckShapes(context);
    return false;
  }
  const auto rule = PaddingRules().find(TraitsOf(context)["padding"]);
  if (rule == PaddingRules().end()) throw NeedsExactSizes();
  rule->second(context);
  RefuseMuchPadding(context);
  return true;
}

Error NeedsExactSizes() {
  return Refusal::ErrorFor(Refusal::Kind::kNeedsExactSizes,
                           "XLA cannot compile this op for sizes that depend on data");
}

}  // namespace txo
