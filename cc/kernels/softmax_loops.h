// The hot loop of softmax.
#ifndef TXO_KERNELS_SOFTMAX_LOOPS_H_
#define TXO_KERNELS_SOFTMAX_LOOPS_H_

#include <cstdint>

#include "cc/kernels/instruction_set.h"

namespace txo {

struct SoftmaxLoops {
  void (*rows)(const float* input, int64_t rows, int64_t width, bool log, float* out);
};

TXO_LOOP_TABLE(SoftmaxLoops)

}  // namespace txo

#endif  // TXO_KERNELS_SOFTMAX_LOOPS_H_
