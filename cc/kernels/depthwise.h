// Convolution of each channel with its own filter. The filter is [height, width, channels, 1], of
// the window's size. window.h has the rules for images and padding.
#ifndef TXO_KERNELS_DEPTHWISE_H_
#define TXO_KERNELS_DEPTHWISE_H_

#include "cc/kernels/array.h"
#include "cc/kernels/window.h"
#include "cc/kernels/workers.h"

namespace txo {

void Depthwise(const Array& input, const Array& filter, const Window& window,
               const Epilogue& epilogue, const Array& out, Workers& workers);

// The gradients take the window of the forward pass, and overwrite their last array.
void DepthwiseInputGradient(const Array& filter, const Array& out_gradient, const Window& window,
                            const Array& in_gradient, Workers& workers);

// The order of the sums depends on the shapes and on `workers.count()`, and on nothing else.
void DepthwiseFilterGradient(const Array& input, const Array& out_gradient, const Window& window,
                             const Array& filter_gradient, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_DEPTHWISE_H_
