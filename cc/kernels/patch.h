#ifndef TXO_KERNELS_PATCH_H_
#define TXO_KERNELS_PATCH_H_

#include <cstdint>

namespace txo {

// One level of a loop nest that moves through two arrays: a source, and another.
struct Walk {
  int64_t count, source_step, other_step;
};

// A box of target pixels whose windows all have the same taps inside the source image. A loop over
// a patch therefore tests no bounds.
struct Patch {
  int64_t source;  // What the first tap of the first pixel reads.
  int64_t target;  // The first pixel.
  int64_t tap;     // The first tap's place in the filter.
  Walk pixels[3];  // Images, rows and columns. The other array is the target.
  Walk taps[2];    // Rows and columns. The other array is the filter.
};

}  // namespace txo

#endif  // TXO_KERNELS_PATCH_H_
