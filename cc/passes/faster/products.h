#ifndef TXO_PASSES_FASTER_PRODUCTS_H_
#define TXO_PASSES_FASTER_PRODUCTS_H_

#include "cc/passes/faster/kernels.h"

namespace txo {

// For MatMul, BatchMatMul and Einsum, whose operands it reads without transposing them first.
FasterKernel ProductKernelFor(const tf::NodeDef& node);

}  // namespace txo

#endif  // TXO_PASSES_FASTER_PRODUCTS_H_
