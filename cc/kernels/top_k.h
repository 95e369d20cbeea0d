#ifndef TXO_KERNELS_TOP_K_H_
#define TXO_KERNELS_TOP_K_H_

#include <optional>

#include "cc/kernels/array.h"
#include "cc/kernels/workers.h"

namespace txo {

// The k largest elements along the last axis, in falling order, and their positions. k is the last
// size of `values`, and at most that of `input`; with equal sizes this is a sort.
//
// Equal elements keep their order. -0.0 equals 0.0, and NaNs equal each other and come first; each
// keeps its bits. `input` is float32, float64, int32 or int64, and `indices` int32 or int64. The
// arrays must not overlap.
void TopK(const Array& input, const Array& values, const std::optional<Array>& indices,
          Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_TOP_K_H_
