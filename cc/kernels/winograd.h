// Winograd's F(2 x 2, 3 x 3), which gets a tile of 2 x 2 outputs from 16 products in place of 36.
//
// Its transforms subtract pixels from one another, which would turn an infinity into a NaN, or
// carry one to other outputs. But a non-finite value never becomes finite on the way. So these
// functions check their sums, and return false if one is not finite, as they do for shapes that
// they do not suit. The caller then overwrites the result with a direct convolution.
#ifndef TXO_KERNELS_WINOGRAD_H_
#define TXO_KERNELS_WINOGRAD_H_

#include "cc/kernels/convolution_plan.h"

namespace txo {

bool TryWinograd(const Convolution& problem, Workers& workers);

bool TryWinogradFilterGradient(const Array& input, const Array& out_gradient, const Window& window,
                               const Array& filter_gradient, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_WINOGRAD_H_
