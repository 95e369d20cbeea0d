// Python callbacks and outside compilation. The launch has numbered these nodes, and keeps what
// each one calls.
#include "cc/lowering/back_end.h"
#include "cc/lowering/back_ends/deferred_checks.h"
#include "cc/lowering/resources.h"

namespace txo {
namespace {

void LowerHostCall(Context& context) {
  const tf::NodeDef& node = NodeOf(context);
  const std::vector<Spec> specs = SpecsFromAttrs(node, "Tout", "shapes");
  RequireStatic(specs);
  std::vector<int64_t> inputs;
  std::vector<XlaOp> operands;
  for (int i = 0; i < context.num_inputs(); ++i) {
    const bool is_resource = context.input_type(i) == tf::DT_RESOURCE;
    inputs.push_back(is_resource ? FunctionInputOf(context, i) : -1);
    if (!is_resource) operands.push_back(context.Input(i));
  }
  const bool is_check = Attr<bool>(node, "skip_if_first");
  const XlaOp yes = xla::ConstantR0<bool>(context.builder(), true);
  const XlaOp skip = is_check ? ~xla::Any(~PaddedWith(context.Input(0), yes)) : xla::Not(yes);
  if (is_check && BackEndOf(context).DefersChecks(context) && DeferHostCheck(context, ~skip))
    return;
  operands.insert(operands.begin(), LiveShapes(context.builder(), operands));
  operands.push_back(skip);
  const target::HostCall call{Attr<int64_t>(node, "site"), {inputs.data(), inputs.size()}};
  const std::vector<XlaOp> results = CustomCall(call, operands, specs).EmitEffect(context);
  for (size_t i = 0; i < results.size(); ++i) context.SetOutput(i, results[i]);
}

#define TXO_REGISTER_HOST_CALL(name)    \
  REGISTER_OP(name)                     \
      .Input("args: Tin")               \
      .Output("results: Tout")          \
      .Attr("Tin: list(type) >= 0")     \
      .Attr("Tout: list(type) >= 0")    \
      .Attr("shapes: list(shape) >= 0") \
      .Attr("site: int")                \
      .Attr("skip_if_first: bool")      \
      .SetShapeFn(tf::shape_inference::UnknownShape)

TXO_REGISTER_HOST_CALL("_TxoHostCall").SetIsStateful();
TXO_REGISTER_HOST_CALL("_TxoPureHostCall");

const Register kHostCall({"_TxoHostCall", "_TxoPureHostCall"}, LowerHostCall, Role::kWaits);

// The launch turns these into the ops above. They are registered to say that they compile.
const Register kPublicOps(
    {"TxoHostCompute", "TxoPureHostCompute", "TxoOutsideCall"},
    [](Context&) { throw InvalidArgument("The key of a host call must be a constant"); },
    Role::kWaits);

}  // namespace
}  // namespace txo
