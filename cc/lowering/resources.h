// A lowering knows a resource only by its name, so the launch names those that handlers must find
// after their place among the function's inputs.
#ifndef TXO_LOWERING_RESOURCES_H_
#define TXO_LOWERING_RESOURCES_H_

#include "cc/lowering/custom_call.h"

namespace txo {

// Marks an effect during which the host may borrow the variables; see cc/runtime/lender.h.
inline constexpr char kLendsAttr[] = "_txo_lends";

// XLA takes only variables as resources, so the launch passes an empty one for each other resource.
std::string PlaceholderName(int64_t function_input);

// A program that lends is given private variables, while the launch holds the real ones. A
// slash and any text may follow the name.
std::string PrivateVariableName(int64_t function_input);

// For either kind of name.
std::optional<int64_t> InputNamedBy(absl::string_view name);

// Which input of the compiled function this node's resource input is. It must not be a variable.
int64_t FunctionInputOf(Context& context, int input);

// Appends the current values of all variables to an effect's operands.
void OfferVariables(Context& context, CustomCall& effect);

}  // namespace txo

#endif  // TXO_LOWERING_RESOURCES_H_
