#ifndef TXO_PASSES_TOKEN_H_
#define TXO_PASSES_TOKEN_H_

#include "cc/passes/functions.h"

namespace txo {

// Whether a lowering in the function is sure to need the token.
bool NeedsToken(Functions& flat, const tf::FunctionDef& function, bool on_accelerator);

// Whether the node, or one inside it, may wait for the host or for another device.
bool MayWait(Functions& flat, const tf::NodeDef& node);

// Gives the entry function the token of cc/runtime/run.h as its last argument, and passes that into
// every loop and branch. On an accelerator it is also the last result.
void ThreadToken(Functions& flat, bool on_accelerator);

}  // namespace txo

#endif  // TXO_PASSES_TOKEN_H_
