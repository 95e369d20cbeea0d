#ifndef TXO_FUSION_EDGES_PER_NODE_H_
#define TXO_FUSION_EDGES_PER_NODE_H_

#include "cc/fusion/view.h"

namespace txo::fusion {

// Moves work from the edges of a graph to its fewer nodes. A dense layer on gathered rows is
// computed before the gather, and its gradients after the sum over edges:
//
//   concat(x[s], y[r]) @ w    becomes   (x @ w1)[s] + (y @ w2)[r]
//   segment_sum(d @ w, s)     becomes   segment_sum(d, s) @ w
//   transpose(x[s]) @ d       becomes   transpose(x) @ segment_sum(d, s)
void ComputePerNode(xla::HloComputation& computation);

}  // namespace txo::fusion

#endif  // TXO_FUSION_EDGES_PER_NODE_H_
