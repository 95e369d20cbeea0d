// Quicksort that partitions a vector at a time, and ends in sorting networks held in registers.
#include "cc/kernels/sort_loops.h"

#include "cc/kernels/simd/shuffle.h"

namespace txo::TXO_ISA {
namespace {

// Partitioning needs a shuffle chosen at run time, so the baseline takes one key for a vector.
template <typename Key>
constexpr int kWidth = kVectorBytes > 16 ? kLanes<Key> : 1;
template <typename Key>
using Keys = Vector<Key, kWidth<Key>>;

template <typename Key>
constexpr Key kMaxKey = std::numeric_limits<Key>::max();
template <typename Key>
constexpr Key kMinKey = std::numeric_limits<Key>::min();

constexpr int kNetworkVectors = 16;
template <typename Key>
constexpr int64_t kNetworkKeys = kNetworkVectors * kWidth<Key>;
static_assert(kNetworkKeys<int32_t> <= kMaxNetworkKeys);

// Each instruction set has these:
//   LanesAtMost(keys, bound)     a bit for each lane whose key is no greater than the bound's
//   Segregate(keys, lanes)       the given lanes first, in their order, and then the others
//   LoadFirst(from, count)       `count` keys, clamped to a vector, padded with the highest key
//   StoreFirst(to, count, keys)  the reverse
#ifdef __AVX2__
// For each set of eight lanes, the sources of Segregate. A lane is `Parts` 32-bit words.
template <int Parts>
struct Segregations {
  constexpr Segregations() {
    for (int lanes = 0; lanes < 1 << 8 / Parts; ++lanes) {
      int next = 0;
      for (int chosen = 1; chosen >= 0; --chosen) {
        for (int word = 0; word < 8; ++word) {
          if ((lanes >> word / Parts & 1) == chosen) sources[lanes][next++] = word;
        }
      }
    }
  }
  uint8_t sources[1 << 8 / Parts][8] = {};
};

template <int Parts>
TXO_INLINE __m128i SegregationOf(unsigned lanes) {
  static constexpr Segregations<Parts> kTable;
  return _mm_loadl_epi64(reinterpret_cast<const __m128i*>(kTable.sources[lanes]));
}
#endif

#if defined(__AVX512F__)
template <typename Key>
TXO_INLINE unsigned LanesAtMost(Keys<Key> keys, Keys<Key> bound) {
  return sizeof(Key) == 4 ? _mm512_cmple_epi32_mask(__m512i(keys), __m512i(bound))
                          : _mm512_cmple_epi64_mask(__m512i(keys), __m512i(bound));
}

template <typename Key>
TXO_INLINE Keys<Key> Segregate(Keys<Key> keys, unsigned lanes) {
  if constexpr (sizeof(Key) == 4) {
    // The form that fills with zeros is slower on Zen 5, where it waits for its destination.
    const auto others = Keys<Key>(_mm512_mask_compress_epi32(__m512i(keys), ~lanes, __m512i(keys)));
    return Keys<Key>(
        _mm512_mask_compress_epi32(__m512i(Reversed<16>(others)), lanes, __m512i(keys)));
  } else {
    const __m512i sources = _mm512_maskz_cvtepu8_epi64(0xff, SegregationOf<1>(lanes));
    return Keys<Key>(_mm512_maskz_permutexvar_epi64(0xff, sources, __m512i(keys)));
  }
}

template <typename Key>
TXO_INLINE unsigned FirstLanes(int64_t count) {
  return LanesAtMost<Key>(LaneNumbers<Key, kWidth<Key>>(), Splat<kWidth<Key>>(Key(count - 1)));
}

template <typename Key>
TXO_INLINE Keys<Key> LoadFirst(const Key* from, int64_t count) {
  const auto padding = __m512i(Splat<kWidth<Key>>(kMaxKey<Key>));
  const unsigned lanes = FirstLanes<Key>(count);
  return Keys<Key>(sizeof(Key) == 4 ? _mm512_mask_loadu_epi32(padding, lanes, from)
                                    : _mm512_mask_loadu_epi64(padding, lanes, from));
}

template <typename Key>
TXO_INLINE void StoreFirst(Key* to, int64_t count, Keys<Key> keys) {
  if constexpr (sizeof(Key) == 4) {
    _mm512_mask_storeu_epi32(to, FirstLanes<Key>(count), __m512i(keys));
  } else {
    _mm512_mask_storeu_epi64(to, FirstLanes<Key>(count), __m512i(keys));
  }
}
#elif defined(__AVX2__)
template <typename Key>
TXO_INLINE unsigned LanesAtMost(Keys<Key> keys, Keys<Key> bound) {
  return sizeof(Key) == 4 ? _mm256_movemask_ps(__m256(keys > bound)) ^ 0xff
                          : _mm256_movemask_pd(__m256d(keys > bound)) ^ 0xf;
}

template <typename Key>
TXO_INLINE Keys<Key> Segregate(Keys<Key> keys, unsigned lanes) {
  const __m256i sources = _mm256_cvtepu8_epi32(SegregationOf<sizeof(Key) / 4>(lanes));
  return Keys<Key>(_mm256_permutevar8x32_epi32(__m256i(keys), sources));
}

template <typename Key>
TXO_INLINE Keys<Key> LoadFirst(const Key* from, int64_t count) {
  const Keys<Key> wanted = LaneNumbers<Key, kWidth<Key>>() < Key(count);
  const __m256i keys = _mm256_maskload_epi32(reinterpret_cast<const int*>(from), __m256i(wanted));
  return Keys<Key>(keys) | (~wanted & kMaxKey<Key>);
}

template <typename Key>
TXO_INLINE void StoreFirst(Key* to, int64_t count, Keys<Key> keys) {
  const Keys<Key> wanted = LaneNumbers<Key, kWidth<Key>>() < Key(count);
  _mm256_maskstore_epi32(reinterpret_cast<int*>(to), __m256i(wanted), __m256i(keys));
}
#else
template <typename Key>
TXO_INLINE unsigned LanesAtMost(Key key, Key bound) {
  return key <= bound;
}

template <typename Key>
TXO_INLINE Key Segregate(Key key, unsigned) {
  return key;
}

template <typename Key>
TXO_INLINE Key LoadFirst(const Key* from, int64_t count) {
  return count > 0 ? *from : kMaxKey<Key>;
}

template <typename Key>
TXO_INLINE void StoreFirst(Key* to, int64_t count, Key key) {
  if (count > 0) *to = key;
}
#endif

template <int L>
TXO_INLINE int64_t CountLanes(unsigned lanes) {
  return L == 1 ? lanes : __builtin_popcount(lanes);
}

// The second vector in the lanes whose number has this bit, and the first one elsewhere.
template <int Bit>
struct SecondWhere {
  static constexpr int Source(int lane, int lanes) { return lane & Bit ? lane + lanes : lane; }
};

// A bitonic network over R vectors. Key number i is in lane i / R of vector i % R. The short
// distances, which are the most frequent, then lie between vectors and need no shuffle.
template <typename Key, int R>
struct Network {
  static constexpr int L = kWidth<Key>;
  using V = Keys<Key>;

  // Orders each pair of keys whose numbers differ in the bits of Flip, the highest being Top.
  template <int Top, int Flip>
  static TXO_INLINE void Exchange(V* v) {
    using Partner = FlipLaneBits<Flip / R>;
    TXO_UNROLL_VECTORS
    for (int i = 0; i < R; ++i) {
      const int j = i ^ Flip % R;
      if (j < i) continue;
      const V mine = v[i], other = Shuffle<L, Partner>(v[j], v[j]);
      const V low = Smaller(mine, other), high = Larger(mine, other);
      if constexpr (Top < R) {
        v[i] = low, v[j] = high;
      } else {
        if constexpr (Flip % R != 0) {
          const V rest = Shuffle<L, SecondWhere<Top / R>>(high, low);
          v[j] = Shuffle<L, Partner>(rest, rest);
        }
        v[i] = Shuffle<L, SecondWhere<Top / R>>(low, high);
      }
    }
  }

  // Merges sorted runs of `Run` keys in pairs, from the step at `Distance` on, and then longer
  // ones.
  template <int Run = 1, int Distance = Run>
  static TXO_INLINE void Merge(V* v) {
    if constexpr (Run < R * L) {
      Exchange<Distance, Distance == Run ? 2 * Run - 1 : Distance>(v);
      Merge<Distance == 1 ? 2 * Run : Run, Distance == 1 ? 2 * Run : Distance / 2>(v);
    }
  }

  // For rows that fill more than half of the vectors.
  __attribute__((noinline)) static void Sort(const Key* from, int64_t rows, int64_t length,
                                             Key* to) {
    for (; rows > 0; --rows, from += length, to += length) {
      V v[R];
      TXO_UNROLL_VECTORS
      for (int i = 0; i < R; ++i)
        v[i] = i < R / 2 ? LoadRaw<L>(from + i * L) : LoadFirst(from + i * L, length - i * L);
      Merge(v);
      // Moves key number i to lane i % L of vector i / L.
      if constexpr (L > 1) TransposeVectors<L, R>(v);
      TXO_UNROLL_VECTORS
      for (int i = 0; i < R; ++i) {
        i < R / 2 ? Store<L>(to + i * L, v[i]) : StoreFirst(to + i * L, length - i * L, v[i]);
      }
    }
  }
};

template <typename Key, int R = kNetworkVectors>
TXO_INLINE void SortByNetwork(const Key* from, int64_t rows, int64_t length, Key* to) {
  if constexpr (R > 1) {
    if (length <= R / 2 * kWidth<Key>) return SortByNetwork<Key, R / 2>(from, rows, length, to);
  }
  Network<Key, R>::Sort(from, rows, length, to);
}

// Moves the keys up to `bound` to the front, and returns how many they are.
//
// Each vector is written whole to both ends, where only its own part is kept. To make room for
// that, a block from each end is set aside, and the next block comes from the end with less room.
template <typename Key>
__attribute__((noinline)) int64_t Partition(Key* keys, int64_t count, Key bound) {
  constexpr int L = kWidth<Key>, kVectors = kNetworkVectors / 2, kBlock = kVectors * L;
  const Keys<Key> bounds = Splat<L>(bound);
  Key *low = keys, *high = keys + count;
  const auto place = [&](Keys<Key> next, unsigned lanes) __attribute__((always_inline)) {
    const Keys<Key> segregated = Segregate<Key>(next, lanes);
    Store<L>(low, segregated);
    Store<L>(high - L, segregated);
    low += CountLanes<L>(lanes);
    high += CountLanes<L>(lanes) - L;
  };

  Keys<Key> aside[3 * kVectors];
  Key *begin = low + kBlock, *end = high - kBlock;
  TXO_UNROLL_VECTORS
  for (int i = 0; i < kVectors; ++i) {
    aside[i] = LoadRaw<L>(low + i * L);
    aside[kVectors + i] = LoadRaw<L>(end + i * L);
  }
  while (end - begin >= kBlock) {
    const bool from_front = begin - low <= high - end;
    const Key* from = from_front ? begin : end - kBlock;
    begin += from_front ? kBlock : 0;
    end -= from_front ? 0 : kBlock;
    Keys<Key> block[kVectors];
    TXO_UNROLL_VECTORS
    for (int i = 0; i < kVectors; ++i) block[i] = LoadRaw<L>(from + i * L);
    TXO_UNROLL_VECTORS
    for (int i = 0; i < kVectors; ++i) place(block[i], LanesAtMost<Key>(block[i], bounds));
  }

  // With the rest set aside too, the room is in one piece.
  TXO_UNROLL_VECTORS
  for (int i = 0; i < kVectors; ++i) aside[2 * kVectors + i] = LoadRaw<L>(begin + i * L);
  const int64_t whole = 2 * kVectors + (end - begin) / L, odd = (end - begin) % L;
  if constexpr (L > 1) {
    // The lanes past the odd keys pass for low ones, and are then given up.
    place(aside[whole], LanesAtMost<Key>(aside[whole], bounds) | ((1u << L) - (1u << odd)));
    low -= L - odd;
  }
  for (int64_t i = 0; i < whole; ++i) place(aside[i], LanesAtMost<Key>(aside[i], bounds));
  return low - keys;
}

// The median of the lane-wise medians of a vector from each third. Where those lie depends on
// `count`, so that a regular pattern in the keys does not mislead step after step.
template <typename Key>
TXO_INLINE Key ChoosePivot(const Key* keys, int64_t count) {
  constexpr int L = kWidth<Key>;
  const uint64_t third = uint64_t(count) / 3;
  const auto sample = [&](int part, uint32_t scramble) __attribute__((always_inline)) {
    return LoadRaw<L>(keys + part * third + (uint32_t(count * scramble) * (third - L) >> 32));
  };
  const Keys<Key> a = sample(0, 0x9e3779b9), b = sample(1, 0x6a09e667), c = sample(2, 0xbb67ae85);
  Keys<Key> medians = Larger(Smaller(a, b), Smaller(Larger(a, b), c));
  if constexpr (L == 1) {
    return medians;
  } else {
    Network<Key, 1>::Merge(&medians);
    return medians[L / 2];
  }
}

template <typename Key>
KeySplit Split(Key* keys, int64_t count) {
  const Key pivot = ChoosePivot(keys, count);
  const int64_t below = pivot == kMinKey<Key> ? 0 : Partition<Key>(keys, count, pivot - 1);
  // If the pivot is the lowest key, its copies are split off, or equal keys would never end.
  return {below, below > 0 ? below : Partition(keys, count, pivot)};
}

// Gives the places [first, last) the keys that they have in sorted order.
template <typename Key>
__attribute__((noinline)) void QuickSort(Key* keys, int64_t count, int64_t first, int64_t last,
                                         int steps_left = 64) {
  while (first < count && last > 0 && count > 1) {
    if (count <= kNetworkKeys<Key>) return SortByNetwork(keys, 1, count, keys);
    if (--steps_left == 0) return HeapSort(keys, count);
    const KeySplit split = Split(keys, count);
    QuickSort(keys, split.low_end, first, last, steps_left);
    keys += split.high_begin;
    count -= split.high_begin, first -= split.high_begin, last -= split.high_begin;
  }
}

template <typename Key>
Key* SortRows(Key* keys, int64_t rows, int64_t length, int64_t k, Key* spare) {
  // In place, a row's load would wait for the store of the row before, whose vector overlaps it.
  if (rows > 1 && length <= kNetworkKeys<Key>) {
    SortByNetwork(keys, rows, length, spare);
    return spare;
  }
  for (int64_t row = 0; row < rows; ++row) QuickSort(keys + row * length, length, 0, k);
  return keys;
}

template <typename Key>
constexpr Key kInfinityBits = sizeof(Key) == 4 ? Key(0x7f800000) : Key(0x7ff0000000000000);

// Takes one value's bits, or a vector of them.
template <typename Key, bool Floats, typename V>
TXO_INLINE V KeyOf(V bits) {
  if constexpr (Floats) {
    // Arithmetic, because a branch on the sign would be mispredicted half of the time.
    const V magnitude = bits & kMaxKey<Key>, negative = bits >> (8 * sizeof(Key) - 1);
    const V key = negative - (magnitude ^ negative);
    return magnitude > kInfinityBits<Key> ? V{} + kMinKey<Key> : key;
  } else {
    return ~bits;
  }
}

template <typename Key, bool Floats>
bool Encode(const Key* __restrict values, int64_t count, Key* __restrict keys) {
  Key lossy = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Key key = keys[i] = KeyOf<Key, Floats>(values[i]);
    lossy |= (key == kMinKey<Key>) | (values[i] == kMinKey<Key>);
  }
  return Floats && lossy;
}

template <typename Key, bool Floats>
void Decode(const Key* keys, int64_t count, Key* values) {
  for (int64_t i = 0; i < count; ++i)
    values[i] = !Floats ? ~keys[i] : keys[i] > 0 ? keys[i] | kMinKey<Key> : -keys[i];
}

// Deals the values into groups. The k-th best of the groups' best values is a bar that at least k
// values reach, and seldom many more, whatever their order.
template <typename Key, bool Floats>
int64_t Shortlist(const Key* values, int64_t count, int64_t k, int64_t groups, Key* best,
                  int32_t* positions) {
  constexpr int L = kWidth<Key>;
  for (int64_t i = 0; i < groups; i += L)
    Store<L>(best + i, KeyOf<Key, Floats>(LoadRaw<L>(values + i)));
  for (int64_t start = groups; start + groups <= count; start += groups) {
    for (int64_t i = 0; i < groups; i += L) {
      if constexpr (L > 1) __builtin_prefetch(values + start + i + 2048 / sizeof(Key));
      const Keys<Key> keys = KeyOf<Key, Floats>(LoadRaw<L>(values + start + i));
      Store<L>(best + i, Smaller(keys, LoadRaw<L>(best + i)));
    }
  }
  QuickSort(best, groups, k - 1, k);

  const Key bar = best[k - 1];
  int64_t found = 0;
  for (int64_t start = 0; start < count; start += 64) {
    // Once k values have reached the bar, a later one that only ties with it has lost.
    if (found >= k && bar == kMinKey<Key>) break;
    const Keys<Key> bound = Splat<L>(Key(bar - (found >= k)));
    const auto lanes = [&](Keys<Key> bits) __attribute__((always_inline)) -> uint64_t {
      return LanesAtMost<Key>(KeyOf<Key, Floats>(bits), bound);
    };
    const int64_t left = count - start;
    uint64_t hits = 0;
    if (left >= 64) {
      for (int i = 0; i < 64; i += L) hits |= lanes(LoadRaw<L>(values + start + i)) << i;
    } else {
      for (int i = 0; i < left; i += L) hits |= lanes(LoadFirst(values + start + i, left - i)) << i;
      hits &= (uint64_t{1} << left) - 1;
    }
    for (; hits; hits &= hits - 1) positions[found++] = start + __builtin_ctzll(hits);
  }
  return found;
}

template <bool Floats>
void Pair32(const int32_t* __restrict values, int64_t count, uint32_t first,
            int64_t* __restrict pairs) {
  for (int64_t i = 0; i < count; ++i)
    pairs[i] = uint64_t(KeyOf<int32_t, Floats>(values[i])) << 32 | (first + i);
}

KeyRange Range64(const int64_t* keys, int64_t count) {
  int64_t min = kMaxKey<int64_t>, max = kMinKey<int64_t>;
  for (int64_t i = 0; i < count; ++i) min = Smaller(min, keys[i]), max = Larger(max, keys[i]);
  return {min, max};
}

void Pair64(int64_t* keys, int64_t count, int64_t min, int dropped_bits, int position_bits,
            int64_t first) {
  for (int64_t i = 0; i < count; ++i)
    keys[i] = uint64_t(keys[i] - min) >> dropped_bits << position_bits | (first + i);
}

template <typename Key, bool Floats>
constexpr ValueLoops<Key> kValueLoops = {Encode<Key, Floats>, Decode<Key, Floats>,
                                         Shortlist<Key, Floats>};

}  // namespace

extern const SortLoops kSortLoops = {
    {SortRows<int32_t>, Split<int32_t>},
    {SortRows<int64_t>, Split<int64_t>},
    {kValueLoops<int32_t, false>, kValueLoops<int32_t, true>},
    {kValueLoops<int64_t, false>, kValueLoops<int64_t, true>},
    {Pair32<false>, Pair32<true>},
    Range64,
    Pair64,
};

}  // namespace txo::TXO_ISA
