#ifndef TXO_LOWERING_PADDING_NUMBERS_H_
#define TXO_LOWERING_PADDING_NUMBERS_H_

#include "cc/lowering/dynamic.h"

namespace txo {

// An element of an input that XLA would like to know at compile time, such as a shape.
struct Number {
  XlaOp value;  // An int64 scalar.
  std::optional<int64_t> known;
  double low, high;            // What the computation of `value` allows.
  std::optional<Extent> axis;  // If it is simply the size of one.

  // As a size of at most `limit`. Fails the run if it is negative.
  Extent AsSize(Context& context, double limit = INFINITY) const;
};

// The elements of a scalar or a vector.
std::vector<Number> NumbersOf(Context& context, int input);

std::vector<Extent> SizesInput(Context& context, int input);
Extent SizeInput(Context& context, int input);

// Throws NeedsExactSizes() unless all are known.
std::vector<int64_t> KnownInput(Context& context, int input);

// The most that `a - b` can be. For 2 * i + 2 and 2 * i it is 2, however large i gets.
double MostBetween(const Number& a, const Number& b);

}  // namespace txo

#endif  // TXO_LOWERING_PADDING_NUMBERS_H_
