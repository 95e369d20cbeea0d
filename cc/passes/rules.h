#ifndef TXO_PASSES_RULES_H_
#define TXO_PASSES_RULES_H_

#include "cc/passes/functions.h"

namespace txo {

// For a CPU: marks the nodes to which the rules in cc/lowering/rules apply, and tells them what a
// lowering cannot see of their neighbours.
void MarkRules(Functions& flat, tf::FunctionDef& function);

}  // namespace txo

#endif  // TXO_PASSES_RULES_H_
