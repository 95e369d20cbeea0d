// What the kernels on images share. An image array is float32 [batch, height, width, channels], and
// no output may overlap another argument.
#ifndef TXO_KERNELS_WINDOW_H_
#define TXO_KERNELS_WINDOW_H_

#include <cstdint>

namespace txo {

// Each field is {height, width}. Along an axis, tap k of output position p reads the input at
// p * stride + k * dilation - pad_before. The output array says how many positions there are.
//
// A tap outside the input is left out rather than read as zero, so an infinite weight makes no NaN
// of the padding. `pad_before` may be negative; the other fields are at least 1.
struct Window {
  int64_t size[2], stride[2], dilation[2], pad_before[2];
};

// What becomes of a sum before it is stored: clamp(sum * scale + shift + addend, low, high), where
// a NaN stays a NaN. A null pointer leaves its term out.
struct Epilogue {
  const float* scale = nullptr;   // One for each output channel.
  const float* shift = nullptr;   // One for each output channel.
  const float* addend = nullptr;  // Of the output's shape.
  float low = -__builtin_inff(), high = __builtin_inff();
};

}  // namespace txo

#endif  // TXO_KERNELS_WINDOW_H_
