#ifndef TXO_KERNELS_TAKE_H_
#define TXO_KERNELS_TAKE_H_

#include "cc/kernels/array.h"
#include "cc/kernels/workers.h"

namespace txo {

// out[o, i, :] = source[o, indices[i], :], for a `source` [outer, rows, inner] of any type and flat
// int32 or int64 `indices`.
//
// Throws InvalidArgument for the first index outside [0, rows), and leaves `out` partly written.
// As in GatherV2, the indices are not looked at if `out` is empty.
void Take(const Array& source, const Array& indices, const Array& out, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_TAKE_H_
