#ifndef TXO_PASSES_FASTER_ROWS_H_
#define TXO_PASSES_FASTER_ROWS_H_

#include "cc/passes/faster/kernels.h"

namespace txo {

// Runs arithmetic, a sum or a copy of floats as a row program. TensorFlow's kernels find each
// element of a broadcast or a slice by division, and wake their threads anew for each op.
FasterKernel RowKernelFor(const tf::NodeDef& node);

}  // namespace txo

#endif  // TXO_PASSES_FASTER_ROWS_H_
