// What the padding rules share.
#ifndef TXO_LOWERING_PADDING_SIZED_H_
#define TXO_LOWERING_PADDING_SIZED_H_

#include "cc/lowering/checks.h"
#include "cc/lowering/padding/guard.h"
#include "cc/lowering/padding/numbers.h"

namespace txo {

using Extents = std::vector<Extent>;

// A value taken apart: a static buffer, with garbage in its padding, and the size of each axis.
struct Sized {
  explicit Sized(XlaOp value);
  Sized(XlaOp data, Extents axes) : data(data), axes(std::move(axes)) {}

  int rank() const { return axes.size(); }

  // Puts the two together again.
  XlaOp Value() const;

  // value[..., i]
  XlaOp Column(int64_t i) const;

  // Cuts or pads the buffer for another size.
  void Resize(int axis, const Extent& size);

  // The same, except that a live size of 1 is repeated.
  void Stretch(int axis, const Extent& size);

  void FillPadding(int axis, XlaOp scalar);

  // Keeps the elements at `positions`, an int32 vector with an entry for each of `size.bound`.
  void Take(int axis, XlaOp positions, const Extent& size);

  XlaOp data;
  Extents axes;
};

Shape BoundsOf(const Extents& axes);
Extents Joined(std::initializer_list<absl::Span<const Extent>> parts);
Extent ProductOf(xla::XlaBuilder* builder, absl::Span<const Extent> axes);

// Counts a negative axis from the end. Throws if there is no such axis.
int AxisAmong(int64_t axis, int rank);

// The size that both must have. If that is not sure, the run checks it.
Extent SameSize(Context& context, const Extent& a, const Extent& b);

// The same, where either may be 1 instead.
Extent BroadcastSize(Context& context, const Extent& a, const Extent& b);

// Resizes `count` axes of both values to their SameSize.
void MatchSizes(Context& context, Sized& a, int a_axis, Sized& b, int b_axis, int count = 1);

// Stretches all but the last `kept` axes of the operands against each other, aligned at the end.
// Returns the sizes of those axes. A static 1 stays, for the stock lowering to broadcast.
Extents BroadcastSizes(Context& context, std::vector<Sized>& operands, int kept = 0);

std::vector<Sized> SizedInputs(Context& context, int count);

// What the stock lowering gives for these buffers as the first inputs.
std::vector<XlaOp> StockResultsFor(Context& context, const std::vector<Sized>& operands);

// The first input: an array, or a variable, of which only the sizes are known.
Sized IndexedInput(Context& context);

void SetSizedOutput(Context& context, int output, const Sized& result);

}  // namespace txo

#endif  // TXO_LOWERING_PADDING_SIZED_H_
