// Row splits: segment s has the rows from splits[s] up to splits[s + 1], as in a RaggedTensor.
#ifndef TXO_KERNELS_SEGMENT_SPLITS_H_
#define TXO_KERNELS_SEGMENT_SPLITS_H_

#include "cc/kernels/workers.h"

namespace txo {

// Throws unless the shape is that of a vector with an element.
void CheckSplitsShape(const Shape& splits);

// Throws unless the first `segments + 1` splits go from 0 to `rows` and never fall.
void CheckSplits(const Array& splits, int64_t segments, int64_t rows);

// Writes the segment of each row. Bad splits give ids in [0, segments) too, or else 0.
void FillRowIds(const Array& splits, int64_t segments, const Array& ids, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_SEGMENT_SPLITS_H_
