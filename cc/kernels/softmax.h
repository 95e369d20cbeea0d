#ifndef TXO_KERNELS_SOFTMAX_H_
#define TXO_KERNELS_SOFTMAX_H_

#include "cc/kernels/array.h"
#include "cc/kernels/workers.h"

namespace txo {

// Softmax, or its logarithm, along the last axis of a float32 array. `out` may be `input`.
//
// A row becomes all NaN if it holds a NaN or +inf, or nothing but -inf. An element more than 87.3
// below its row's maximum has the probability 0, as on TensorFlow's threads, which flush
// subnormals.
void Softmax(const Array& input, bool log, const Array& out, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_SOFTMAX_H_
