// The hot loops of TopK.
//
// They sort keys: signed integers as wide as the values, which rise as the values fall. Both zeros
// have the key 0, and all NaNs have the lowest key.
#ifndef TXO_KERNELS_SORT_LOOPS_H_
#define TXO_KERNELS_SORT_LOOPS_H_

#include <cstdint>

#include "cc/kernels/instruction_set.h"

namespace txo {

// Keys before `low_end` are below all others, and those from `high_begin` on above all others. Any
// in between are equal.
struct KeySplit {
  int64_t low_end;
  int64_t high_begin;
};

// No set of loops sorts longer rows than this without partitioning them.
inline constexpr int64_t kMaxNetworkKeys = 256;

template <typename Key>
struct KeyLoops {
  // Puts the lowest k keys of each row in order at its start, with the others after them. The rows
  // may end up in `spare`; returns where they are. `spare` is unused for a single row.
  Key* (*sort)(Key* keys, int64_t rows, int64_t length, int64_t k, Key* spare);
  // One step of quicksort, for more than kMaxNetworkKeys keys.
  KeySplit (*split)(Key* keys, int64_t count);
};

// A whole number of vectors of keys in every instruction set.
inline constexpr int64_t kGroupStep = 16;

template <typename Key>
struct ValueLoops {
  // Returns whether any value is a NaN or -0.0, which `decode` does not bring back.
  bool (*encode)(const Key* values, int64_t count, Key* keys);
  // `values` may be `keys`.
  void (*decode)(const Key* keys, int64_t count, Key* values);
  // Lists, in rising order, the positions of k or more values among which are the top k, and
  // returns how many. Needs k <= groups <= count, where `groups` is a multiple of kGroupStep and
  // the size of `spare`.
  int64_t (*shortlist)(const Key* values, int64_t count, int64_t k, int64_t groups, Key* spare,
                       int32_t* positions);
};

struct KeyRange {
  int64_t min;
  int64_t max;
};

// Values are passed as their bits. Arrays of two are indexed by whether those are floats.
struct SortLoops {
  KeyLoops<int32_t> keys32;
  KeyLoops<int64_t> keys64;
  ValueLoops<int32_t> values32[2];
  ValueLoops<int64_t> values64[2];
  // pairs[i] has the key of values[i] in its high half and first + i in its low half.
  void (*pair32[2])(const int32_t* values, int64_t count, uint32_t first, int64_t* pairs);
  KeyRange (*range64)(const int64_t* keys, int64_t count);
  // Replaces keys[i] by (keys[i] - min) >> dropped_bits << position_bits | first + i.
  void (*pair64)(int64_t* keys, int64_t count, int64_t min, int dropped_bits, int position_bits,
                 int64_t first);
};

TXO_LOOP_TABLE(SortLoops)

// For keys that defeat the choice of pivots: slow, but never quadratic.
void HeapSort(int32_t* keys, int64_t count);
void HeapSort(int64_t* keys, int64_t count);

}  // namespace txo

#endif  // TXO_KERNELS_SORT_LOOPS_H_
