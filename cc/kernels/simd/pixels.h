// What the loops over patches share.
#ifndef TXO_KERNELS_SIMD_PIXELS_H_
#define TXO_KERNELS_SIMD_PIXELS_H_

#include "cc/kernels/patch.h"
#include "cc/kernels/simd/floats.h"
#include "cc/kernels/window.h"

namespace txo::TXO_ISA {

// Goes through a nest of three walks, so that a tile of registers can take pixels from several rows
// or images. Tiles that ended with their row would be half empty in small images.
class NestCursor {
 public:
  TXO_INLINE explicit NestCursor(const Walk (&walks)[3])
      : outer_(walks[0]),
        middle_(walks[1]),
        inner_(walks[2]),
        left_(outer_.count * middle_.count * inner_.count) {}

  TXO_INLINE int64_t left() const { return left_; }
  TXO_INLINE int64_t source() const { return source_; }
  TXO_INLINE int64_t other() const { return other_; }

  // Stays at the last position once that is reached.
  TXO_INLINE void Advance() {
    if (--left_ <= 0) return;
    Move(inner_, 1);
    if (__builtin_expect(++column_ < inner_.count, 1)) return;
    column_ = 0;
    Move(inner_, -inner_.count);
    Move(middle_, 1);
    if (++row_ < middle_.count) return;
    row_ = 0;
    Move(middle_, -middle_.count);
    Move(outer_, 1);
  }

 private:
  TXO_INLINE void Move(const Walk& walk, int64_t steps) {
    source_ += steps * walk.source_step;
    other_ += steps * walk.other_step;
  }

  const Walk outer_, middle_, inner_;
  int64_t left_, row_ = 0, column_ = 0, source_ = 0, other_ = 0;
};

// Applies an epilogue to the same vector of channels in P pixels. `pixels` are their offsets in the
// addend.
template <int P, typename Lanes>
TXO_INLINE void ApplyEpilogue(const Epilogue& epilogue, int64_t channel, const Lanes& lanes,
                              const int64_t* pixels, Floats (&sums)[P]) {
  if (epilogue.scale) {
    const Floats scale = lanes.Load(epilogue.scale + channel);
    TXO_UNROLLED for (int p = 0; p < P; ++p) sums[p] *= scale;
  }
  if (epilogue.shift) {
    const Floats shift = lanes.Load(epilogue.shift + channel);
    TXO_UNROLLED for (int p = 0; p < P; ++p) sums[p] += shift;
  }
  if (epilogue.addend) {
    TXO_UNROLLED for (int p = 0; p < P; ++p) {
      sums[p] += lanes.Load(epilogue.addend + pixels[p] + channel);
    }
  }
  if (epilogue.low != -__builtin_inff() || epilogue.high != __builtin_inff()) {
    const Floats low = Broadcast(epilogue.low), high = Broadcast(epilogue.high);
    TXO_UNROLLED for (int p = 0; p < P; ++p) {
      const Floats raised = MaxOf(sums[p], low);
      sums[p] = high < raised ? high : raised;
    }
  }
}

}  // namespace txo::TXO_ISA

#endif  // TXO_KERNELS_SIMD_PIXELS_H_
