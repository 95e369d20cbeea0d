// Binary searches in lockstep: their loads overlap, and their comparisons are made in vectors.
#include "cc/kernels/search_loops.h"

#include "cc/kernels/simd/vector.h"

namespace txo::TXO_ISA {
namespace {

template <typename T, bool Upper>
void Search(const void* sorted_data, const uint32_t* starts, uint32_t length,
            const void* value_data, int64_t count, uint32_t* found) {
  const T* sorted = static_cast<const T*>(sorted_data);
  const T* values = static_cast<const T*>(value_data);
  // Search i has `left[i]` elements from `low[i]` on to go.
  uint32_t low[kMaxSearches], left[kMaxSearches], middle[kMaxSearches];
  T probes[kMaxSearches];
  for (int64_t i = 0; i < count; ++i)
    low[i] = starts[i], left[i] = length, middle[i] = starts[i] + length / 2;
  for (uint32_t most_left = length; most_left > 0; most_left /= 2) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) probes[i] = sorted[middle[i]];
    for (int64_t i = 0; i < count; ++i) {
      // A search may end a step early. It then probes the first element, and ignores it.
      const uint32_t beyond =
          (Upper ? !(values[i] < probes[i]) : probes[i] < values[i]) & (left[i] > 0);
      low[i] += -beyond & (left[i] / 2 + 1);
      left[i] = (left[i] - beyond) / 2;
      middle[i] = -uint32_t(left[i] > 0) & (low[i] + left[i] / 2);
    }
  }
  for (int64_t i = 0; i < count; ++i) found[i] = low[i] - starts[i];
}

template <typename T>
SearchLoop SearchOf(bool upper) {
  return upper ? Search<T, true> : Search<T, false>;
}

SearchLoop SearchFor(DType dtype, bool upper) {
  switch (dtype) {
    case DType::kFloat32:
      return SearchOf<float>(upper);
    case DType::kFloat64:
      return SearchOf<double>(upper);
    case DType::kInt32:
      return SearchOf<int32_t>(upper);
    case DType::kInt64:
      return SearchOf<int64_t>(upper);
    default:
      return nullptr;
  }
}

}  // namespace

extern const SearchLoops kSearchLoops = {SearchFor};

}  // namespace txo::TXO_ISA
