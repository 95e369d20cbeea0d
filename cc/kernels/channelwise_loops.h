// The hot loops of the windows that keep channels apart: depthwise convolution and pooling.
#ifndef TXO_KERNELS_CHANNELWISE_LOOPS_H_
#define TXO_KERNELS_CHANNELWISE_LOOPS_H_

#include "cc/kernels/instruction_set.h"
#include "cc/kernels/patch.h"
#include "cc/kernels/window.h"

namespace txo {

enum class TapCombiner { kWeightedSum, kAverage, kMax };

// The whole arrays that a patch's offsets point into.
struct Channelwise {
  TapCombiner combiner;
  const float* source;
  const float* filter;  // Only for a weighted sum, as is the epilogue.
  float* target;
  Epilogue epilogue;
};

// A depthwise filter that is 3, 5 or 7 wide, with a stride of 1 or 2 and no dilation along rows,
// has loops of its own. They take this many adjacent output pixels at once, and load each input
// pixel once for all the taps that use it. Seven divides the widths of most networks' images.
inline constexpr int kStripPixels = 7;

// Some adjacent strips in one row of the output. Offsets and steps are in elements.
struct Strips {
  int64_t count, channels, size, stride;
  int64_t column, width;  // The first input column, which may be padding, and how many there are.
  int64_t source, target, tap;  // The start of the first input row, output pixel and filter row.
  Walk rows;  // The filter's rows inside the input. The other array is the filter.
};

// One image of a pooling's gradient, and the rows of `in_gradient` that a call may write.
struct PoolGradientRows {
  const float* input;  // Null for an average.
  const float* out_gradient;
  float* in_gradient;
  Window window;
  int64_t in_size[2], out_size[2], channels;
  int64_t begin, end;
};

struct ChannelwiseLoops {
  // Sets the first `channels` elements of each target pixel.
  void (*combine)(const Channelwise& arrays, const Patch& patch, int64_t channels);
  // Adds to each tap of `filter` the sum over the patch of source * target, channel by channel.
  void (*correlate)(const float* source, const float* target, const Patch& patch, int64_t channels,
                    float* filter);
  // The same two for strips, and for weighted sums only.
  void (*combine_strips)(const Channelwise& arrays, const Strips& strips);
  void (*correlate_strips)(const float* source, const float* target, const Strips& strips,
                           float* filter);
  void (*pool_gradient)(const PoolGradientRows& rows);
};

TXO_LOOP_TABLE(ChannelwiseLoops)

}  // namespace txo

#endif  // TXO_KERNELS_CHANNELWISE_LOOPS_H_
