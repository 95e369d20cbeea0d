// Checks that run with the program.
#ifndef TXO_LOWERING_CHECKS_H_
#define TXO_LOWERING_CHECKS_H_

#include "cc/lowering/dynamic.h"

namespace txo {

// Fails the run if `failed`. Each "{}" in the message stands for the next of `numbers`.
void FailIf(Context& context, XlaOp failed, const std::string& message,
            const std::vector<XlaOp>& numbers = {});

// The same for the first element of the vector `values` that is `bad`. The message's first numbers
// are its position and its value.
void FailAtFirst(Context& context, XlaOp bad, XlaOp values, const std::string& message,
                 std::vector<XlaOp> more_numbers = {});

// Fails the run if one of the static `indices` is `live` and not in [0, limit).
void FailOutOfRange(Context& context, const std::string& name, XlaOp indices, XlaOp live,
                    XlaOp limit);

// Fails the run unless all live `indices` are in [0, limit).
void CheckIndexRange(Context& context, const std::string& name, XlaOp indices, XlaOp limit);

// `b` padded, with the bounds of `a` on `count` axes. Their live sizes must agree there: that is
// checked now, or by the run if either is dynamic. `message` has a "{}" for each size.
XlaOp MatchAxes(Context& context, XlaOp a, int a_axis, XlaOp b, int b_axis, int count,
                const std::string& message);

}  // namespace txo

#endif  // TXO_LOWERING_CHECKS_H_
