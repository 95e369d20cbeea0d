// Elementwise ops on gathered rows and the reduction after them, with no edges x width temporary.
//
// A few rows of each input are picked into a buffer, a row program runs on the buffers, and its
// result is reduced while it is in the first-level cache. All arrays are float32.
#ifndef TXO_KERNELS_EDGE_PROGRAM_H_
#define TXO_KERNELS_EDGE_PROGRAM_H_

#include "cc/kernels/row_program.h"
#include "cc/kernels/segment.h"

namespace txo {

// Edge e reads the row indices[e] of an array, clamped to its `rows`.
struct EdgeInput {
  int64_t array;
  int64_t indices;  // An int32 array, or -1 for the row e.
  int64_t rows, stride;
  // If the stride is 0, these find each column. Otherwise a row's elements lie side by side from
  // their offset on, and each fills `spread` columns.
  Addressing columns;
  int64_t spread;
};

// The program's array i is the buffer of input i, and the one after those takes its result.
struct EdgeProgram {
  RowProgram program;
  const EdgeInput* inputs;
  int64_t input_count, width;
  void* const* arrays;
};

// out[s] combines the edges from offsets[s] up to offsets[s + 1].
void ReduceEdges(const EdgeProgram& edges, Reduction reduction, const int32_t* offsets,
                 const Array& out, Workers& workers);

// out[e, k] is the sum of the k-th of some equal shares of the columns.
void SumShares(const EdgeProgram& edges, const Array& out, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_EDGE_PROGRAM_H_
