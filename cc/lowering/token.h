// The token of cc/runtime/run.h, while a function is lowered. It is a variable of XLA's compiler,
// so TensorFlow's own lowerings of loops and branches carry it in and out.
#ifndef TXO_LOWERING_TOKEN_H_
#define TXO_LOWERING_TOKEN_H_

#include "cc/lowering/dynamic.h"

namespace txo {

// Marks a node in a function that is only entered while the run has not failed.
inline constexpr char kEnteredHealthyAttr[] = "_txo_entered_healthy";

// Null in a function that has no token.
tf::XlaResource* FindToken(Context& context);

// Refuses the program if it has none, and the launch then makes one that has.
tf::XlaResource& TokenOf(Context& context);

// The current token, before any calls that pass it on unchanged.
XlaOp LastChangeOfToken(Context& context);

// A bool scalar: nothing has failed so far.
XlaOp Healthy(Context& context);

// Whether that is sure at compile time.
bool KnownHealthy(Context& context);

}  // namespace txo

#endif  // TXO_LOWERING_TOKEN_H_
