#include "cc/kernels/philox.h"

#include "cc/kernels/error.h"
#include "cc/kernels/philox_loops.h"

namespace txo {

void FillRandom(Distribution distribution, uint64_t key, const uint64_t counter[2],
                const Array& out, Workers& workers) {
  const bool bits = distribution == Distribution::kBits;
  const bool normal = distribution == Distribution::kNormal;
  if (bits ? out.dtype != DType::kInt32 && out.dtype != DType::kUint32
           : out.dtype != DType::kFloat32) {
    throw Error(Code::kUnimplemented, "FillRandom has no such loop for ", NameOf(out.dtype));
  }
  const PhiloxLoops& loops = BestPhiloxLoops();
  const PhiloxLoop loop = bits ? loops.bits : normal ? loops.normal : loops.uniform;

  constexpr int64_t kGroups = kPhiloxBatch / 4;
  const int64_t batches = out.size() / kPhiloxBatch, rest = out.size() % kPhiloxBatch;
  // Making a number takes as long as touching this many bytes.
  const int64_t cost = normal ? 24 : 8;
  workers.ForRanges(batches, kPhiloxBatch * cost, [&](int64_t begin, int64_t end) {
    loop(key, counter, begin * kGroups, end - begin, out.as<uint32_t>() + begin * kPhiloxBatch);
  });
  if (rest == 0) return;
  uint32_t last[kPhiloxBatch];
  loop(key, counter, batches * kGroups, 1, last);
  CopyBytes(out.as<uint32_t>() + batches * kPhiloxBatch, last, rest * sizeof(uint32_t));
}

}  // namespace txo
