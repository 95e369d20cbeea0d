// Segment reductions as HLO, and the sorted edges that they can share.
#ifndef TXO_FUSION_EDGES_GROUPING_H_
#define TXO_FUSION_EDGES_GROUPING_H_

#include "cc/fusion/edges/calls.h"

namespace txo::fusion {

// With fewer edges, all that they make stays in the cache.
inline constexpr int64_t kLeastEdges = 1 << 12;
// Narrower rows cost less than sorting them would.
inline constexpr int64_t kLeastEdgeWidth = 8;

// A call of target::GroupIds. Equal ones become one, and leave the loops that do not change them.
struct EdgeGroups {
  // `count` and `segments` are live sizes, as int64 vectors of one element.
  EdgeGroups(HloInstruction* ids, HloInstruction* count, HloInstruction* segments, int64_t bound);

  // Without `indices`, `data` has a row for each id. Those and `weights` may be null.
  HloInstruction* Reduce(Reduction reduction, HloInstruction* data, HloInstruction* indices,
                         HloInstruction* weights) const;

  // `rows` with zeros for the empty segments.
  HloInstruction* WithoutEmpty(HloInstruction* rows) const;

  HloInstruction *offsets, *order, *sizes_to_check;
};

// A call of target::SegmentReduce, on many float32 rows whose ids are a vector in any order.
struct Scatter {
  static std::optional<Scatter> Of(HloInstruction* call);

  int64_t edges() const { return ElementsOf(ids); }
  int64_t segments() const { return call->shape().tuple_shapes(1).dimensions(0); }
  int64_t width() const { return Volume(SizesOf(data), 1); }
  bool IsPlain(Combiner combiner) const;

  // The number `index` of the call's sizes.
  HloInstruction* LiveSize(int index) const;
  EdgeGroups Group() const { return {ids, LiveSize(0), LiveSize(2), segments()}; }

  // Keeps only the call's checks. Those of the ids read `sizes`.
  void ReplaceWith(HloInstruction* result, HloInstruction* sizes) const;

  HloInstruction* call;
  target::SegmentReduce attributes;
  HloInstruction *data, *ids, *indices, *weights;  // The last two may be null.
};

// A live size as `EdgeGroups` takes it. Equal sizes come out alike, whatever their type was.
HloInstruction* AsLiveSize(HloInstruction* scalar);

// A gradient often repeats a reduction, and each gather checks its indices anew.
void DropRepeatedCalls(xla::HloComputation& computation);

// Whether the array is the same in each turn of a loop whose body it is in.
bool IsSameInEachTurn(const HloInstruction* array);

// Sorts the edges before the loop, if it does not change them.
void GroupBefore(HloInstruction* loop);

}  // namespace txo::fusion

#endif  // TXO_FUSION_EDGES_GROUPING_H_
