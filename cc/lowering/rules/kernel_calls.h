// Lowers a node to a call of TensorFlow's CPU kernel, which works in XLA's buffers.
#ifndef TXO_LOWERING_RULES_KERNEL_CALLS_H_
#define TXO_LOWERING_RULES_KERNEL_CALLS_H_

#include "cc/lowering/rules/rules.h"

namespace txo {

// Follows the trait `kernel`. Returns false, having done nothing, if that leaves the node to XLA.
bool CallKernelByRule(Context& context);

// For any node that has a CPU kernel.
CustomCall KernelCallOf(tf::NodeDef node, std::vector<XlaOp> operands, std::vector<Spec> results);

// The input `alg`, if the op has one.
std::optional<int64_t> RandomAlgorithm(Context& context);

// The shapes that TensorFlow infers for the node's outputs. Throws if its operands do not fit.
std::vector<tf::PartialTensorShape> InferredShapes(Context& context);

}  // namespace txo

#endif  // TXO_LOWERING_RULES_KERNEL_CALLS_H_
