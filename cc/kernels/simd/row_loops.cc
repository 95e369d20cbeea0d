#include "cc/kernels/simd/floats.h"

namespace txo::TXO_ISA {
namespace {

// Adds neighbours: the lower half of the result comes from `a`, and the upper from `b`.
template <int... Lane>
TXO_INLINE Floats AddPairs(Floats a, Floats b, std::integer_sequence<int, Lane...>) {
  return __builtin_shufflevector(a, b, (2 * Lane)...) +
         __builtin_shufflevector(a, b, (2 * Lane + 1)...);
}

// Lane i is the sum of the lanes of vector i. That takes far fewer shuffles than each on its own.
TXO_INLINE Floats SumEach(Floats (&vectors)[kFloats]) {
  TXO_UNROLLED for (int left = kFloats / 2; left > 0; left /= 2) {
    TXO_UNROLLED for (int i = 0; i < left; ++i) {
      vectors[i] =
          AddPairs(vectors[2 * i], vectors[2 * i + 1], std::make_integer_sequence<int, kFloats>());
    }
  }
  return vectors[0];
}

template <typename T>
struct RowsOf {
  using A = Accumulator<T>;

  template <int L>
  static void DotRows(const Rows& left, const Rows& right, int64_t shares, T* out) {
    using V = Vector<A, L>;
    const int64_t width = left.width, count = left.count, whole = width / L * L;
    const int64_t ahead = RowsAhead(2 * shares * width * sizeof(T));
    const auto row = [](const Rows& rows, int64_t i) {
      return static_cast<const T*>(rows.data) + (rows.indices ? rows.indices[i] : i) * rows.stride;
    };
    V lane{};
    if constexpr (L > 1) {
      for (int i = 0; i < L; ++i) lane[i] = i;
    }
    for (int64_t i = 0; i < count; ++i) {
      const int64_t later = Smaller(i + ahead, count - 1);
      Prefetch(row(left, later), shares * width);
      Prefetch(row(right, later), shares * width);
      const T *a = row(left, i), *b = row(right, i);
      for (int64_t share = 0; share < shares; ++share, a += width, b += width) {
        V total{};
        if constexpr (L > 1) {
          if (whole < width) {
            const V product = Load<L>(a + width - L) * Load<L>(b + width - L);
            total = lane >= A(L - (width - whole)) ? product : total;
          }
        }
        for (int64_t at = 0; at < whole; at += L) total = total + Load<L>(a + at) * Load<L>(b + at);
        Store<1>(out++, FirstLane<L>(AcrossLanes<L>(total, [](V x, V y) { return x + y; })));
      }
    }
  }

  static void Dot(const Rows& left, const Rows& right, int64_t shares, void* out) {
    WithLanes<std::is_floating_point_v<A> ? kLanes<A> : 1>(
        left.width, [&](auto lanes) { DotRows<lanes>(left, right, shares, static_cast<T*>(out)); });
  }

  static void Widen(const void* elements, int64_t size, void* accumulators) {
    for (int64_t i = 0; i < size; ++i) {
      static_cast<A*>(accumulators)[i] = Load<1>(static_cast<const T*>(elements) + i);
    }
  }

  static void AddTotals(const void* accumulators, int64_t rows, int64_t width, void* const* to) {
    const int64_t ahead = Smaller<int64_t>(RowsAhead(width * sizeof(T)), rows);
    for (int64_t row = -ahead; row < rows; ++row) {
      if (row + ahead < rows && to[row + ahead]) Prefetch(static_cast<T*>(to[row + ahead]), width);
      if (row < 0 || !to[row]) continue;
      const A* __restrict total = static_cast<const A*>(accumulators) + row * width;
      T* __restrict target = static_cast<T*>(to[row]);
      for (int64_t i = 0; i < width; ++i) Store<1>(target + i, Load<1>(target + i) + total[i]);
    }
  }

  static void Add(const void* from, int64_t size, bool subtract, void* to) {
    const T* __restrict change = static_cast<const T*>(from);
    T* __restrict total = static_cast<T*>(to);
    for (int64_t i = 0; i < size; ++i) {
      const A a = Load<1>(total + i), b = Load<1>(change + i);
      Store<1>(total + i, subtract ? a - b : a + b);
    }
  }
};

}  // namespace

void PickFloats(const SpreadRows& picked, int64_t first, int64_t count, float* out) {
  const float* const data = picked.data;
  const int32_t* const indices = picked.indices;
  const int64_t stride = picked.stride, width = picked.width, spread = picked.spread;
  const int64_t length = width / spread, ahead = RowsAhead(length * 4);
  const uint32_t last = picked.rows - 1;
  const int64_t prefetch_end = indices && IsFar(picked.rows * stride * 4) ? picked.end - ahead : 0;
  const auto each_row = [=](auto copy) __attribute__((always_inline)) {
    float* to = out;
    for (int64_t i = first; i < first + count; ++i, to += width) {
      if (i < prefetch_end && indices[i + ahead] != indices[i + ahead - 1])
        Prefetch(data + indices[i + ahead] * stride, length);
      copy(data + Smaller<uint32_t>(indices ? indices[i] : i, last) * stride, to);
    }
  };
  // A loop of few turns would spend more on its branches than on its stores, so each turn has 16
  // floats or more. Later stores cover what it writes too many.
  constexpr int kTurn = 16 / kFloats;
  if (spread > 1) {
    return each_row([=](const float* row, float* to) {
      for (int64_t i = 0; i < length; ++i, to += spread) {
        const Floats value = Broadcast(row[i]);
        TXO_UNROLLED for (int k = 0; k < kTurn; ++k) StoreFloats(to + k * kFloats, value);
        for (int64_t at = 16; __builtin_expect(at < spread, 0); at += 16) {
          TXO_UNROLLED for (int k = 0; k < kTurn; ++k) StoreFloats(to + at + k * kFloats, value);
        }
      }
    });
  }
  if (length == 4)
    return each_row([](const float* row, float* to) { Store<4>(to, LoadRaw<4>(row)); });
  const int64_t whole = length & -kFloats;
  const FirstLanes rest(length - whole);
  each_row([=](const float* row, float* to) {
    int64_t at = 0;
    for (; at + 4 * kFloats <= whole; at += 4 * kFloats) {
      Floats values[4];
      TXO_UNROLLED for (int k = 0; k < 4; ++k) values[k] = LoadFloats(row + at + k * kFloats);
      TXO_UNROLLED for (int k = 0; k < 4; ++k)
          StoreFloats(to + at + k * kFloats, InRegister(values[k]));
    }
    for (; at < whole; at += kFloats) StoreFloats(to + at, InRegister(LoadFloats(row + at)));
    if (whole < length) StoreFloats(to + whole, rest.Load(row + whole));
  });
}

void SumRuns(const float* values, int64_t count, int64_t length, float* out) {
  if (length == 1) return void(__builtin_memcpy(out, values, count * sizeof(float)));
  const int64_t whole = length & -kFloats;
  const FirstLanes rest(length - whole);
  for (int64_t first = 0; first < count; first += kFloats) {
    Floats totals[kFloats];
    TXO_UNROLLED for (int i = 0; i < kFloats; ++i) {
      const float* run = values + Smaller(first + i, count - 1) * length;
      totals[i] = whole < length ? rest.Load(run + whole) : Floats{};
      for (int64_t at = 0; at < whole; at += kFloats) totals[i] += LoadFloats(run + at);
    }
    FirstLanes(count - first).Store(out + first, SumEach(totals));
  }
}

RowLoops RowLoopsFor(DType dtype) {
  return VisitNumeric(dtype, [](auto tag) {
    using Loops = RowsOf<typename decltype(tag)::Type>;
    return RowLoops{Loops::Dot, Loops::Widen, Loops::AddTotals, Loops::Add};
  });
}

}  // namespace txo::TXO_ISA
