#ifndef TXO_FUSION_EDGES_EDGES_H_
#define TXO_FUSION_EDGES_EDGES_H_

#include "cc/fusion/view.h"

namespace txo::fusion {

// Rewrites message passing and embeddings: gathers of rows, the ops on those, and their reductions.
// Returns whether the module has any.
bool FuseEdges(xla::HloModule& module,
               absl::FunctionRef<std::vector<xla::HloComputation*>(xla::HloModule&)> bodies_of);

}  // namespace txo::fusion

#endif  // TXO_FUSION_EDGES_EDGES_H_
