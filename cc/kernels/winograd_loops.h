// The transforms of Winograd's F(2 x 2, 3 x 3). Along one axis, pixels d and taps g give the
// outputs m0 + m1 + m2 and m1 - m2 - m3, where m is the elementwise product of
//   (d0 - d2, d1 + d2, d2 - d1, d1 - d3)  and  (g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2).
#ifndef TXO_KERNELS_WINOGRAD_LOOPS_H_
#define TXO_KERNELS_WINOGRAD_LOOPS_H_

#include "cc/kernels/instruction_set.h"
#include "cc/kernels/window.h"

namespace txo {

// Some channels of some consecutive tiles of an image array. Tiles are numbered in row-major order,
// and tile (y, x) of an image starts at the pixel (2 * y - pad[0], 2 * x - pad[1]).
struct WinogradTiles {
  float* images;
  int64_t size[2], pixel_step, pad[2], per_image[2];
  int64_t first, count;
  int64_t channel, channels;
};

// One row-major matrix for each of the 16 products, `stride` apart. Rows have whole vectors.
struct WinogradMatrices {
  float* data;
  int64_t width, stride;
};

struct WinogradLoops {
  // Both give a row for each tile: of 4 x 4 input pixels, and of 2 x 2 pixels of an output
  // gradient. `zeros` has as many elements as the tiles have channels.
  void (*from_input)(const WinogradTiles& tiles, const float* zeros, const WinogradMatrices& to);
  void (*from_out_gradient)(const WinogradTiles& tiles, const float* zeros,
                            const WinogradMatrices& to);
  // `taps` is nine matrices of `rows` rows, one after the other and as wide as those of `to`.
  void (*from_filter)(const float* taps, int64_t rows, const WinogradMatrices& to);
  // Prefetches 2 x 2 pixels of each tile.
  void (*prefetch)(const WinogradTiles& tiles);

  // Both return whether every sum was finite.
  bool (*to_output)(const WinogradMatrices& from, const Epilogue& epilogue,
                    const WinogradTiles& tiles);
  bool (*to_filter_gradient)(const WinogradMatrices& from, int64_t rows, int64_t columns,
                             float* filter, int64_t row_step, int64_t tap_step);
};

TXO_LOOP_TABLE(WinogradLoops)

}  // namespace txo

#endif  // TXO_KERNELS_WINOGRAD_LOOPS_H_
