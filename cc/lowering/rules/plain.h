#ifndef TXO_LOWERING_RULES_PLAIN_H_
#define TXO_LOWERING_RULES_PLAIN_H_

#include "cc/lowering/rules/rules.h"

namespace txo {

// For a float32 op with the trait `plain`: the HLO that TensorFlow would give. TensorFlow's
// lowering sets up MLIR anew for each such node, which takes milliseconds, and a network has
// hundreds. Returns false, having done nothing, for operands that the op would refuse.
bool LowerPlainly(Context& context);

}  // namespace txo

#endif  // TXO_LOWERING_RULES_PLAIN_H_
