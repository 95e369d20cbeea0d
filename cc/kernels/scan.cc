#include "cc/kernels/scan.h"

#include "cc/kernels/error.h"
#include "cc/kernels/scan_loops.h"

namespace txo {
namespace {

// A tile's previous row must stay in the first cache. Narrow tiles defeat the prefetcher.
constexpr int64_t kMaxTileBytes = 16 << 10, kMinTileBytes = 1 << 10;

}  // namespace

void Scan(Combiner combiner, const Array& input, int axis, bool exclusive, bool reverse,
          const Array& out, Workers& workers) {
  const ScanLoop loop = BestScanLoops().scan(input.dtype, combiner == Combiner::kProd);
  if (!loop || (combiner != Combiner::kSum && combiner != Combiner::kProd))
    throw Error(Code::kUnimplemented, "Scan has no such loop for ", NameOf(input.dtype));
  if (input.size() == 0) return;

  const int64_t outer = Volume(input.shape, 0, axis), length = input.shape[axis];
  const int64_t inner = Volume(input.shape, axis + 1), element_bytes = SizeOf(input.dtype);
  const auto scan = [&](int64_t first, int64_t count, int64_t first_column, int64_t columns) {
    const int64_t offset = (first * length * inner + first_column) * element_bytes;
    loop({input.as<char>() + offset, out.as<char>() + offset, count, length, inner, columns,
          exclusive, reverse});
  };

  const int64_t row_bytes = inner * element_bytes, bytes = 2 * input.bytes();
  const int64_t tiles =
      std::max(CeilDiv(row_bytes, kMaxTileBytes),
               std::min(CeilDiv(workers.CountFor(bytes), outer), row_bytes / kMinTileBytes));
  if (tiles == 1) {
    return workers.ForRanges(outer, bytes / outer, [&](int64_t begin, int64_t end) {
      scan(begin, end - begin, 0, inner);
    });
  }
  workers.ForEach(outer * tiles, bytes, [&](int64_t task) {
    const int64_t first_column = PartStart(inner, tiles, task % tiles);
    scan(task / tiles, 1, first_column, PartStart(inner, tiles, task % tiles + 1) - first_column);
  });
}

}  // namespace txo
