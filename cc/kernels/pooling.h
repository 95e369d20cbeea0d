// Pooling over height and width. window.h has the rules for images and padding.
#ifndef TXO_KERNELS_POOLING_H_
#define TXO_KERNELS_POOLING_H_

#include "cc/kernels/array.h"
#include "cc/kernels/window.h"
#include "cc/kernels/workers.h"

namespace txo {

enum class Pooling { kMax, kAverage };

// As in TensorFlow, a maximum starts from the lowest finite float and passes over NaNs, so it is
// never NaN or -inf. An average leaves the padding out of its count, and is NaN if that leaves
// none.
void Pool(Pooling pooling, const Array& input, const Window& window, const Array& out,
          Workers& workers);

// The gradients take the window of the forward pass, and overwrite `in_gradient`.
//
// Each gradient goes to the first maximum of its window in row-major order, or to the window's
// first element if none is above the lowest finite float. That is the rule of TensorFlow's graphs
// with oneDNN; without it, TensorFlow also lets a NaN in the first place win.
void MaxPoolGradient(const Array& input, const Array& out_gradient, const Window& window,
                     const Array& in_gradient, Workers& workers);

void AveragePoolGradient(const Array& out_gradient, const Window& window, const Array& in_gradient,
                         Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_POOLING_H_
