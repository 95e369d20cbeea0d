#ifndef TXO_KERNELS_SEGMENT_GROUPS_H_
#define TXO_KERNELS_SEGMENT_GROUPS_H_

#include <optional>

#include "cc/kernels/segment.h"

namespace txo {

// A problem's rows in segment order: segment s has rows offsets[s] .. offsets[s + 1].
struct Groups {
  const int32_t* offsets;
  Rows rows;
  Scratch own_offsets, own_indices, own_weights;  // The others may point into these.
};

// For `IdRule::kRowSplits`. Nothing if indices are bad.
std::optional<Groups> GroupBySplits(const SegmentProblem& problem, Workers& workers);

// A stable counting sort. Nothing if ids or indices are bad.
std::optional<Groups> GroupUnsorted(const SegmentProblem& problem, Workers& workers);

// The same sort, for calls that share it. `order` lists the positions of the first `count` ids that
// are in [0, segments), and then zeros. Both results are int32. Returns whether no id is higher.
bool GroupIds(const Array& ids, int64_t count, int64_t segments, const Array& offsets,
              const Array& order, Workers& workers);

// Reduces whole segments to elements, or with `partial` one piece of a segment to accumulators.
using ReduceRuns = std::function<void(const Runs& runs, bool partial, char* out)>;

// Shares the segments out among the workers, and joins the pieces of the long ones. Only `out`,
// `segments` and the reduction of the problem count. Each row costs as much as `row_cost` bytes.
void ReduceInTasks(const SegmentProblem& problem, const int32_t* offsets, int64_t row_cost,
                   Workers& workers, const ReduceRuns& reduce);

}  // namespace txo

#endif  // TXO_KERNELS_SEGMENT_GROUPS_H_
