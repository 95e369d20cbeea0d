#include "cc/kernels/scan_loops.h"

#include "cc/kernels/simd/shuffle.h"

namespace txo::TXO_ISA {
namespace {

template <bool Product, typename V>
TXO_INLINE V Combine(V a, V b) {
  return Product ? a * b : a + b;
}

// Moves the first vector's lanes on in the direction of the scan; the second one fills the gap.
template <int Distance, bool Reverse>
struct Advance {
  static constexpr int Source(int lane, int lanes) {
    if (Reverse) return lane + Distance;
    return lane < Distance ? 2 * lanes + lane - Distance : lane - Distance;
  }
};

template <bool Reverse>
struct FinalLane {
  static constexpr int Source(int, int lanes) { return Reverse ? 0 : lanes - 1; }
};

// {1, 2, 3, 4} becomes {1, 3, 5, 7} and then {1, 3, 6, 10}.
template <int L, bool Reverse, int Distance = 1, typename V>
TXO_INLINE V RunningSums(V value) {
  if constexpr (Distance == L) {
    return value;
  } else {
    return RunningSums<L, Reverse, 2 * Distance>(
        value + Shuffle<L, Advance<Distance, Reverse>>(value, V{}));
  }
}

// Products stay in order: regrouped, 0 * 1e30 * 1e30 would be 0 * infinity.
template <typename T, bool Product, bool Reverse>
void ScanLines(const ScanTile& tile) {
  constexpr int L = kLanes<T>;
  const int64_t length = tile.length;
  const bool exclusive = tile.exclusive;
  const T* input = static_cast<const T*>(tile.input);
  T* out = static_cast<T*>(tile.out);
  for (int64_t lines = tile.outer; lines > 0; --lines, input += length, out += length) {
    int64_t done = 0;
    T total = Product;
    if constexpr (!Product) {
      Vector<T, L> totals = {};
      for (; done + L <= length; done += L) {
        const int64_t at = Reverse ? length - L - done : done;
        const Vector<T, L> sums = RunningSums<L, Reverse>(LoadRaw<L>(input + at));
        const Vector<T, L> before = Shuffle<L, Advance<1, Reverse>>(sums, Vector<T, L>{});
        Store<L>(out + at, totals + (exclusive ? before : sums));
        totals += Shuffle<L, FinalLane<Reverse>>(sums, sums);
      }
      total = totals[0];
    }
    for (; done < length; ++done) {
      const int64_t at = Reverse ? length - 1 - done : done;
      const T next = Combine<Product>(total, input[at]);
      out[at] = exclusive ? total : next;
      total = next;
    }
  }
}

// Each row of the result is the row before it, combined with a row of the input.
template <typename T, bool Product, int L>
TXO_INLINE void ScanColumns(const ScanTile tile) {
  const int64_t step = tile.reverse ? -tile.inner : tile.inner, last = tile.columns - L;
  const int64_t lag = tile.exclusive ? step : 0;
  const Vector<T, L> identity = Splat<L>(T(Product));
  const T* input = static_cast<const T*>(tile.input);
  T* out = static_cast<T*>(tile.out);
  for (int64_t outer = 0; outer < tile.outer; ++outer) {
    int64_t row = (outer * tile.length + (tile.reverse ? tile.length - 1 : 0)) * tile.inner;
    for (int64_t column = 0; column < tile.columns; column += L) {
      const int64_t at = row + Smaller(column, last);
      Store<L>(out + at, lag ? identity : Combine<Product>(identity, LoadRaw<L>(input + at)));
    }
    for (int64_t rows = tile.length - 1; rows > 0; --rows) {
      row += step;
      for (int64_t column = 0; column < tile.columns; column += L) {
        const int64_t at = row + Smaller(column, last);
        Store<L>(out + at,
                 Combine<Product>(LoadRaw<L>(out + at - step), LoadRaw<L>(input + at - lag)));
      }
    }
  }
}

template <typename T, bool Product>
void Scan(const ScanTile& tile) {
  if (tile.inner == 1)
    return tile.reverse ? ScanLines<T, Product, true>(tile) : ScanLines<T, Product, false>(tile);
  // A load that spans two recent stores must wait for both, so narrow rows avoid overlaps.
  constexpr int L = kLanes<T>, kNarrow = 16 / sizeof(T);
  if (tile.columns % L == 0 || tile.columns > 4 * L) return ScanColumns<T, Product, L>(tile);
  if (tile.columns % kNarrow == 0 || tile.columns > 4 * kNarrow)
    return ScanColumns<T, Product, kNarrow>(tile);
  ScanColumns<T, Product, 1>(tile);
}

template <typename T>
ScanLoop ScanOf(bool product) {
  return product ? Scan<T, true> : Scan<T, false>;
}

ScanLoop ScanFor(DType dtype, bool product) {
  switch (dtype) {
    case DType::kFloat32:
      return ScanOf<float>(product);
    case DType::kFloat64:
      return ScanOf<double>(product);
    case DType::kInt32:
      return ScanOf<int32_t>(product);
    case DType::kInt64:
      return ScanOf<int64_t>(product);
    default:
      return nullptr;
  }
}

}  // namespace

extern const ScanLoops kScanLoops = {ScanFor};

}  // namespace txo::TXO_ISA
