// Python callbacks and outside compilation. The launch has numbered these nodes, and keeps what
// each one calls.
#include "cc/lowering/back_end.h"
#include "cc/lowering/back_ends/deferred_checks.h"
#include "cc/lowering/resources.h"
#include "cc/runtime/pages.h"

namespace txo {
namespace {

// Lets Python have the pages of each large value, by giving its buffer to a result. If the program
// needs the value later, XLA copies it first. Returns that result's place by the value's, and adds
// the results that this takes.
std::map<int, int> SpendLargeValues(const tf::NodeDef& node, const std::vector<XlaOp>& values,
                                    std::vector<Spec>& results, std::vector<int64_t>& spares) {
  std::map<int, int> result_of;
  if (!Attr<bool>(node, "calls_python") || IsOnAccelerator(node)) return result_of;
  // A result is written while variables are on offer, and a value may be a variable's.
  std::vector<bool> is_free(results.size(), !node.attr().contains(kLendsAttr));
  for (int i = 0; i < int(values.size()); ++i) {
    const Array value{DTypeOf(values[i]), Bounds(values[i])};
    if (!IsStatic(values[i]) || value.bytes() < kLeastBytesToSwap) continue;
    size_t result = 0;
    while (result < is_free.size() && !(is_free[result] && results[result].Allows(value))) ++result;
    if (result < is_free.size()) {
      is_free[result] = false;
    } else {
      result = results.size();
      results.push_back({value.dtype, value.shape});
      spares.push_back(i);
    }
    result_of[i] = result;
  }
  return result_of;
}

void LowerHostCall(Context& context) {
  const tf::NodeDef& node = NodeOf(context);
  std::vector<Spec> specs = SpecsFromAttrs(node, "Tout", "shapes");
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
  std::vector<int64_t> spares;
  const std::map<int, int> spent = SpendLargeValues(node, operands, specs, spares);
  operands.insert(operands.begin(), LiveShapes(context.builder(), operands));
  operands.push_back(skip);
  CustomCall call(target::HostCall{Attr<int64_t>(node, "site"),
                                   {inputs.data(), inputs.size()},
                                   {spares.data(), spares.size()}},
                  operands, specs);
  for (const auto& [value, result] : spent) call.Reuse(1 + value, result);
  const std::vector<XlaOp> results = call.EmitEffect(context);
  for (int i = 0; i < context.num_outputs(); ++i) context.SetOutput(i, results[i]);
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
      .Attr("calls_python: bool")       \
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
