// Fixed rearrangements of the lanes of vectors. A vector of one lane is a plain number.
#ifndef TXO_KERNELS_SIMD_SHUFFLE_H_
#define TXO_KERNELS_SIMD_SHUFFLE_H_

#include "cc/kernels/simd/vector.h"

// Unrolls the next loop, so that an array of vectors can live in registers. The sanitizers keep it
// in memory regardless, and would take long to instrument each copy of the loop's body.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define TXO_UNROLL_VECTORS
#else
#define TXO_UNROLL_VECTORS _Pragma("GCC unroll 16")
#endif

namespace txo::TXO_ISA {

template <typename Pattern, typename V, int... Lane>
TXO_INLINE V ShuffleLanes(V a, V b, std::integer_sequence<int, Lane...>) {
  return __builtin_shufflevector(a, b, Constant<Pattern::Source(Lane, sizeof...(Lane))>::value...);
}

// Lane i of the result is lane Pattern::Source(i, L) of `a` followed by `b`.
template <int L, typename Pattern, typename V>
TXO_INLINE V Shuffle(V a, V b) {
  if constexpr (L == 1) {
    return Constant<Pattern::Source(0, 1)>::value == 0 ? a : b;
  } else {
    return ShuffleLanes<Pattern>(a, b, std::make_integer_sequence<int, L>());
  }
}

// The first (0) or second (1) half of a[0], b[0], a[1], b[1] ...
template <int Half>
struct Zip {
  static constexpr int Source(int lane, int lanes) {
    const int position = Half * lanes + lane;
    return position / 2 + position % 2 * lanes;
  }
};

// Moves lane i of vector j to place i * R + j, counting through all R vectors. With R = L that
// transposes a square. Each round rotates the bits of an element's place by one.
template <int L, int R, typename V>
TXO_INLINE void TransposeVectors(V* vectors) {
  TXO_UNROLL_VECTORS
  for (int round = 0; round < __builtin_ctz(R); ++round) {
    V zipped[R];
    TXO_UNROLL_VECTORS
    for (int i = 0; i < R / 2; ++i) {
      zipped[2 * i] = Shuffle<L, Zip<0>>(vectors[i], vectors[i + R / 2]);
      zipped[2 * i + 1] = Shuffle<L, Zip<1>>(vectors[i], vectors[i + R / 2]);
    }
    TXO_UNROLL_VECTORS
    for (int i = 0; i < R; ++i) vectors[i] = zipped[i];
  }
}

template <int Bits>
struct FlipLaneBits {
  static constexpr int Source(int lane, int) { return lane ^ Bits; }
};

template <int L, typename V>
TXO_INLINE V Reversed(V value) {
  return Shuffle<L, FlipLaneBits<L - 1>>(value, value);
}

template <typename T, int... Lane>
TXO_INLINE Vector<T, sizeof...(Lane)> LaneNumbers(std::integer_sequence<int, Lane...>) {
  return Vector<T, sizeof...(Lane)>{Lane...};
}

// 0, 1 ... L - 1.
template <typename T, int L>
TXO_INLINE Vector<T, L> LaneNumbers() {
  return LaneNumbers<T>(std::make_integer_sequence<int, L>());
}

}  // namespace txo::TXO_ISA

#endif  // TXO_KERNELS_SIMD_SHUFFLE_H_
