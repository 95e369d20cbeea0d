// The hot loops of Take.
#ifndef TXO_KERNELS_TAKE_LOOPS_H_
#define TXO_KERNELS_TAKE_LOOPS_H_

#include <cstdint>

#include "cc/kernels/instruction_set.h"

namespace txo {

// `count` rows to copy from each of `tables` tables, which follow each other in `source` and `out`.
struct TakenRows {
  const char* source;
  int64_t tables, rows, row_bytes;
  const void* indices;
  int64_t count;
  char* out;
  bool far;  // Whether rows are worth prefetching.
};

// Each stops at an index that is out of range, and returns whether there was none.
struct TakeLoops {
  bool (*by_int32)(const TakenRows&);
  bool (*by_int64)(const TakenRows&);
};

TXO_LOOP_TABLE(TakeLoops)

}  // namespace txo

#endif  // TXO_KERNELS_TAKE_LOOPS_H_
