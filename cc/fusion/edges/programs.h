#ifndef TXO_FUSION_EDGES_PROGRAMS_H_
#define TXO_FUSION_EDGES_PROGRAMS_H_

#include "cc/fusion/view.h"

namespace txo::fusion {

// Writes the small products of attention as the multiplications and sums that they are.
void SpellOutEdgeProducts(xla::HloComputation& computation);

// Gives each reduction of a formula on gathered rows to the kernel of cc/kernels/edge_program.h.
void AddEdgePrograms(xla::HloComputation& computation);

}  // namespace txo::fusion

#endif  // TXO_FUSION_EDGES_PROGRAMS_H_
