// Vectors of any lane count over the compiler's vector extensions.
//
// TXO_ISA names the namespace of this compilation. Code in this folder must call no inline function
// from outside that namespace: the linker could hand its AVX-512 copy to every caller.
#ifndef TXO_KERNELS_SIMD_VECTOR_H_
#define TXO_KERNELS_SIMD_VECTOR_H_

#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "cc/kernels/loops.h"

#define TXO_INLINE inline __attribute__((always_inline))

namespace txo::TXO_ISA {

SegmentLoops SegmentLoopsFor(DType dtype, Combiner combiner);
RowLoops RowLoopsFor(DType dtype);
void PickFloats(const SpreadRows& rows, int64_t first, int64_t count, float* out);
void SumRuns(const float* values, int64_t count, int64_t length, float* out);
ArgLoops ArgLoopsFor(DType dtype, bool minimum);

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <typename T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <typename T>
inline constexpr bool kIsComplex =
    std::is_same_v<T, Complex<float>> || std::is_same_v<T, Complex<double>>;
template <typename T>
using Accumulator = std::conditional_t<kIsHalf<T>, float, T>;

template <typename T>
inline constexpr int kLanes = kIsComplex<T> ? 1 : kVectorBytes / sizeof(T);

template <typename T, int L>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * L)));
};
template <typename T>
struct VectorOf<T, 1> {
  using Type = T;
};
template <typename T, int L>
using Vector = typename VectorOf<T, L>::Type;

template <typename T>
TXO_INLINE Complex<T> operator+(Complex<T> a, Complex<T> b) {
  return {a.real + b.real, a.imag + b.imag};
}
template <typename T>
TXO_INLINE Complex<T> operator-(Complex<T> a, Complex<T> b) {
  return {a.real - b.real, a.imag - b.imag};
}
template <typename T>
TXO_INLINE Complex<T> operator*(Complex<T> a, Complex<T> b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

template <typename T>
TXO_INLINE T Smaller(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
TXO_INLINE T Larger(T a, T b) {
  return a > b ? a : b;
}

template <int L, typename T>
TXO_INLINE Vector<T, L> Splat(T value) {
  return value - Vector<T, L>{};
}

template <typename To, int L, typename From>
TXO_INLINE Vector<To, L> Convert(From from) {
  // GCC 12 splits these conversions into halves.
#ifdef __AVX512F__
  if constexpr (L == 16 && sizeof(From) == 32 && std::is_same_v<To, uint32_t>) {
    return Vector<To, L>(_mm512_maskz_cvtepu16_epi32(0xffff, __m256i(from)));
  }
#endif
#ifdef __AVX2__
  if constexpr (L == 8 && sizeof(From) == 16 && std::is_same_v<To, uint32_t>) {
    return Vector<To, L>(_mm256_cvtepu16_epi32(__m128i(from)));
  }
  if constexpr (L == 4 && sizeof(From) == 8 && std::is_same_v<To, uint32_t>) {
    return Vector<To, L>(_mm_cvtepu16_epi32(_mm_cvtsi64_si128(__builtin_bit_cast(int64_t, from))));
  }
#endif
  if constexpr (L == 1) {
    return static_cast<To>(from);
  } else {
    return __builtin_convertvector(from, Vector<To, L>);
  }
}

template <typename To, typename From>
TXO_INLINE To BitCast(From from) {
  return __builtin_bit_cast(To, from);
}

template <int L, typename T>
TXO_INLINE Vector<T, L> LoadRaw(const T* from) {
  Vector<T, L> value;
  __builtin_memcpy(&value, from, sizeof(value));
  return value;
}

// Loads L elements as accumulators.
template <int L, typename T>
TXO_INLINE Vector<Accumulator<T>, L> Load(const T* from) {
  using Bits = Vector<uint32_t, L>;
  using Floats = Vector<float, L>;
  if constexpr (kIsHalf<T>) {
    const Bits bits = Convert<uint32_t, L>(LoadRaw<L>(reinterpret_cast<const uint16_t*>(from)));
    if constexpr (std::is_same_v<T, BFloat16>) return BitCast<Floats>(bits << 16);
    // Subnormals go through an integer, because TensorFlow's threads flush subnormal floats.
    const Bits magnitude = bits & 0x7fff;
    const Bits subnormal =
        BitCast<Bits>(Convert<float, L>(BitCast<Vector<int32_t, L>>(magnitude)) * 0x1p-24f);
    const Bits normal = (magnitude << 13) + ((127 - 15) << 23);
    const Bits finite = magnitude < 0x400 ? subnormal : normal;
    return BitCast<Floats>((magnitude >= 0x7c00 ? normal | 0x7f800000 : finite) | (bits & 0x8000)
                                                                                      << 16);
  } else {
    return LoadRaw<L>(from);
  }
}

// Stores L accumulators as elements, rounding to the nearest and ties to even.
template <int L, typename T>
TXO_INLINE void Store(T* to, Vector<Accumulator<T>, L> value) {
  if constexpr (kIsHalf<T>) {
    using Bits = Vector<uint32_t, L>;
    const Bits bits = BitCast<Bits>(value);
    Bits rounded;
    if constexpr (std::is_same_v<T, BFloat16>) {
      rounded = value != value ? Splat<L>(0x7fc0u) : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    } else {
      // Adding 0.5 leaves a subnormal half's bits at the bottom of the mantissa.
      const Bits magnitude = bits & 0x7fffffff;
      const Bits subnormal = BitCast<Bits>(BitCast<Vector<float, L>>(magnitude) + 0.5f) & 0x7ff;
      const Bits normal = (magnitude - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
      rounded = magnitude < (127 - 14) << 23 ? subnormal : Smaller(normal, Splat<L>(0x7c00u));
      rounded = (value != value ? Splat<L>(0x7e00u) : rounded) | (bits >> 16 & 0x8000);
    }
    Store<L>(reinterpret_cast<uint16_t*>(to), Convert<uint16_t, L>(rounded));
  } else {
    __builtin_memcpy(to, &value, sizeof(value));
  }
}

// The largest finite element, as an accumulator.
template <typename T>
inline constexpr Accumulator<T> kHighest = std::numeric_limits<T>::max();
template <>
inline constexpr float kHighest<Float16> = 65504.0f;
template <>
inline constexpr float kHighest<BFloat16> = 0x1.fep127f;

template <typename T>
inline constexpr Accumulator<T> kLowest =
    kIsHalf<T> ? -kHighest<T> : std::numeric_limits<Accumulator<T>>::lowest();

template <int Distance, typename V, int... Lane>
TXO_INLINE V SwapLanes(V value, std::integer_sequence<int, Lane...>) {
  return __builtin_shufflevector(value, value, (Lane ^ Distance)...);
}

// Leaves the combination of all lanes in every lane.
template <int L, int Distance = L / 2, typename V, typename Combine>
TXO_INLINE V AcrossLanes(V value, Combine combine) {
  if constexpr (Distance == 0) {
    return value;
  } else {
    const V swapped = SwapLanes<Distance>(value, std::make_integer_sequence<int, L>());
    return AcrossLanes<L, Distance / 2>(combine(value, swapped), combine);
  }
}

template <int L, typename V>
TXO_INLINE auto FirstLane(V value) {
  if constexpr (L == 1) {
    return value;
  } else {
    return value[0];
  }
}

template <int N>
using Constant = std::integral_constant<int, N>;

// Calls `loop(Constant<L>())` with the most lanes that fit into `width`. A row that is no multiple
// of L ends with a vector that overlaps the one before, so no loop has a scalar tail.
template <int MaxLanes, typename Loop>
TXO_INLINE void WithLanes(int64_t width, Loop&& loop) {
  if constexpr (MaxLanes > 1) {
    if (width < MaxLanes) return WithLanes<MaxLanes / 2>(width, loop);
  }
  loop(Constant<MaxLanes>());
}

// Prefetches every cache line of a row.
template <typename T>
TXO_INLINE void Prefetch(const T* row, int64_t width) {
  const char* bytes = reinterpret_cast<const char*>(row);
  const int64_t last = width * sizeof(T) - 1;
  for (int64_t offset = 0; offset < last; offset += 64) __builtin_prefetch(bytes + offset);
  __builtin_prefetch(bytes + last);
}

// How many rows ahead to prefetch: enough to cover the latency of memory, without evicting them.
TXO_INLINE int64_t RowsAhead(int64_t row_bytes) {
  return Larger<int64_t>(2, Smaller<int64_t>(32, 4096 / row_bytes));
}

// Calls `visit(Tag<T>())`; loops that compute with elements take a bool for a byte.
template <typename Visitor>
auto VisitNumeric(DType dtype, Visitor visit) {
  return VisitDType(dtype, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    return visit(Tag<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>());
  });
}

}  // namespace txo::TXO_ISA

#endif  // TXO_KERNELS_SIMD_VECTOR_H_
