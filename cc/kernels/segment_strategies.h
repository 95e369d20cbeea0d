// The ways to reduce segments. Each returns false, with `out` undefined, for bad ids or indices.
#ifndef TXO_KERNELS_SEGMENT_STRATEGIES_H_
#define TXO_KERNELS_SEGMENT_STRATEGIES_H_

#include "cc/kernels/indices.h"
#include "cc/kernels/segment.h"

namespace txo {

// Handling an id takes about as long as streaming this many bytes.
inline constexpr int64_t kBytesPerId = 48;

// Each of `parts` threads adds its share of the rows into an output of its own; those are merged.
bool ReduceByScatter(const SegmentProblem& problem, int64_t parts, Workers& workers);

// Lists each segment's rows, then keeps one segment at a time in registers.
bool ReduceByGroups(const SegmentProblem& problem, bool looks_sorted, Workers& workers);

// One thread adds the rows into totals that cannot overflow. For `Reduction::IsIntegerMean`.
bool ReduceToIntegerMean(const SegmentProblem& problem);

inline bool IdsAreValid(const SegmentProblem& problem, const IndexBlock& ids) {
  if (problem.id_rule == IdRule::kDropNegative) return ids.Below(problem.segments);
  return ids.Within(0, problem.segments) && (problem.id_rule != IdRule::kSorted || ids.sorted());
}

// The first position in [first, last) whose index is out of range, or `last`. Rows that are left
// out may have any index.
inline int64_t FirstBadIndex(const SegmentProblem& problem, int64_t first, int64_t last) {
  while (first < last &&
         (problem.ids.IndexAt(first) < 0 ||
          uint64_t(problem.indices->IndexAt(first)) < uint64_t(problem.data_rows))) {
    ++first;
  }
  return first;
}

inline bool IndicesAreValid(const SegmentProblem& problem, const IndexBlock& indices, int64_t first,
                            int64_t last) {
  return indices.Within(0, problem.data_rows) || FirstBadIndex(problem, first, last) == last;
}

// Calls visit(rows, column) for each share of the columns that has a weight of its own.
template <typename Visitor>
void ForWeightShares(const SegmentProblem& problem, Rows rows, const Visitor& visit) {
  const DType dtype = problem.data.dtype;
  rows.width /= rows.weight_stride;
  for (int64_t share = 0; share < rows.weight_stride; ++share) {
    Rows part = rows;
    part.data = static_cast<const char*>(rows.data) + share * rows.width * SizeOf(dtype);
    part.weights = static_cast<const char*>(rows.weights) + share * SizeOf(AccumulatorOf(dtype));
    visit(part, share * rows.width);
  }
}

}  // namespace txo

#endif  // TXO_KERNELS_SEGMENT_STRATEGIES_H_
