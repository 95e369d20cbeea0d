#ifndef TXO_KERNELS_PHILOX_H_
#define TXO_KERNELS_PHILOX_H_

#include <cstdint>

#include "cc/kernels/array.h"
#include "cc/kernels/workers.h"

namespace txo {

enum class Distribution {
  kUniform,          // float32 in [0, 1): StatelessRandomUniformV2, bit for bit.
  kNormal,           // float32: StatelessRandomNormalV2, to rounding.
  kTruncatedNormal,  // float32: StatelessTruncatedNormalV2, to rounding.
  kBits,             // int32 or uint32: StatelessRandomUniformFullIntV2, bit for bit.
};

// Fills `out` with the numbers of TensorFlow's CPU kernels. Elements 4g to 4g + 3 come from
// Philox4x32-10 at `counter` + g, where `counter` is the low and the high half of 128 bits.
// Truncated ones come from `counter` + 256g and on.
void FillRandom(Distribution distribution, uint64_t key, const uint64_t counter[2],
                const Array& out, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_PHILOX_H_
