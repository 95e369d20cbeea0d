#include "cc/kernels/simd/vector.h"

namespace txo::TXO_ISA {
namespace {

template <typename Index>
IndexScan Scan(const Index* __restrict indices, int64_t count, int32_t* __restrict narrow) {
  Index min = indices[0], max = indices[0], descents = 0;
  if constexpr (sizeof(Index) == 8) narrow[0] = indices[0];
  for (int64_t i = 1; i < count; ++i) {
    min = Smaller(min, indices[i]);
    max = Larger(max, indices[i]);
    descents |= indices[i] < indices[i - 1] ? Index{-1} : Index{0};
    if constexpr (sizeof(Index) == 8) narrow[i] = indices[i];
  }
  // Narrowing must keep a negative id negative.
  if (min < INT32_MIN) {
    for (int64_t i = 0; i < count; ++i) narrow[i] = Larger<Index>(indices[i], -1);
  }
  return {min, max, descents == 0};
}

IndexScan ScanIndices(DType dtype, const void* indices, int64_t count, int32_t* narrow) {
  return dtype == DType::kInt64 ? Scan(static_cast<const int64_t*>(indices), count, narrow)
                                : Scan(static_cast<const int32_t*>(indices), count, narrow);
}

// For each byte, the numbers of its set bits, a byte each.
struct SetBits {
  constexpr SetBits() {
    for (int mask = 0; mask < 256; ++mask) {
      for (int bit = 7; bit >= 0; --bit)
        of[mask] = mask >> bit & 1 ? of[mask] << 8 | bit : of[mask];
    }
  }
  uint64_t of[256] = {};
};

// Lists the positions in [i, count) that pass `test(lanes, position)`, with no branch on the data.
template <typename Test>
TXO_INLINE int64_t ListPositions(int64_t i, int64_t count, int32_t* out, const Test& test) {
  int64_t listed = 0;
#ifdef __AVX2__
  static constexpr SetBits kSetBits;
#pragma GCC unroll 4
  for (auto first = Splat<8>(int32_t(i)); i + 8 <= count; i += 8, first += 8) {
    const int mask = _mm256_movemask_ps(__m256(test(Constant<8>(), i)));
    const __m256i lanes = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kSetBits.of[mask]));
    Store<8>(out + listed, first + Vector<int32_t, 8>(lanes));
    listed += __builtin_popcount(mask);
  }
#endif
  for (; i < count; ++i) {
    out[listed] = i;
    listed += test(Constant<1>(), i);
  }
  return listed;
}

int64_t SelectRange(const int32_t* ids, int64_t count, uint32_t low, uint32_t high, int32_t* out) {
  return ListPositions(0, count, out, [=](auto lanes, int64_t i) {
    return LoadRaw<lanes>(reinterpret_cast<const uint32_t*>(ids) + i) - low < high - low;
  });
}

int64_t FindRuns(const int32_t* ids, int64_t count, int32_t* out) {
  int32_t falls = 0;
#pragma GCC unroll 4
  for (int64_t i = 1; i < count; ++i) falls |= -(ids[i] < ids[i - 1]);
  if (falls) return 0;
  int64_t runs = 1;
  out[0] = 0;
  // Stretches of one id have nothing to list.
  const int64_t step = int64_t{ids[count - 1]} - ids[0] < count / 128 ? 32 : count;
  for (int64_t first = 1, last; first < count; first = last) {
    last = Smaller(first + step, count);
    if (ids[first - 1] == ids[last - 1]) continue;
    runs += ListPositions(first, last, out + runs, [=](auto lanes, int64_t i) {
      return LoadRaw<lanes>(ids + i) != LoadRaw<lanes>(ids + i - 1);
    });
  }
  out[runs] = count;
  return runs;
}

uint32_t Highest(const int32_t* indices, int64_t count) {
  uint32_t highest = 0;
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) highest = Larger<uint32_t>(highest, indices[i]);
  return highest;
}

TXO_INLINE uint64_t Pack64(const uint8_t* flags) {
  uint64_t mask = 0;
#if defined(__AVX512F__)
  mask = _mm512_cmpneq_epi8_mask(_mm512_loadu_si512(flags), __m512i{});
#elif defined(__x86_64__)
  for (int at = 0; at < 64; at += 16) {
    mask |= uint64_t(_mm_movemask_epi8(__m128i(LoadRaw<16>(flags + at) != 0))) << at;
  }
#else
  for (int at = 0; at < 64; ++at) mask |= uint64_t{flags[at] != 0} << at;
#endif
  return mask;
}

int64_t PackFlags(const bool* flags, int64_t count, uint64_t* masks) {
  const uint8_t* bytes = reinterpret_cast<const uint8_t*>(flags);
  int64_t hits = 0, at = 0;
  for (; at + 64 <= count; at += 64) hits += __builtin_popcountll(*masks++ = Pack64(bytes + at));
  if (at < count) {
    uint8_t padded[64] = {};
    __builtin_memcpy(padded, bytes + at, count - at);
    hits += __builtin_popcountll(*masks = Pack64(padded));
  }
  return hits;
}

}  // namespace

#define TXO_QUOTE(name) #name
#define TXO_TEXT(name) TXO_QUOTE(name)

extern const Loops kLoops{TXO_TEXT(TXO_ISA), SegmentLoopsFor, RowLoopsFor, ArgLoopsFor,
                          ScanIndices,       Highest,         SelectRange, FindRuns,
                          PickFloats,        SumRuns,         PackFlags};

}  // namespace txo::TXO_ISA
