#ifndef TXO_KERNELS_SEGMENT_SOFTMAX_H_
#define TXO_KERNELS_SEGMENT_SOFTMAX_H_

#include "cc/kernels/workers.h"

namespace txo {

// The softmax of float32 logits over each segment's rows, and the values on the way to it, which
// stock gradients use. A row with a negative id gives zeros.
struct SoftmaxProblem {
  Array logits, ids;
  int64_t count, segments;  // Below the arrays' sizes where a dynamic dimension has padding.
  bool guarded;             // Whether 0 takes the place of a maximum that is not finite.
  Array maxima, powers, sums, shares;  // The shares may overwrite the powers.
};

void SegmentSoftmax(const SoftmaxProblem& problem, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_SEGMENT_SOFTMAX_H_
