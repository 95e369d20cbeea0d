// The array ops in plain HLO, for any XLA back end. Each gives what its custom call in
// cc/runtime/ffi/targets.h gives.
#ifndef TXO_LOWERING_PORTABLE_H_
#define TXO_LOWERING_PORTABLE_H_

#include "cc/kernels/inplace.h"
#include "cc/kernels/segment.h"
#include "cc/lowering/gathered_rows.h"

namespace txo {

// Also checks the ids and indices.
XlaOp PortableSegmentReduce(Context& context, const Reduction& reduction, const GatheredRows& rows,
                            XlaOp ids, XlaOp count, XlaOp data_rows, const Extent& segments,
                            const Shape& shape);

XlaOp PortableRowDot(XlaOp left, XlaOp left_indices, XlaOp right, XlaOp right_indices);

XlaOp PortableChangeRows(RowChange change, XlaOp x, XlaOp rows, XlaOp indices, XlaOp count,
                         XlaOp values);

// {the first `size` coordinates followed by `fill`, the number of hits}.
std::vector<XlaOp> PortableWhere(XlaOp condition, int64_t size, XlaOp fill);

// An axis this short is searched by a chain of selects, which vectorises across rows.
inline constexpr int64_t kMostUnrolledPositions = 4;

// Values that do not beat `worst`, NaN among them, count as `worst`.
XlaOp PortableArgExtreme(XlaOp values, XlaOp worst, int axis, bool minimum);

// {count, values, positions, counts}.
std::vector<XlaOp> PortableUnique(XlaOp input, xla::PrimitiveType index_type);

// {count, `bound` values, positions}.
std::vector<XlaOp> PortableRankIndices(XlaOp indices, int64_t bound);

// For the two files that implement these.

using Combine = XlaOp (*)(XlaOp, XlaOp);

// Combines updates[i] into target[rows[i]], unless that is out of range.
XlaOp ScatterRows(XlaOp target, XlaOp rows, XlaOp updates, Combine combine);

// Keys in stable rising order, as runs of equal ones.
struct SortedRuns {
  XlaOp keys, order, is_first, is_last;

  static SortedRuns Of(XlaOp keys, XlaOp positions);
};

// 0, 1, 2 ... in int32, one for each row of `like`.
XlaOp Positions(XlaOp like);

}  // namespace txo

#endif  // TXO_LOWERING_PORTABLE_H_
