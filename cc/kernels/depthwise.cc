#include "cc/kernels/depthwise.h"

#include "cc/kernels/channelwise.h"

namespace txo {

void Depthwise(const Array& input, const Array& filter, const Window& window,
               const Epilogue& epilogue, const Array& out, Workers& workers) {
  CombineTaps(TapCombiner::kWeightedSum, Patches::kForward, input, filter.as<float>(), window,
              epilogue, out, workers);
}

void DepthwiseInputGradient(const Array& filter, const Array& out_gradient, const Window& window,
                            const Array& in_gradient, Workers& workers) {
  if (window.stride[0] != 1 || window.stride[1] != 1) {
    return CombineTaps(TapCombiner::kWeightedSum, Patches::kBackward, out_gradient,
                       filter.as<float>(), window, {}, in_gradient, workers);
  }
  // Without strides this is a forward pass with the taps in reverse, which can use strips.
  const int64_t channels = in_gradient.shape[3], taps = window.size[0] * window.size[1];
  const Scratch reversed(filter.bytes());
  for (int64_t tap = 0; tap < taps; ++tap) {
    std::copy_n(filter.as<float>() + tap * channels, channels,
                reversed.as<float>() + (taps - 1 - tap) * channels);
  }
  Window mirrored = window;
  for (int axis : {0, 1}) {
    mirrored.pad_before[axis] =
        (window.size[axis] - 1) * window.dilation[axis] - window.pad_before[axis];
  }
  CombineTaps(TapCombiner::kWeightedSum, Patches::kForward, out_gradient, reversed.as<float>(),
              mirrored, {}, in_gradient, workers);
}

void DepthwiseFilterGradient(const Array& input, const Array& out_gradient, const Window& window,
                             const Array& filter_gradient, Workers& workers) {
  ZeroBytes(filter_gradient.data, filter_gradient.bytes());
  if (out_gradient.size() == 0) return;
  const int64_t channels = input.shape[3], taps = window.size[0] * window.size[1];
  const int64_t fold = FoldFor(window, out_gradient.shape);
  const ChannelwiseLoops& loops = BestChannelwiseLoops();
  const Patches patches(Patches::kForward, window, input.shape, out_gradient.shape);
  const Bands bands(out_gradient.shape, (input.bytes() + out_gradient.bytes()) / (256 << 10));

  // Each part sums fixed bands into a filter of its own, so timing cannot change the rounding.
  const int64_t cost = ChannelwiseCost(window, input.shape, out_gradient.shape);
  const int64_t parts = std::min(bands.count(), 2 * workers.CountFor(cost));
  const int64_t part_size = CeilDiv(taps * fold * channels, 16) * 16;
  const Scratch memory(parts * part_size * sizeof(float));
  workers.ForEach(parts, cost, [&](int64_t part) {
    float* const sums = memory.as<float>() + part * part_size;
    std::fill_n(sums, part_size, 0);
    const int64_t end = PartStart(bands.count(), parts, part + 1);
    for (int64_t band = PartStart(bands.count(), parts, part); band < end; ++band) {
      const Band rest = TakeStrips(
          window, input.shape, out_gradient.shape, bands[band], [&](const Strips& strips) {
            loops.correlate_strips(input.as<float>(), out_gradient.as<float>(), strips, sums);
          });
      patches.ForEach(rest, {channels, channels, fold * channels}, [&](const Patch& whole) {
        ForFolded(whole, fold, channels, [&](const Patch& patch, int64_t width) {
          loops.correlate(input.as<float>(), out_gradient.as<float>(), patch, width, sums);
        });
      });
    }
  });
  for (int64_t part = 0; part < parts; ++part) {
    for (int64_t row = 0; row < taps * fold; ++row) {
      const float* const sums = memory.as<float>() + part * part_size + row * channels;
      float* const total = filter_gradient.as<float>() + row / fold * channels;
      for (int64_t channel = 0; channel < channels; ++channel) total[channel] += sums[channel];
    }
  }
}

}  // namespace txo
