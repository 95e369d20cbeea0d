#include "cc/kernels/add_rows.h"

#include "cc/kernels/indices.h"
#include "cc/kernels/segment_groups.h"
#include "cc/kernels/unique.h"

namespace txo {

void AddRows(const Array& target, const Array& ids, int64_t count, const Array& source,
             const Array& indices, const Array& weights, Workers& workers) {
  if (target.size() == 0 || source.size() == 0 || count == 0) return;
  const Scratch distinct_memory(count * SizeOf(ids.dtype)), ranks(count * sizeof(int32_t)),
      clamped(count * sizeof(int32_t));
  const Array distinct{ids.dtype, {count}, distinct_memory.as()};
  for (int64_t i = 0; i < count; ++i)
    clamped.as<int32_t>()[i] = std::clamp<int64_t>(indices.IndexAt(i), 0, source.shape[0] - 1);

  SegmentProblem problem;
  problem.data = source, problem.out = target;
  problem.ids = {DType::kInt32, {count}, ranks.as()};
  problem.indices = Array{DType::kInt32, {count}, clamped.as()};
  problem.weights = Array{weights.dtype, {count}, weights.data};
  problem.count = count, problem.data_rows = source.shape[0];
  problem.segments = Unique(ids, count, distinct, problem.ids, std::nullopt);
  const Groups groups = *GroupUnsorted(problem, workers);

  const int64_t width = problem.width(), total_bytes = width * SizeOf(weights.dtype);
  constexpr int64_t kMostRows = 64;
  const int64_t step = std::clamp<int64_t>((8 << 10) / total_bytes, 1, kMostRows);
  const auto reduce = BestLoops().segment(target.dtype, Combiner::kSum).reduce;
  const auto add_totals = BestLoops().row(target.dtype).add_totals;
  const auto row_of = [&](int64_t group) {
    const uint64_t id = distinct.IndexAt(group);
    return id < uint64_t(target.shape[0]) ? target.as<char>() + id * target.row_bytes() : nullptr;
  };
  const int64_t cost = 4 * total_bytes * (1 + count / problem.segments);
  workers.ForRanges(problem.segments, cost, [&](int64_t begin, int64_t end) {
    const Scratch totals(step * total_bytes);
    for (int64_t first = begin; first < end; first += step) {
      const int64_t rows = std::min(step, end - first);
      void* to[kMostRows];
      for (int64_t i = 0; i < rows; ++i) to[i] = row_of(first + i);
      reduce(groups.rows, {groups.offsets + first, rows}, {}, true, totals.as());
      add_totals(totals.as(), rows, width, to);
    }
  });
}

}  // namespace txo
