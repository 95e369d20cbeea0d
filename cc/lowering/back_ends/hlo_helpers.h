// What the array ops in plain HLO share.
#ifndef TXO_LOWERING_BACK_ENDS_HLO_HELPERS_H_
#define TXO_LOWERING_BACK_ENDS_HLO_HELPERS_H_

#include "cc/lowering/back_end.h"

namespace txo {

// An axis this short is searched by a chain of selects, which vectorises across rows.
inline constexpr int64_t kMostUnrolledPositions = 4;

using Combine = XlaOp (*)(XlaOp, XlaOp);

// Combines updates[i] into target[rows[i]], unless that is out of range.
XlaOp ScatterRows(XlaOp target, XlaOp rows, XlaOp updates, Combine combine);

// Keys in stable rising order, as runs of equal ones.
struct SortedRuns {
  XlaOp keys, order, is_first, is_last;

  static SortedRuns Of(XlaOp keys, XlaOp positions);
};

}  // namespace txo

#endif  // TXO_LOWERING_BACK_ENDS_HLO_HELPERS_H_
