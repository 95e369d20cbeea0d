#ifndef TXO_LOWERING_GATHERED_ROWS_H_
#define TXO_LOWERING_GATHERED_ROWS_H_

#include "cc/lowering/dynamic.h"

namespace txo {

// Row i is `keep[i] ? source[indices[i]] * weights[i] : 0`. Any of the three may be absent.
//
// A lowering that reads its operand this way leaves the gather and the product unused, and XLA
// drops them. No graph changes, so a saved model stays a stock one.
struct GatheredRows {
  XlaOp source;
  std::optional<XlaOp> indices;  // To be clamped, as by the gather that they come from.
  std::optional<XlaOp> weights;  // Their shape is a prefix of the rows' shape.
  std::optional<XlaOp> keep;

  // Looks through the HLO that produced `rows`. All parts of the result are static. With
  // `exact` the rows keep their very bits, which the gradient of a maximum compares.
  static GatheredRows Find(XlaOp rows, bool allow_keep, bool exact = false);

  // source[indices], through the gather that produced `source` if there is one.
  static GatheredRows Pick(XlaOp source, XlaOp indices);

  XlaOp ClampedIndices() const;
  void Scale(XlaOp more_weights);
};

bool IsFullOf(XlaOp value, int8_t number);

// source[indices], for a vector of indices, with XLA's clamping.
XlaOp TakeRows(XlaOp source, XlaOp indices);

// `value` repeated along the axes of `bounds` that follow its own.
XlaOp BroadcastPrefix(XlaOp value, const Shape& bounds);

}  // namespace txo

#endif  // TXO_LOWERING_GATHERED_ROWS_H_
