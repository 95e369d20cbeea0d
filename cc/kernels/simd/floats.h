// Whole and partly filled vectors of floats, for the loops of neural networks.
#ifndef TXO_KERNELS_SIMD_FLOATS_H_
#define TXO_KERNELS_SIMD_FLOATS_H_

#include "cc/kernels/simd/shuffle.h"

// For loops over arrays of vectors, which stay in registers only if every index is a constant. The
// sanitizers take many times as long to compile the unrolled loops.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define TXO_UNROLLED
#else
#define TXO_UNROLLED _Pragma("GCC unroll 32")
#endif

namespace txo::TXO_ISA {

inline constexpr int kFloats = kLanes<float>;
using Floats = Vector<float, kFloats>;
using FloatMask = Vector<int32_t, kFloats>;

// The width of a product's tile. Its sums, one row of a panel and one element of the left side have
// to fit into the registers.
inline constexpr int kTileVectors = kFloats == 16 ? 4 : 2;

TXO_INLINE Floats Broadcast(float value) { return Splat<kFloats>(value); }

// Unlike a memcpy, these leave the compiler no reason to keep the vector in memory.
typedef float UnalignedFloats __attribute__((vector_size(kVectorBytes), aligned(4), may_alias));
TXO_INLINE Floats LoadFloats(const float* from) {
  return *reinterpret_cast<const UnalignedFloats*>(from);
}
TXO_INLINE void StoreFloats(float* to, Floats value) {
  *reinterpret_cast<UnalignedFloats*>(to) = value;
}

// Makes the compiler hold a loaded vector in a register. GCC would rather load it again for each
// use.
TXO_INLINE Floats InRegister(Floats value) {
#ifdef __x86_64__
  asm("" : "+v"(value));
#endif
  return value;
}

// The first `count` lanes of a vector, or all if it has fewer. The others load as zero, and their
// memory is not touched.
class FirstLanes {
 public:
#ifdef __AVX512F__
  TXO_INLINE explicit FirstLanes(int64_t count) : mask_((1 << Smaller<int64_t>(count, 16)) - 1) {}
  TXO_INLINE Floats Load(const float* from) const { return _mm512_maskz_loadu_ps(mask_, from); }
  TXO_INLINE void Store(float* to, Floats value) const { _mm512_mask_storeu_ps(to, mask_, value); }

 private:
  __mmask16 mask_;
#else
  TXO_INLINE explicit FirstLanes(int64_t count) : count_(count) {}
  TXO_INLINE Floats Load(const float* from) const {
    return __builtin_expect(count_ >= kFloats, 1) ? LoadFloats(from) : LoadFew(from, count_);
  }
  TXO_INLINE void Store(float* to, Floats value) const {
    __builtin_expect(count_ >= kFloats, 1) ? StoreFloats(to, value) : StoreFew(to, value, count_);
  }

 private:
#ifdef __AVX2__
  static TXO_INLINE __m256i MaskOf(int count) {
    return __m256i(FloatMask{0, 1, 2, 3, 4, 5, 6, 7} < count);
  }
  static TXO_INLINE Floats LoadFew(const float* from, int count) {
    return _mm256_maskload_ps(from, MaskOf(count));
  }
  static TXO_INLINE void StoreFew(float* to, Floats value, int count) {
    _mm256_maskstore_ps(to, MaskOf(count), value);
  }
#else
  static __attribute__((noinline)) Floats LoadFew(const float* from, int count) {
    return Floats{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
  }
  static __attribute__((noinline)) void StoreFew(float* to, Floats value, int count) {
    for (int lane = 0; lane < count; ++lane) to[lane] = value[lane];
  }
#endif

  int64_t count_;
#endif
};

// FirstLanes for a vector that is known to be full.
struct AllLanes {
  TXO_INLINE Floats Load(const float* from) const { return LoadFloats(from); }
  TXO_INLINE void Store(float* to, Floats value) const { StoreFloats(to, value); }
};

// Gives `best` if either is a NaN, or if they are equal.
TXO_INLINE Floats MaxOf(Floats best, Floats value) { return best < value ? value : best; }

TXO_INLINE void TransposeSquare(Floats (&rows)[kFloats]) {
  TransposeVectors<kFloats, kFloats>(rows);
}

}  // namespace txo::TXO_ISA

#endif  // TXO_KERNELS_SIMD_FLOATS_H_
