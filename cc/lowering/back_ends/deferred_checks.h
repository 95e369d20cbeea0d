// Checks in plain HLO, for accelerators and for loops, which do not call the host.
#ifndef TXO_LOWERING_BACK_ENDS_DEFERRED_CHECKS_H_
#define TXO_LOWERING_BACK_ENDS_DEFERRED_CHECKS_H_

#include "cc/lowering/dynamic.h"
#include "cc/runtime/device_token.h"

namespace txo {

// Fails the run if `failed`, and leaves it to the host to `raise` the error later. `description`
// must determine `raise`. `evidence` is an int64 vector that fits the token.
void DeferCheck(Context& context, XlaOp failed, XlaOp evidence, const std::string& description,
                RaiseFromEvidence raise);

// For the host call of an Assert or a CheckNumerics: keeps just what the message shows, and makes
// the call later if the check has `failed`. False if that does not fit the token.
bool DeferHostCheck(Context& context, XlaOp failed);

}  // namespace txo

#endif  // TXO_LOWERING_BACK_ENDS_DEFERRED_CHECKS_H_
