#include "cc/kernels/search_sorted.h"

#include "cc/kernels/error.h"
#include "cc/kernels/indices.h"
#include "cc/kernels/search_loops.h"

namespace txo {

void SearchSorted(const Array& sorted, const Array& values, bool upper, const Array& out,
                  Workers& workers) {
  const SearchLoop loop = BestSearchLoops().search(sorted.dtype, upper);
  if (!loop) throw Error(Code::kUnimplemented, "SearchSorted does not take ", NameOf(sorted.dtype));
  const int64_t length = sorted.shape[1], per_row = values.shape[1];
  if (out.size() == 0 || length == 0) return ZeroBytes(out.data, out.bytes());
  CheckRowCount("The length of a sorted row", length);

  const int64_t element_bytes = SizeOf(sorted.dtype);
  // A probe takes as long as touching 16 bytes.
  const int64_t search_cost = 16 * (64 - __builtin_clzll(length));
  workers.ForRanges(out.size(), search_cost, [&](int64_t begin, int64_t end) {
    uint32_t starts[kMaxSearches], found[kMaxSearches];
    for (int64_t count; begin < end; begin += count) {
      // Searches from several rows share a call, as long as their positions fit into an int32.
      const int64_t row = begin / per_row, most = std::min(kMaxSearches, end - begin);
      int64_t row_end = (row + 1) * per_row - begin;
      count = 0;
      for (int64_t start = 0; count < most && start + length <= kMaxRows; start += length) {
        for (; count < std::min(most, row_end); ++count) starts[count] = start;
        row_end += per_row;
      }
      loop(sorted.as<char>() + row * length * element_bytes, starts, length,
           values.as<char>() + begin * element_bytes, count, found);
      if (out.dtype == DType::kInt64) {
        std::copy_n(found, count, out.as<int64_t>() + begin);
      } else {
        std::copy_n(found, count, out.as<int32_t>() + begin);
      }
    }
  });
}

}  // namespace txo
