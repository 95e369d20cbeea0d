// What depthwise convolution and pooling share: sending bands and patches to their loops.
#ifndef TXO_KERNELS_CHANNELWISE_H_
#define TXO_KERNELS_CHANNELWISE_H_

#include "cc/kernels/channelwise_loops.h"
#include "cc/kernels/patches.h"
#include "cc/kernels/workers.h"

namespace txo {

// Pixels of a few channels leave vectors mostly empty. Where pixels are adjacent in both the source
// and the target, this many are taken for one wide pixel, against a filter repeated to match.
int64_t FoldFor(const Window& window, const Shape& target);

// Calls `visit(Patch, channels)` for the wide pixels of a patch, and for what is left of its rows.
template <typename Visitor>
void ForFolded(Patch patch, int64_t fold, int64_t channels, const Visitor& visit) {
  Walk& columns = patch.pixels[2];
  if (fold == 1) return visit(patch, channels);
  const int64_t wide = columns.count / fold, rest = columns.count % fold;
  columns = {wide, columns.source_step * fold, columns.other_step * fold};
  if (wide > 0) visit(patch, fold * channels);
  patch.source += wide * columns.source_step;
  patch.target += wide * columns.other_step;
  columns.count = 1;
  if (rest > 0) visit(patch, rest * channels);
}

// Calls `visit(Strips)` for as much of a band of a depthwise convolution's output as strips can
// cover, and returns the columns that are left for patches.
Band TakeStrips(const Window& window, const Shape& input, const Shape& output, Band band,
                const std::function<void(const Strips&)>& visit);

// The cost of a pass over the images, in the bytes that `Workers` judges by.
int64_t ChannelwiseCost(const Window& window, const Shape& input, const Shape& output);

// Sets each element of `target` to the combination of its taps. `filter` is null for a pooling.
void CombineTaps(TapCombiner combiner, Patches::Kind kind, const Array& source, const float* filter,
                 const Window& window, Epilogue epilogue, const Array& target, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_CHANNELWISE_H_
