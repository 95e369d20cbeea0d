// The hot loops of FillRandom.
#ifndef TXO_KERNELS_PHILOX_LOOPS_H_
#define TXO_KERNELS_PHILOX_LOOPS_H_

#include <cstdint>

#include "cc/kernels/instruction_set.h"

namespace txo {

// The loops make this many numbers at a time, or a divisor of it.
inline constexpr int64_t kPhiloxBatch = 128;

// Writes `batches` whole batches of 32-bit numbers, from `counter` + `first_group` on. The counters
// of two groups of four are `step` apart.
using PhiloxLoop = void (*)(uint64_t key, const uint64_t counter[2], uint64_t first_group,
                            uint64_t step, int64_t batches, uint32_t* out);

struct PhiloxLoops {
  PhiloxLoop uniform, normal, bits;
};

TXO_LOOP_TABLE(PhiloxLoops)

}  // namespace txo

#endif  // TXO_KERNELS_PHILOX_LOOPS_H_
