#ifndef TXO_PASSES_VARIABLES_H_
#define TXO_PASSES_VARIABLES_H_

#include "cc/passes/functions.h"

namespace txo {

// Whether the node runs code, or waits for a thread, that may touch any variable.
bool LetsHostTouchVariables(Functions& flat, const tf::NodeDef& node);

// Makes each such node offer all variables to the host, and each use of a variable after one take
// back what the host may have written; see cc/runtime/lender.h. Returns whether there was any.
bool LendVariables(Functions& flat);

struct VariableUse {
  bool written = false;
  bool gathered_on_host = false;
};

// What a driver, with its parts, does to each of its arguments.
std::vector<VariableUse> VariableUses(Functions& driver);

}  // namespace txo

#endif  // TXO_PASSES_VARIABLES_H_
