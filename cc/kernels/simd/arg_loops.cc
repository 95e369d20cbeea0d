#include "cc/kernels/simd/floats.h"

namespace txo::TXO_ISA {
namespace {

// As in TensorFlow's CPU kernel, the best value starts as the worst finite one at position 0, and
// only a strictly better one replaces it. So a NaN never wins, and a tie goes to the first.
template <typename T, bool kMinimum>
struct Arg {
  // Values and positions need lanes of one size.
  using Key = std::conditional_t<sizeof(Accumulator<T>) < 4, int32_t, Accumulator<T>>;
  using Position = std::conditional_t<sizeof(Key) == 4, int32_t, int64_t>;
  static constexpr Key kWorst = kMinimum ? kHighest<T> : kLowest<T>;
  static constexpr int64_t kBlock = 1024;

  template <int L>
  static TXO_INLINE Vector<Key, L> LoadKeys(const T* from) {
    return Convert<Key, L>(Load<L>(from));
  }

  template <typename V>
  static TXO_INLINE auto Beats(V x, V best) {
    return kMinimum ? x < best : x > best;
  }

  template <typename V>
  static TXO_INLINE V Better(V x, V best) {
    return kMinimum ? Smaller(x, best) : Larger(x, best);
  }

  // The best of length >= L values, in every lane.
  template <int L>
  static TXO_INLINE Vector<Key, L> BestOf(const T* row, int64_t length) {
    using V = Vector<Key, L>;
    V best = Better(LoadKeys<L>(row + length - L), Splat<L>(kWorst));
    if constexpr (L == kLanes<Key>) {
      V other = best;
      int64_t at = 0;
      for (; at + 2 * L < length; at += 2 * L) {
        best = Better(LoadKeys<L>(row + at), best);
        other = Better(LoadKeys<L>(row + at + L), other);
      }
      best = Better(other, best);
      if (at + L < length) best = Better(LoadKeys<L>(row + at), best);
    } else {
      best = Better(LoadKeys<L>(row), best);
    }
    return AcrossLanes<L>(best, [](V a, V b) { return Better(a, b); });
  }

  // Bit i tells if lane i of `a` equals that of `b`.
  template <int L, typename V>
  static TXO_INLINE uint64_t EqualLanes(V a, V b) {
    if constexpr (L == 1) {
      return a == b;
    } else {
      using Bits = Vector<Position, L>;
      const Bits equal = a == b;
#ifdef __AVX512F__
      if constexpr (sizeof(V) == 64) {
        return L == 16 ? _mm512_movepi32_mask(__m512i(equal))
                       : _mm512_movepi64_mask(__m512i(equal));
      }
#endif
#ifdef __AVX2__
      if constexpr (sizeof(V) == 32) {
        return L == 8 ? _mm256_movemask_ps(__m256(equal)) : _mm256_movemask_pd(__m256d(equal));
      }
      if constexpr (sizeof(V) == 16 && L == 4) return _mm_movemask_ps(__m128(equal));
#endif
      uint64_t bits = 0;
      for (int i = 0; i < L; ++i) bits |= equal[i] & 1 << i;
      return bits;
    }
  }

  // Where `best` first occurs, or 0 if it is the start value. A branch on the data would
  // mispredict, so this gathers a mask per 64 values, from the last to the first.
  template <int L>
  static TXO_INLINE int32_t Locate(const T* row, int64_t length, Vector<Key, L> best) {
    if (FirstLane<L>(best) == kWorst) return 0;
    if constexpr (L < kLanes<Key>) {
      const uint64_t tail = EqualLanes<L>(LoadKeys<L>(row + length - L), best) << (length - L);
      return __builtin_ctzll(tail | EqualLanes<L>(LoadKeys<L>(row), best));
    }
    uint32_t first = UINT32_MAX;
    for (int64_t end = length; end > 0; end -= 64) {
      const int64_t begin = Larger<int64_t>(end - 64, 0);
      uint64_t hits = EqualLanes<L>(LoadKeys<L>(row + begin), best);
      for (int64_t at = end - L; at > begin; at -= L)
        hits |= EqualLanes<L>(LoadKeys<L>(row + at), best) << (at - begin);
      first = Smaller<uint32_t>(
          first, (begin + __builtin_ctzll(hits | 1ull << 63)) | -uint32_t(hits == 0));
    }
    return first;
  }

  template <int L>
  static void ShortRows(const T* data, int64_t rows, int64_t length, int32_t* out) {
    for (int64_t i = 0; i < rows; ++i, data += length) {
      if (L == kLanes<Key>) Prefetch(data + length + 2048 / sizeof(T), length);
      out[i] = Locate<L>(data, length, BestOf<L>(data, length));
    }
  }

  // Turns squares of the matrix over, so that each lane searches a row of its own. Returns how many
  // rows it has done: a vector may reach past its row, but not past the last.
  static int64_t TurnedRows(const T* data, int64_t rows, int64_t length, int32_t* out) {
    int64_t done = 0;
    for (; (rows - done - kFloats) * length >= kFloats; done += kFloats) {
      Floats best = Broadcast(kWorst);
      FloatMask where{}, column{};
      Prefetch(data + done * length + 2048 / sizeof(T), kFloats * length);
      for (int64_t first = 0; first < length; first += kFloats) {
        Floats square[kFloats];
        TXO_UNROLLED for (int i = 0; i < kFloats; ++i) square[i] =
            Load<kFloats>(data + (done + i) * length + first);
        TransposeSquare(square);
        TXO_UNROLLED for (int i = 0; i < kFloats; ++i, column += 1) {
          if (first + i == length) break;
          where = Beats(square[i], best) ? column : where;
          best = Better(square[i], best);
        }
      }
      Store<kFloats>(out + done, where);
    }
    return done;
  }

  // One pass finds the best block, and only that block is searched.
  static int32_t LongRow(const T* row, int64_t length) {
    constexpr int L = kLanes<Key>;
    Key best = kWorst;
    int64_t best_block = 0;
    for (int64_t at = 0; at < length; at += kBlock) {
      const int64_t block = Smaller(at, length - L);
      const Key value = BestOf<L>(row + block, Smaller(kBlock, length - block))[0];
      if (Beats(value, best)) best = value, best_block = block;
    }
    return best_block +
           Locate<L>(row + best_block, Smaller(kBlock, length - best_block), Splat<L>(best));
  }

  static void AlongRows(const void* data, int64_t rows, int64_t length, int32_t* out) {
    const T* values = static_cast<const T*>(data);
    if constexpr (std::is_same_v<Key, float>) {
      const int64_t done = length <= 16 ? TurnedRows(values, rows, length, out) : 0;
      values += done * length, out += done, rows -= done;
    }
    if (length > kBlock) {
      for (int64_t i = 0; i < rows; ++i) out[i] = LongRow(values + i * length, length);
    } else {
      WithLanes<kLanes<Key>>(length,
                             [&](auto lanes) { ShortRows<lanes>(values, rows, length, out); });
    }
  }

  template <int L>
  static void Columns(const T* data, int64_t length, int64_t columns, int64_t stride,
                      int32_t* out) {
    constexpr int64_t kRowsPerPass = 4;
    Vector<Key, L> best[L == kLanes<Key> ? kMaxArgColumns / L : 2];
    Vector<Position, L> where[sizeof(best) / sizeof(best[0])];
    const int64_t vectors = (columns + L - 1) / L;
    for (int64_t k = 0; k < vectors; ++k)
      best[k] = Splat<L>(kWorst), where[k] = Splat<L, Position>(0);
    for (int64_t first = 0; first < length; first += kRowsPerPass) {
      for (int64_t k = 0; k < vectors; ++k) {
        const T* column = data + Smaller(k * L, columns - L);
        auto value = best[k];
        auto position = where[k];
        for (int64_t step = 0; step < kRowsPerPass; ++step) {
          const int64_t row = Smaller(first + step, length - 1);
          __builtin_prefetch(column + (row + kRowsPerPass) * stride);
          const auto keys = LoadKeys<L>(column + row * stride);
          position = Beats(keys, value) ? Splat<L, Position>(row) : position;
          value = Better(keys, value);
        }
        best[k] = value, where[k] = position;
      }
    }
    for (int64_t k = 0; k < vectors; ++k) {
      Store<L>(out + Smaller(k * L, columns - L), Convert<int32_t, L>(where[k]));
    }
  }

  static void DownColumns(const void* data, int64_t length, int64_t columns, int64_t stride,
                          int32_t* out) {
    WithLanes<kLanes<Key>>(columns, [&](auto lanes) {
      Columns<lanes>(static_cast<const T*>(data), length, columns, stride, out);
    });
  }

  static constexpr ArgLoops kLoops{AlongRows, DownColumns};
};

}  // namespace

ArgLoops ArgLoopsFor(DType dtype, bool minimum) {
  return VisitNumeric(dtype, [&](auto tag) -> ArgLoops {
    using T = typename decltype(tag)::Type;
    if constexpr (kIsComplex<T>) {
      return {};
    } else {
      return minimum ? Arg<T, true>::kLoops : Arg<T, false>::kLoops;
    }
  });
}

}  // namespace txo::TXO_ISA
