#ifndef TXO_KERNELS_SEGMENT_H_
#define TXO_KERNELS_SEGMENT_H_

#include <optional>
#include <string_view>

#include "cc/kernels/array.h"
#include "cc/kernels/loops.h"
#include "cc/kernels/workers.h"

namespace txo {

// What a segment reduction asks of its ids.
enum class IdRule {
  kDropNegative,  // Any order; rows with a negative id are left out.
  kNonNegative,   // Any order.
  kSorted,        // Non-negative and non-decreasing.
  kRowSplits,     // They are no ids, but the splits of segment_splits.h.
};

// Which reduction, with the conventions of which family of ops.
struct Reduction {
  Combiner combiner = Combiner::kSum;
  Ends ends;
  IdRule id_rule = IdRule::kDropNegative;

  // "sum", "mean", "sqrtn", "prod", "max" or "min", in TensorFlow's sorted or unsorted family.
  static Reduction Named(std::string_view name, bool sorted);

  // Whether this divides integer sums that must not wrap. Those of TensorFlow's sorted ops do wrap,
  // and so do their counts.
  bool IsIntegerMean(DType dtype) const {
    return ends.divisor != Divisor::kNone && id_rule == IdRule::kDropNegative &&
           dtype >= DType::kInt8 && dtype <= DType::kUint64;
  }
};

// out[s] = the combination of data[indices[i]] * weights[i] over all i with ids[i] == s.
//
// With data [[1], [2], [3]], indices [2, 0, 0], weights [1, 10, 100] and ids [1, 0, 1], the sum is
// [[10], [103]].
struct SegmentProblem : Reduction {
  Array data;
  Array ids;
  std::optional<Array> indices;
  bool clamp_indices = false;  // As XLA's gather does, instead of failing.
  // One weight per id, or several: then each scales an equal share of the row.
  std::optional<Array> weights;
  Array out;

  // These are below the arrays' sizes where a dynamic dimension has padding.
  int64_t count = 0;      // Of rows to combine.
  int64_t data_rows = 0;  // That `indices` may name.
  int64_t segments = 0;

  int64_t width() const { return Volume(out.shape, 1); }
  int64_t weights_per_row() const {
    if (!weights || !count) return 1;
    return weights->size() / (id_rule == IdRule::kRowSplits ? weights->shape[0] : ids.size());
  }
};

// Throws if the count is negative or past the limit.
void CheckSegmentCount(int64_t segments);

// Throws unless the operands fit together; returns the shape of one row.
Shape SegmentRowShape(const Shape& data, const Shape& ids, const std::optional<Shape>& indices,
                      const std::optional<Shape>& weights);

// The result depends only on the problem, the instruction set and the number of workers.
void SegmentReduce(const SegmentProblem& problem, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_SEGMENT_H_
