// The ways to reduce segments. Each returns false, with `out` undefined, for bad ids or indices.
#ifndef TXO_KERNELS_SEGMENT_STRATEGIES_H_
#define TXO_KERNELS_SEGMENT_STRATEGIES_H_

#include "cc/kernels/indices.h"
#include "cc/kernels/segment.h"

namespace txo {

// Handling an id takes about as long as streaming this many bytes.
inline constexpr int64_t kBytesPerId = 48;

// For kernels whose bits do not depend on the threads. A helper that comes late loses nothing, and
// one that has just helped is awake, so they ask for help early.
inline int64_t CostOfRows(int64_t rows, int64_t row_bytes) {
  return 4 * rows * (row_bytes + kBytesPerId);
}

// Also returns false for ids that are negative or unsorted.
bool ReduceSorted(const SegmentProblem& problem, Workers& workers);

// Each of `parts` threads adds its share of the rows into an output of its own; those are merged.
bool ReduceByScatter(const SegmentProblem& problem, int64_t parts, Workers& workers);

// Each of `parts` threads reads all ids, and adds the rows for its range of the one output.
bool ReduceByOwners(const SegmentProblem& problem, int64_t parts, Workers& workers);

// Lists each segment's rows, then keeps one segment at a time in registers.
bool ReduceByGroups(const SegmentProblem& problem, Workers& workers);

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
         ((problem.id_rule != IdRule::kRowSplits && problem.ids.IndexAt(first) < 0) ||
          uint64_t(problem.indices->IndexAt(first)) < uint64_t(problem.data_rows))) {
    ++first;
  }
  return first;
}

inline bool IndicesAreValid(const SegmentProblem& problem, const IndexBlock& indices, int64_t first,
                            int64_t last) {
  return indices.Within(0, problem.data_rows) || FirstBadIndex(problem, first, last) == last;
}

// The rows [first, last), whose indices are kept in `indices`. Nothing if one of those is bad.
inline std::optional<Rows> RowsOfBlock(const SegmentProblem& problem, int64_t first, int64_t last,
                                       std::optional<IndexBlock>& indices) {
  const int64_t width = problem.width();
  Rows rows{problem.data.data, width, width, last - first, nullptr, nullptr, 1};
  rows.far = IsFar(problem.data.bytes());
  if (problem.indices) {
    indices.emplace(*problem.indices, first, last);
    if (!IndicesAreValid(problem, *indices, first, last)) return std::nullopt;
    rows.indices = indices->data();
  } else {
    rows.data = problem.data.as<char>() + first * problem.out.row_bytes();
  }
  if (problem.weights) {
    rows.weight_stride = problem.weights_per_row();
    rows.weights =
        problem.weights->as<char>() + first * rows.weight_stride * SizeOf(problem.weights->dtype);
  }
  return rows;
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
