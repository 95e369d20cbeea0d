#include "cc/kernels/philox.h"

#include <cmath>

#include "cc/kernels/error.h"
#include "cc/kernels/philox_loops.h"

namespace txo {
namespace {

constexpr int64_t kGroups = kPhiloxBatch / 4;

// Element `i` of a group, with the functions that TensorFlow uses.
float ExactNormal(uint64_t key, const uint64_t counter[2], uint64_t group, int i) {
  float fractions[kPhiloxBatch];
  BestPhiloxLoops().uniform(key, counter, group, 1, 1, reinterpret_cast<uint32_t*>(fractions));
  const float radius = std::sqrt(-2.0f * std::log(std::max(fractions[i & 2], 1e-7f)));
  const float angle = 2 * M_PI * fractions[i | 1];
  return (i % 2 ? std::cos(angle) : std::sin(angle)) * radius;
}

// Each group of four takes the first normal numbers below 2 from a stretch of counters of its own.
void FillTruncated(uint64_t key, const uint64_t counter[2], int64_t batch, const Array& out) {
  constexpr uint64_t kStretch = 256;
  const uint64_t first = batch * kGroups * kStretch;
  float drawn[kPhiloxBatch], kept[kGroups][8];
  int counts[kGroups] = {};
  for (int turn = 0, fewest = 0; fewest < 4; ++turn) {
    BestPhiloxLoops().normal(key, counter, first + turn, kStretch, 1,
                             reinterpret_cast<uint32_t*>(drawn));
    fewest = 4;
    for (int group = 0; group < kGroups; ++group) {
      int count = counts[group];
      if (count >= 4) continue;
      for (int i = 0; i < 4; ++i) {
        float number = drawn[4 * group + i];
        // Here a difference in rounding would shift the rest of the group.
        if (std::abs(std::abs(number) - 2) < 1e-5f)
          number = ExactNormal(key, counter, first + group * kStretch + turn, i);
        kept[group][count] = number;
        count += std::abs(number) < 2;
      }
      fewest = std::min(fewest, counts[group] = count);
    }
  }
  for (int group = 0; group < kGroups; ++group)
    CopyBytes(drawn + 4 * group, kept[group], 4 * sizeof(float));
  const int64_t start = batch * kPhiloxBatch;
  CopyBytes(out.as<float>() + start, drawn,
            std::min(kPhiloxBatch, out.size() - start) * sizeof(float));
}

}  // namespace

void FillRandom(Distribution distribution, uint64_t key, const uint64_t counter[2],
                const Array& out, Workers& workers) {
  const bool bits = distribution == Distribution::kBits;
  const bool normal = distribution == Distribution::kNormal;
  if (bits ? out.dtype != DType::kInt32 && out.dtype != DType::kUint32
           : out.dtype != DType::kFloat32) {
    throw Error(Code::kUnimplemented, "FillRandom has no such loop for ", NameOf(out.dtype));
  }
  if (distribution == Distribution::kTruncatedNormal) {
    return workers.ForRanges(CeilDiv(out.size(), kPhiloxBatch), kPhiloxBatch * 96,
                             [&](int64_t begin, int64_t end) {
                               for (int64_t batch = begin; batch < end; ++batch)
                                 FillTruncated(key, counter, batch, out);
                             });
  }
  const PhiloxLoops& loops = BestPhiloxLoops();
  const PhiloxLoop loop = bits ? loops.bits : normal ? loops.normal : loops.uniform;

  const int64_t batches = out.size() / kPhiloxBatch, rest = out.size() % kPhiloxBatch;
  // Making a number takes as long as touching this many bytes.
  const int64_t cost = normal ? 24 : 8;
  workers.ForRanges(batches, kPhiloxBatch * cost, [&](int64_t begin, int64_t end) {
    loop(key, counter, begin * kGroups, 1, end - begin, out.as<uint32_t>() + begin * kPhiloxBatch);
  });
  if (rest == 0) return;
  uint32_t last[kPhiloxBatch];
  loop(key, counter, batches * kGroups, 1, 1, last);
  CopyBytes(out.as<uint32_t>() + batches * kPhiloxBatch, last, rest * sizeof(uint32_t));
}

}  // namespace txo
