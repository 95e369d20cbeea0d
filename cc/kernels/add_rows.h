#ifndef TXO_KERNELS_ADD_ROWS_H_
#define TXO_KERNELS_ADD_ROWS_H_

#include "cc/kernels/array.h"
#include "cc/kernels/workers.h"

namespace txo {

// target[ids[i]] += source[indices[i]] * weights[i] for i < count, in floats of any width. This is
// the update of an embedding table. The rows for one id are summed first, in the weights' dtype,
// which is the accumulators'. As in XLA, ids out of range are left out and indices are clamped.
void AddRows(const Array& target, const Array& ids, int64_t count, const Array& source,
             const Array& indices, const Array& weights, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_ADD_ROWS_H_
