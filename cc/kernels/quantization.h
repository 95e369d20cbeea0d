// Fake quantisation of [rows, channels] with a range for each channel, a row at a time.
#ifndef TXO_KERNELS_QUANTIZATION_H_
#define TXO_KERNELS_QUANTIZATION_H_

#include "cc/kernels/workers.h"

namespace txo {

// Each has an element for each channel. `zero` is the number of the step that 0 falls on.
struct ChannelRanges {
  std::vector<float> low, high, step, inverse_step, zero;
};

void QuantizeChannels(const ChannelRanges& ranges, const Array& x, const Array& out,
                      Workers& workers);

// A gradient goes to its element, or else to the end of the range that the element is beyond.
void SplitGradient(const ChannelRanges& ranges, const float* gradient, const Array& x, float* for_x,
                   float* for_low, float* for_high, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_QUANTIZATION_H_
