#include "cc/lowering/resources.h"

#include "cc/lowering/back_end.h"

namespace txo {
namespace {

constexpr char kPlaceholderPrefix[] = "txo_placeholder_for_input_";
constexpr char kVariablePrefix[] = "txo_variable_for_input_";

std::optional<int64_t> NumberAfter(absl::string_view prefix, absl::string_view name) {
  int64_t input;
  if (absl::ConsumePrefix(&name, prefix) &&
      absl::SimpleAtoi(name.substr(0, name.find('/')), &input))
    return input;
  return std::nullopt;
}

tf::XlaResource& ResourceInput(Context& context, int input) {
  tf::XlaResource* resource;
  ThrowIfError(context.GetResourceInput(input, &resource));
  return *resource;
}

// Takes back what the host may have written to the variable. `readers` have used its earlier value.
// Where the update would be dropped, as in a loop's condition, it is not `lasting`.
REGISTER_OP("_TxoRefresh")
    .Input("variable: resource")
    .Input("readers: T")
    .Attr("T: list(type) >= 0")
    .Attr("lasting: bool")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);

void LowerRefresh(Context& context) {
  tf::XlaResource& variable = ResourceInput(context, 0);
  const auto input = NumberAfter(kVariablePrefix, variable.name());
  if (!input || !variable.initialized()) return;
  const XlaOp value = variable.value();
  const Spec spec{DTypeOf(value), Bounds(value)};
  CustomCall call(target::Refresh{*input, Attr<bool>(NodeOf(context), "lasting")}, {value}, {spec});
  // Unless XLA can see that the readers have finished, it copies the variable for them.
  constexpr int64_t kMostToCopy = 1 << 12;
  for (int i = 1; i < context.num_inputs() && Volume(spec.shape) > kMostToCopy; ++i) {
    call.operands.push_back(context.Input(i));
  }
  call.InPlaceOf(0);
  BackEndOf(context).PrepareEffect(context, call);
  ThrowIfError(variable.SetValue(call.Emit(context)[0]));
}
const Register kRefresh({"_TxoRefresh"}, LowerRefresh, Role::kPure);

}  // namespace

std::string PlaceholderName(int64_t function_input) {
  return Concat(kPlaceholderPrefix, function_input);
}

std::string PrivateVariableName(int64_t function_input) {
  return Concat(kVariablePrefix, function_input);
}

std::optional<int64_t> InputNamedBy(absl::string_view name) {
  const auto placeholder = NumberAfter(kPlaceholderPrefix, name);
  return placeholder ? placeholder : NumberAfter(kVariablePrefix, name);
}

int64_t FunctionInputOf(Context& context, int input) {
  if (const auto found = NumberAfter(kPlaceholderPrefix, ResourceInput(context, input).name()))
    return *found;
  throw InvalidArgument("The host cannot be given a variable while compiled code holds it");
}

void OfferVariables(Context& context, CustomCall& effect) {
  std::vector<int64_t> inputs;
  for (const auto& resource : context.xla_context()->resources()) {
    const auto input = NumberAfter(kVariablePrefix, resource->name());
    if (!input || !resource->initialized()) continue;
    inputs.push_back(*input);
    effect.operands.push_back(resource->value());
  }
  effect.Set("variables", Integers{inputs.data(), inputs.size()});
}

}  // namespace txo
