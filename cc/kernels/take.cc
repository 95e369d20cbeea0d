#include "cc/kernels/take.h"

#include <atomic>

#include "cc/kernels/error.h"
#include "cc/kernels/loops.h"
#include "cc/kernels/take_loops.h"

namespace txo {
namespace {

// Tasks are long because each starts with rows that nobody has prefetched.
constexpr int64_t kTaskBytes = 512 << 10;

}  // namespace

void Take(const Array& source, const Array& indices, const Array& out, Workers& workers) {
  if (out.size() == 0) return;
  const int64_t tables = source.shape[0], rows = source.shape[1], count = indices.size();
  const int64_t row_bytes = source.shape[2] * SizeOf(source.dtype);
  const TakeLoops& loops = BestTakeLoops();
  const auto loop = indices.dtype == DType::kInt64 ? loops.by_int64 : loops.by_int32;

  // A task is several whole tables, or a slice of the indices for one.
  const int64_t table_cost = count * (2 * row_bytes + 16);
  const int64_t tables_per_task = CeilDiv(kTaskBytes, table_cost);
  const int64_t slices = std::clamp<int64_t>(table_cost / kTaskBytes, 1, count);
  std::atomic<bool> failed = false;
  workers.ForEach(CeilDiv(tables, tables_per_task) * slices, tables * table_cost,
                  [&](int64_t task) {
                    const int64_t table = task / slices * tables_per_task;
                    const int64_t begin = PartStart(count, slices, task % slices);
                    const int64_t end = PartStart(count, slices, task % slices + 1);
                    if (!loop({source.as<char>() + table * rows * row_bytes,
                               std::min(tables_per_task, tables - table), rows, row_bytes,
                               indices.as<char>() + begin * SizeOf(indices.dtype), end - begin,
                               out.as<char>() + (table * count + begin) * row_bytes,
                               IsFar(rows * row_bytes)})) {
                      failed = true;
                    }
                  });

  for (int64_t i = 0; failed && i < count; ++i) {
    const int64_t index = indices.IndexAt(i);
    if (index < 0 || index >= rows)
      throw InvalidArgument("indices[", i, "] = ", index, " is not in [0, ", rows, ")");
  }
}

}  // namespace txo
