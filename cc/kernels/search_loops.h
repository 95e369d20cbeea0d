// The hot loops of SearchSorted.
#ifndef TXO_KERNELS_SEARCH_LOOPS_H_
#define TXO_KERNELS_SEARCH_LOOPS_H_

#include <cstdint>

#include "cc/kernels/instruction_set.h"

namespace txo {

// How many searches advance together.
inline constexpr int64_t kMaxSearches = 128;

// found[i] is the place of values[i] among the `length` > 0 elements from sorted[starts[i]] on.
// There are 1 to kMaxSearches values, and each start + length fits into an int32.
using SearchLoop = void (*)(const void* sorted, const uint32_t* starts, uint32_t length,
                            const void* values, int64_t count, uint32_t* found);

struct SearchLoops {
  // Null for a type that has no loop.
  SearchLoop (*search)(DType, bool upper);
};

TXO_LOOP_TABLE(SearchLoops)

}  // namespace txo

#endif  // TXO_KERNELS_SEARCH_LOOPS_H_
