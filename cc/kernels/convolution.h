// Convolution and its gradients. The filter is [height, width, input channels / groups, output
// channels], of the window's size; the shapes imply the number of groups, which must divide both
// channel counts. window.h has the rules for images and padding.
//
// A 3 x 3 window with strides and dilations of 1 may go through Winograd's F(2 x 2, 3 x 3), which
// rounds differently. NaNs and infinities still reach just the outputs whose sums include them.
// The bits of a result depend on the arguments, the instruction set and `workers.count()` alone.
#ifndef TXO_KERNELS_CONVOLUTION_H_
#define TXO_KERNELS_CONVOLUTION_H_

#include "cc/kernels/array.h"
#include "cc/kernels/window.h"
#include "cc/kernels/workers.h"

namespace txo {

void Convolve(const Array& input, const Array& filter, const Window& window,
              const Epilogue& epilogue, const Array& out, Workers& workers);

// The gradients take the window of the forward pass, and overwrite their last array.
void ConvolveInputGradient(const Array& filter, const Array& out_gradient, const Window& window,
                           const Array& in_gradient, Workers& workers);

void ConvolveFilterGradient(const Array& input, const Array& out_gradient, const Window& window,
                            const Array& filter_gradient, Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_CONVOLUTION_H_
