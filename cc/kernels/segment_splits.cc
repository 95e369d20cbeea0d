#include "cc/kernels/segment_splits.h"

#include "cc/kernels/indices.h"

namespace txo {

void CheckSplitsShape(const Shape& splits) {
  if (splits.size() != 1 || splits[0] == 0)
    throw InvalidArgument("row_splits must be a vector that is not empty, not ", ShapeText(splits));
}

void CheckSplits(const Array& splits, int64_t segments, int64_t rows) {
  if (segments < 0) CheckSplitsShape({0});
  if (splits.IndexAt(0) != 0 || splits.IndexAt(segments) != rows) {
    throw InvalidArgument("row_splits must go from 0 to the ", rows, " rows, not from ",
                          splits.IndexAt(0), " to ", splits.IndexAt(segments));
  }
  ForBlocks(1, segments + 1, [&](int64_t first, int64_t last) {
    if (IndexBlock(splits, first, last).sorted()) return true;
    while (splits.IndexAt(first - 1) <= splits.IndexAt(first)) ++first;
    throw InvalidArgument("row_splits must not fall: row_splits[", first,
                          "] = ", splits.IndexAt(first));
  });
}

template <typename Id>
static void FillRange(const Array& splits, int64_t segments, int64_t begin, int64_t end, Id* ids) {
  int64_t segment = 0;
  for (int64_t size = segments; size > 1; size -= size / 2)
    segment += splits.IndexAt(segment + size / 2) <= begin ? size / 2 : 0;
  for (; begin < end; ++segment) {
    const int64_t stop =
        segment + 1 >= segments ? end : std::clamp(splits.IndexAt(segment + 1), begin, end);
    std::fill(ids + begin, ids + stop, segment);
    begin = stop;
  }
}

void FillRowIds(const Array& splits, int64_t segments, const Array& ids, Workers& workers) {
  workers.ForRanges(ids.size(), 16, [&](int64_t begin, int64_t end) {
    if (ids.dtype == DType::kInt64)
      return FillRange(splits, segments, begin, end, ids.as<int64_t>());
    FillRange(splits, segments, begin, end, ids.as<int32_t>());
  });
}

}  // namespace txo
