// The hot loops of Scan.
#ifndef TXO_KERNELS_SCAN_LOOPS_H_
#define TXO_KERNELS_SCAN_LOOPS_H_

#include <cstdint>

#include "cc/kernels/instruction_set.h"

namespace txo {

// The first `columns` columns of an array [outer, length, inner], to be scanned along the middle.
struct ScanTile {
  const void* input;
  void* out;
  int64_t outer, length, inner;
  int64_t columns;
  bool exclusive, reverse;
};

using ScanLoop = void (*)(const ScanTile&);

struct ScanLoops {
  // Null for a type that has no loop.
  ScanLoop (*scan)(DType, bool product);
};

TXO_LOOP_TABLE(ScanLoops)

}  // namespace txo

#endif  // TXO_KERNELS_SCAN_LOOPS_H_
