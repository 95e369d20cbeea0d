#include "cc/kernels/channelwise.h"

#include <numeric>

namespace txo {
namespace {

// Copies each of the rows `times` times in a row. Leaves a null pointer as it is.
const float* Repeat(const float* from, int64_t rows, int64_t width, int64_t times,
                    Scratch& memory) {
  if (!from || times == 1) return from;
  memory = Scratch(rows * times * width * sizeof(float));
  for (int64_t i = 0; i < rows * times; ++i) {
    std::copy_n(from + i / times * width, width, memory.as<float>() + i * width);
  }
  return memory.as<float>();
}

}  // namespace

int64_t FoldFor(const Window& window, const Shape& target) {
  const int64_t channels = target[3];
  if (window.stride[1] != 1 || channels >= 16) return 1;
  return std::min(target[2], 16 / std::gcd<int64_t>(channels, 16));
}

Band TakeStrips(const Window& window, const Shape& input, const Shape& output, Band band,
                const std::function<void(const Strips&)>& visit) {
  const int64_t size = window.size[1], stride = window.stride[1], channels = output[3];
  const int64_t column = band.begin[2] * stride - window.pad_before[1];
  if ((size != 3 && size != 5 && size != 7) || stride > 2 || window.dilation[1] != 1) return band;
  if (channels < 16) return band;  // Folding does better.
  // Each pixel of a strip must have a tap inside the input's row.
  if (column + size <= 0 || column >= input[2]) return band;
  const int64_t count =
      std::min(band.end[2] - band.begin[2], CeilDiv(input[2] - column, stride)) / kStripPixels;
  const int64_t row_size = input[2] * channels, dilation = window.dilation[0];
  const int64_t filter_row = size * channels;
  for (int64_t image = band.begin[0]; image < band.end[0] && count > 0; ++image) {
    for (int64_t y = band.begin[1]; y < band.end[1]; ++y) {
      const int64_t top = y * window.stride[0] - window.pad_before[0];
      int64_t first = 0, end = window.size[0];
      while (first < end && top + first * dilation < 0) ++first;
      while (first < end && top + (end - 1) * dilation >= input[1]) --end;
      visit({count,
             channels,
             size,
             stride,
             column,
             input[2],
             (image * input[1] + top + first * dilation) * row_size,
             ((image * output[1] + y) * output[2] + band.begin[2]) * channels,
             first * filter_row,
             {end - first, dilation * row_size, filter_row}});
    }
  }
  band.begin[2] += count * kStripPixels;
  return band;
}

int64_t ChannelwiseCost(const Window& window, const Shape& input, const Shape& output) {
  if (Volume(output) == 0) return 4 * Volume(input);
  const int64_t taps = window.size[0] * window.size[1];
  const int64_t slowdown = std::max<int64_t>(1, 16 / (output[3] * FoldFor(window, output)));
  return slowdown * (4 * Volume(input) + (4 + taps / 2) * Volume(output));
}

void CombineTaps(TapCombiner combiner, Patches::Kind kind, const Array& source, const float* filter,
                 const Window& window, Epilogue epilogue, const Array& target, Workers& workers) {
  if (target.size() == 0) return;
  const int64_t channels = target.shape[3], fold = FoldFor(window, target.shape);
  Scratch filters, scales, shifts;
  filter = Repeat(filter, window.size[0] * window.size[1], channels, fold, filters);
  epilogue.scale = Repeat(epilogue.scale, 1, channels, fold, scales);
  epilogue.shift = Repeat(epilogue.shift, 1, channels, fold, shifts);
  const Channelwise arrays{combiner, source.as<float>(), filter, target.as<float>(), epilogue};

  const ChannelwiseLoops& loops = BestChannelwiseLoops();
  const Patches patches(kind, window, source.shape, target.shape);
  // The patches at a band's edges read it again, so it has to stay in the second-level cache.
  const Bands bands(target.shape, (source.bytes() + target.bytes()) / (256 << 10));
  const int64_t cost = kind == Patches::kBackward
                           ? ChannelwiseCost(window, target.shape, source.shape)
                           : ChannelwiseCost(window, source.shape, target.shape);
  workers.ForEach(bands.count(), cost, [&](int64_t index) {
    Band band = bands[index];
    if (combiner == TapCombiner::kWeightedSum && kind == Patches::kForward) {
      band = TakeStrips(window, source.shape, target.shape, band,
                        [&](const Strips& strips) { loops.combine_strips(arrays, strips); });
    }
    patches.ForEach(band, {channels, channels, fold * channels}, [&](const Patch& whole) {
      ForFolded(whole, fold, channels,
                [&](const Patch& patch, int64_t width) { loops.combine(arrays, patch, width); });
    });
  });
}

}  // namespace txo
