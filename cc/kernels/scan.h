#ifndef TXO_KERNELS_SCAN_H_
#define TXO_KERNELS_SCAN_H_

#include "cc/kernels/array.h"
#include "cc/kernels/loops.h"
#include "cc/kernels/workers.h"

namespace txo {

// Running sums (kSum) or products (kProd) along `axis`, as Cumsum and Cumprod, of float32, float64,
// int32 or int64. Integers wrap around. The arrays must not overlap.
//
// Sums along the innermost axis add a vector's elements pairwise, so they round otherwise than a
// plain loop; all else is combined in order. No result depends on an element that comes after it.
// One line is never shared between threads.
void Scan(Combiner combiner, const Array& input, int axis, bool exclusive, bool reverse,
          const Array& out, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_SCAN_H_
