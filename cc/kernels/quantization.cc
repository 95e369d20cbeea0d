// Otherwise a comparison before arithmetic stays a branch, and its loop does not vectorise.
#pragma GCC optimize("no-trapping-math")

#include "cc/kernels/quantization.h"

namespace txo {
namespace {

// For magnitudes below 2^22, or NaN. Unlike std::floor, it vectorises on any x86.
inline float FloorOfSmall(float x) {
  const float nearest = x + 0x1.8p23f - 0x1.8p23f;
  return nearest > x ? nearest - 1 : nearest;
}

}  // namespace

void QuantizeChannels(const ChannelRanges& ranges, const Array& x, const Array& out,
                      Workers& workers) {
  workers.ForRanges(x.size() / x.shape.back(), 16 * x.shape.back(), [&](int64_t row, int64_t end) {
    const int64_t channels = x.shape.back();
    const float *low = ranges.low.data(), *high = ranges.high.data(), *step = ranges.step.data();
    const float *inverse = ranges.inverse_step.data(), *zero = ranges.zero.data();
    for (; row < end; ++row) {
      const float* from = x.as<float>() + row * channels;
      float* to = out.as<float>() + row * channels;
#pragma GCC ivdep
      for (int64_t c = 0; c < channels; ++c) {
        const float value = from[c], least = low[c], most = high[c];
        const float shifted = std::max(std::min(value, most), least) - least;
        to[c] = FloorOfSmall(shifted * inverse[c] - zero[c] + 0.5f) * step[c];
      }
    }
  });
}

void SplitGradient(const ChannelRanges& ranges, const float* gradient, const Array& x, float* for_x,
                   float* for_low, float* for_high, Workers& workers) {
  const int64_t channels = ranges.low.size(), rows = x.size() / channels;
  const int64_t bands = std::min<int64_t>(64, CeilDiv(rows, 64));
  std::vector<float> sums(2 * bands * channels);
  workers.ForEach(bands, 16 * x.size(), [&](int64_t band) {
    const int64_t channels = x.shape.back();  // A copy, which no store in the loop can change.
    const float *low = ranges.low.data(), *high = ranges.high.data();
    float *below = sums.data() + 2 * band * channels, *above = below + channels;
    for (int64_t row = PartStart(rows, bands, band); row < PartStart(rows, bands, band + 1);
         ++row) {
      const float *values = x.as<float>() + row * channels, *given = gradient + row * channels;
      float* passed = for_x + row * channels;
#pragma GCC ivdep
      for (int64_t c = 0; c < channels; ++c) {
        const float value = values[c], least = low[c], most = high[c], part = given[c];
        passed[c] = part * (value >= least && value <= most ? 1.0f : 0.0f);
        below[c] += part * (value < least ? 1.0f : 0.0f);
        above[c] += part * (value > most ? 1.0f : 0.0f);
      }
    }
  });
  for (int64_t i = 2 * channels; i < int64_t(sums.size()); ++i) sums[i % (2 * channels)] += sums[i];
  std::copy_n(sums.begin(), channels, for_low);
  std::copy_n(sums.begin() + channels, channels, for_high);
}

}  // namespace txo
