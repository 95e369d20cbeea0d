#include "cc/kernels/simd/tile.h"

namespace txo::baseline {
SegmentLoops SegmentLoopsFor(DType dtype, Combiner combiner);
}

namespace txo::TXO_ISA {
namespace {

// A reduction is a start value, the value of an empty segment and a combiner.

template <typename T>
struct Sum {
  static Accumulator<T> Start(Ends) { return {}; }
  static Accumulator<T> Empty(Ends) { return {}; }
  template <typename V>
  static TXO_INLINE V Combine(V a, V x) {
    return a + x;
  }
};

template <typename T>
struct Prod {
  static Accumulator<T> Start(Ends) { return {1}; }
  static Accumulator<T> Empty(Ends) { return {1}; }
  template <typename V>
  static TXO_INLINE V Combine(V a, V x) {
    return a * x;
  }
};

template <typename T, bool kMax>
struct Extreme {
  using A = Accumulator<T>;
  static constexpr A kFinite = kMax ? kLowest<T> : kHighest<T>;
  static A Start(Ends ends) {
    if constexpr (std::is_floating_point_v<A>) {
      if (ends.sorted_extremes) return kMax ? -__builtin_inff() : __builtin_inff();
    }
    return kFinite;
  }
  static A Empty(Ends ends) { return ends.sorted_extremes ? 0 : kFinite; }
  template <typename V>
  static TXO_INLINE V Combine(V a, V x) {
    return x != x ? x : kMax ? Larger(x, a) : Smaller(x, a);
  }
};

template <typename A>
TXO_INLINE A DivisorOf(Divisor divisor, int32_t count) {
  if (divisor == Divisor::kCount) return count;
  if constexpr (std::is_same_v<A, float>) return __builtin_sqrtf(count);
  return __builtin_sqrt(count);
}

template <typename A>
TXO_INLINE A Divide(A value, Divisor divisor, int32_t count) {
  if constexpr (kIsComplex<A>) {
    return {Divide(value.real, divisor, count), Divide(value.imag, divisor, count)};
  } else if constexpr (std::is_integral_v<A>) {
    // TensorFlow's SegmentMean wraps the count to the type too, and crashes if that makes it 0.
    return A(count) == 0 ? 0 : value / A(count);
  } else {
    return value / DivisorOf<A>(divisor, count);
  }
}

// A vector of L lanes, repeated to fill N.
template <int N, int L>
TXO_INLINE Vector<float, N> Repeated(Vector<float, L> value) {
  if constexpr (L == N) return value;
  if constexpr (L == 1) return Splat<N>(value);
  if constexpr (L == 2) return __builtin_shufflevector(value, value, 0, 1, 0, 1);
}

template <int L, typename V>
TXO_INLINE Vector<float, L> FirstLanesOf(V value) {
  if constexpr (L > 2) return value;
  if constexpr (L == 1) return value[0];
  if constexpr (L == 2) return __builtin_shufflevector(value, value, 0, 1);
}

template <typename T, typename Reduction>
struct Segments {
  using A = Accumulator<T>;
  // Integers and complex numbers are rare here, and each vector shape costs build time.
  static constexpr bool kTuned = std::is_floating_point_v<A>;
  static constexpr int kMaxLanes = kLanes<A> < 16 ? kLanes<A> : 16;
  static constexpr int kMaxVectors = kTuned ? 8 : 2;
  static constexpr bool kHasAllForms = kVectorBytes > 16 && std::is_same_v<A, float> &&
                                       !std::is_same_v<T, Float16> &&
                                       !std::is_same_v<Reduction, Prod<T>>;
  // The usual sums have a tile for each number of vectors, and others for the powers of two.
  static constexpr bool kTight = kHasAllForms && std::is_same_v<Reduction, Sum<T>>;
  static constexpr bool kIsFloatSum = kTight && std::is_same_v<T, float>;

  // Scalar rows that lie side by side fill vectors along the segment. Returns how many it took.
  static TXO_INLINE int64_t ReduceRun(const T* values, int64_t count, A& total) {
    using V = Vector<A, kMaxLanes>;
    if (count < kMaxLanes) return 0;
    V lanes = Load<kMaxLanes>(values);
    int64_t at = kMaxLanes;
    for (; at + kMaxLanes <= count; at += kMaxLanes)
      lanes = Reduction::Combine(lanes, Load<kMaxLanes>(values + at));
    lanes = AcrossLanes<kMaxLanes>(lanes, [](V a, V b) { return Reduction::Combine(a, b); });
    total = Reduction::Combine(total, A(lanes[0]));
    return at;
  }

  // A narrow row would wait for the addition before it, so a long run has several totals. Returns
  // the first row that is left.
  template <typename TileOfRows, typename V, int K>
  static TXO_INLINE int64_t ReduceInterleaved(const TileOfRows& tile, int64_t i, int64_t end,
                                              V (&total)[K]) {
    constexpr int kWays = 4;
    V others[kWays - 1][K] = {};
    for (; i + kWays <= end; i += kWays) {
      for (int way = 0; way < kWays; ++way) {
        tile.PrefetchAfter(i + way);
        tile.template CombineInto<Reduction>(way ? others[way - 1] : total, i + way);
      }
    }
    for (int k = 0; k < K; ++k)
      total[k] = (total[k] + others[0][k]) + (others[1][k] + others[2][k]);
    return i;
  }

  // Keeps `width` <= K * L columns of a segment in K registers.
  template <int L, int K, Form kForm>
  __attribute__((noinline)) static void ReduceTile(const Rows& rows, int64_t column, int64_t width,
                                                   Runs runs, Ends ends, bool partial, void* out) {
    using V = Vector<A, L>;
    const Tile<T, L, K, kForm, kTight> tile(rows, column, width);
    const A start = Reduction::Start(ends), empty = Reduction::Empty(ends);
    for (int64_t run = 0; run < runs.count; ++run) {
      const int32_t begin = runs.offsets[run], end = runs.offsets[run + 1];
      V total[K];
      for (V& part : total) part = Splat<L>(begin < end ? start : empty);
      int64_t i = begin;
      if constexpr (L == 1 && kMaxLanes > 1) {
        if (tile.stride == 1 && tile.IsPlain()) i += ReduceRun(tile.data + i, end - i, total[0]);
      }
      if constexpr (kTight && K <= 2) {
        if (end - i >= 32) i = ReduceInterleaved(tile, i, end, total);
      }
      for (; i < end; ++i) {
        tile.PrefetchAfter(i);
        tile.template CombineInto<Reduction>(total, i);
      }
      if constexpr (kTuned && std::is_same_v<Reduction, Sum<T>>) {
        if (ends.divisor != Divisor::kNone) {
          const A divisor = DivisorOf<A>(ends.divisor, Larger(end - begin, 1));
          for (V& part : total) part /= divisor;
        }
      }
      const int64_t position = (runs.ids ? runs.ids[begin] : run) * tile.stride + column;
      if (kIsHalf<T> && partial) {
        tile.StoreTo(static_cast<A*>(out) + position, total);
      } else {
        tile.StoreTo(static_cast<T*>(out) + position, total);
      }
    }
  }

  // Untuned types have no tiles between one element and a whole vector.
  static int64_t FitTile(int64_t width) {
    return !kTuned && width < kMaxLanes ? 1 : Smaller<int64_t>(width, kMaxLanes * kMaxVectors);
  }

  template <int kMost, typename Loop>
  static TXO_INLINE void WithVectors(int64_t vectors, const Loop& loop) {
    if constexpr (kMost > 1) {
      constexpr int kFewer = kTight ? kMost - 1 : kMost / 2;
      if (vectors <= kFewer) return WithVectors<kFewer>(vectors, loop);
    }
    loop(Constant<kMost>());
  }

  // Calls loop(lanes, vectors, form) with constants, for the smallest tile that holds `width`.
  template <int kMostVectors = kMaxVectors, typename Loop>
  static void WithTile(const Rows& rows, int64_t width, const Loop& loop) {
    WithLanes<kMaxLanes>(width, [&](auto lanes) {
      constexpr int kMost = lanes == kMaxLanes ? kMostVectors : lanes == 1 ? 1 : 2;
      if constexpr (kTuned || lanes == 1 || lanes == kMaxLanes) {
        WithVectors<kMost>((width - 1) / lanes + 1, [&](auto vectors) {
          if constexpr (kHasAllForms) {
            if (!rows.indices && !rows.weights)
              return loop(lanes, vectors, FormConstant<Form::kPlain>());
            if (!rows.weights) return loop(lanes, vectors, FormConstant<Form::kIndexed>());
          }
          if constexpr (kIsFloatSum) {
            if (rows.indices) return loop(lanes, vectors, FormConstant<Form::kWeighted>());
          }
          loop(lanes, vectors, FormConstant<Form::kAny>());
        });
      }
    });
  }

  static void Reduce(const Rows& rows, const Runs& runs, Ends ends, bool partial, void* out) {
    if (partial) ends.divisor = Divisor::kNone;
    const int64_t tiles = (rows.width - 1) / (kMaxLanes * kMaxVectors) + 1;
    int64_t width = FitTile((rows.width - 1) / tiles + 1);
    if (tiles > 1) width = (width + kMaxLanes - 1) / kMaxLanes * kMaxLanes;
    WithTile(rows, width, [&](auto lanes, auto vectors, auto form) {
      for (int64_t column = 0; column < rows.width; column += width) {
        ReduceTile<lanes, vectors, form>(rows, Smaller(column, rows.width - width), width, runs,
                                         ends, partial, out);
      }
    });
    if (kTuned || ends.divisor == Divisor::kNone) return;
    for (int64_t run = 0; run < runs.count; ++run) {
      const int32_t begin = runs.offsets[run], count = runs.offsets[run + 1] - begin;
      T* row = static_cast<T*>(out) + (runs.ids ? runs.ids[begin] : run) * rows.stride;
      Finish(row, &count, 1, rows.width, ends, row);
    }
  }

  // Takes N rows from `i` on. It stores the running total after each, and masks it away where the
  // id changes. A load may wait until the addresses of earlier stores are known, so all loads go
  // first.
  template <int N, int L, typename TileOfRows, typename Held, int K>
  static TXO_INLINE void WalkRows(const TileOfRows& tile, const int32_t* ids, int64_t i,
                                  Held (&total)[K], float* out) {
    constexpr int kHeld = sizeof(Held) / sizeof(float);
    using Bits = Vector<int32_t, kHeld>;
    Vector<float, L> rows[N][K];
    float* targets[N];
    for (int n = 0; n < N; ++n) {
      const Bits goes_on = Splat<kHeld>(ids[i + n]) == Splat<kHeld>(ids[i + n - 1]);
      targets[n] = out + ids[i + n] * tile.stride;
      tile.PrefetchAfter(i + n);
      for (int k = 0; k < K; ++k) {
        auto& row = rows[n][k] = tile.At(i + n, k);
        total[k] = BitCast<Held>(BitCast<Bits>(total[k]) & goes_on) + Repeated<kHeld, L>(row);
        row = FirstLanesOf<L>(total[k]);
      }
    }
    for (int n = 0; n < N; ++n) tile.StoreTo(targets[n], rows[n]);
  }

  template <int L, int K, Form kForm>
  __attribute__((noinline)) static void WalkTile(const Rows& rows, Runs runs, float* out) {
    if (runs.count == 0) return;
    const Tile<T, L, K, kForm, kTight> tile(rows, 0, rows.width);
    int64_t i = runs.offsets[0];
    const int64_t end = runs.offsets[runs.count];
    Vector<float, L> first[K] = {};
    tile.template CombineInto<Reduction>(first, i);
    tile.StoreTo(out + runs.ids[i++] * tile.stride, first);
    constexpr int kHeld = L < 4 ? 4 : L;  // A mask for fewer would go through an integer register.
    Vector<float, kHeld> total[K];
    for (int k = 0; k < K; ++k) total[k] = Repeated<kHeld, L>(first[k]);
    for (; i + 8 / K <= end; i += 8 / K) WalkRows<8 / K, L>(tile, runs.ids, i, total, out);
    for (; i < end; ++i) WalkRows<1, L>(tile, runs.ids, i, total, out);
  }

  // For rows of at most eight floats.
  static void Walk(const Rows& rows, const Runs& runs, void* out) {
    if constexpr (kIsFloatSum) {
      WithTile<1>(rows, rows.width, [&](auto lanes, auto vectors, auto form) {
        WalkTile<lanes, vectors, form>(rows, runs, static_cast<float*>(out));
      });
    }
  }

  template <int L, int K, Form kForm>
  __attribute__((noinline)) static void ScatterTile(const Rows& rows, int64_t column, int64_t width,
                                                    const int32_t* ids, bool far, A* out) {
    const Tile<T, L, K, kForm, kTight> tile(rows, column, width);
    out += column;
    int64_t i = 0;
    if constexpr (kHasAllForms && K * L <= 8 && kForm != Form::kAny) {
      // A load may wait until the addresses of earlier stores are known, so several rows and their
      // ids are loaded before the first store.
      constexpr int kBatch = 8 / K;
      for (; i + kBatch + 32 * far <= tile.last; i += kBatch) {
        int32_t batch[kBatch], signs = 0;
        Vector<A, L> values[kBatch][K];
        for (int n = 0; n < kBatch; ++n) signs |= batch[n] = ids[i + n];
        if (signs < 0) break;
        for (int n = 0; far && n < kBatch; ++n) tile.Prefetch(out + ids[i + n + 32] * tile.stride);
        for (int n = 0; n < kBatch; ++n) {
          tile.PrefetchAfter(i + n);
          for (int k = 0; k < K; ++k) values[n][k] = tile.At(i + n, k);
        }
        for (int n = 0; n < kBatch; ++n) {
          A* row = out + batch[n] * tile.stride;
          for (int k = 0; k < K; ++k)
            values[n][k] = Reduction::Combine(Load<L>(row + tile.Column(k)), values[n][k]);
          tile.StoreTo(row, values[n]);
        }
      }
    }
    for (; i <= tile.last; ++i) {
      tile.PrefetchAfter(i);
      if (far) tile.Prefetch(out + ids[Smaller(i + tile.ahead, tile.last)] * tile.stride);
      if (ids[i] < 0) continue;
      A* row = out + ids[i] * tile.stride;
      Vector<A, L> total[K];
      for (int k = 0; k < K; ++k) total[k] = Load<L>(row + tile.Column(k));
      tile.template CombineInto<Reduction>(total, i);
      tile.StoreTo(row, total);
    }
  }

  static void Scatter(const Rows& rows, const int32_t* ids, bool far, void* out) {
    for (int64_t column = 0, width; column < rows.width; column += width) {
      width = FitTile(rows.width - column);
      WithTile(rows, width, [&](auto lanes, auto vectors, auto form) {
        ScatterTile<lanes, vectors, form>(rows, column, width, ids, far, static_cast<A*>(out));
      });
    }
  }

  static void Start(Ends ends, int64_t size, void* accumulators) {
    const A start = Reduction::Start(ends);
    for (int64_t i = 0; i < size; ++i) static_cast<A*>(accumulators)[i] = start;
  }

  static void FillEmpty(Ends ends, int64_t size, void* out) {
    const A empty = Reduction::Empty(ends);
    for (int64_t i = 0; i < size; ++i) Store<1>(static_cast<T*>(out) + i, empty);
  }

  static void Merge(const void* from, int64_t size, void* accumulators) {
    const A* __restrict other = static_cast<const A*>(from);
    A* __restrict total = static_cast<A*>(accumulators);
    for (int64_t i = 0; i < size; ++i) total[i] = Reduction::Combine(total[i], other[i]);
  }

  static void Finish(const void* accumulators, const int32_t* counts, int64_t segments,
                     int64_t width, Ends ends, void* out) {
    const A* from = static_cast<const A*>(accumulators);
    T* to = static_cast<T*>(out);
    if (!counts) {
      for (int64_t i = 0; i < segments * width; ++i) Store<1>(to + i, from[i]);
      return;
    }
    for (int64_t segment = 0; segment < segments; ++segment, from += width, to += width) {
      const int32_t count = counts[segment];
      for (int64_t i = 0; i < width; ++i) {
        Store<1>(to + i, count == 0                       ? Reduction::Empty(ends)
                         : ends.divisor == Divisor::kNone ? from[i]
                                                          : Divide(from[i], ends.divisor, count));
      }
    }
  }

  static constexpr SegmentLoops kLoops{
      Reduce, kIsFloatSum ? Walk : nullptr, FillEmpty, Scatter, Start, Merge, Finish};
};

}  // namespace

SegmentLoops SegmentLoopsFor(DType dtype, Combiner combiner) {
  return VisitNumeric(dtype, [&](auto tag) -> SegmentLoops {
    using T = typename decltype(tag)::Type;
    if constexpr (kVectorBytes > 16 && !std::is_floating_point_v<Accumulator<T>>) {
      return baseline::SegmentLoopsFor(dtype, combiner);
    } else {
      if (combiner == Combiner::kSum) return Segments<T, Sum<T>>::kLoops;
      if constexpr (!kIsComplex<T>) {
        if (combiner == Combiner::kMax) return Segments<T, Extreme<T, true>>::kLoops;
        if (combiner == Combiner::kMin) return Segments<T, Extreme<T, false>>::kLoops;
      }
      return Segments<T, Prod<T>>::kLoops;
    }
  });
}

}  // namespace txo::TXO_ISA
