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

  // Keeps `width` <= K * L columns of a segment in K registers.
  template <int L, int K, Form kForm>
  __attribute__((noinline)) static void ReduceTile(const Rows& rows, int64_t column, int64_t width,
                                                   const int32_t* offsets, int64_t segments,
                                                   Ends ends, bool partial, void* out) {
    using V = Vector<A, L>;
    const Tile<T, L, K, kForm> tile(rows, column, width);
    const A start = Reduction::Start(ends), empty = Reduction::Empty(ends);
    for (int64_t segment = 0; segment < segments; ++segment) {
      const int32_t begin = offsets[segment], end = offsets[segment + 1];
      V total[K];
      for (V& part : total) part = Splat<L>(begin < end ? start : empty);
      int64_t i = begin;
      if constexpr (L == 1 && kMaxLanes > 1) {
        if (tile.stride == 1 && tile.IsPlain()) i += ReduceRun(tile.data + i, end - i, total[0]);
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
      const int64_t position = segment * tile.stride + column;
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

  // Calls loop(lanes, vectors, form) with constants, for the smallest tile that holds `width`.
  template <typename Loop>
  static void WithTile(const Rows& rows, int64_t width, const Loop& loop) {
    WithLanes<kMaxLanes>(width, [&](auto lanes) {
      constexpr int kMost = lanes == kMaxLanes ? kMaxVectors : lanes == 1 ? 1 : 2;
      if constexpr (kTuned || lanes == 1 || lanes == kMaxLanes) {
        WithLanes<kMost>(2 * ((width - 1) / lanes) + 1, [&](auto vectors) {
          if constexpr (kHasAllForms) {
            if (!rows.indices && !rows.weights)
              return loop(lanes, vectors, FormConstant<Form::kPlain>());
            if (!rows.weights) return loop(lanes, vectors, FormConstant<Form::kIndexed>());
          }
          loop(lanes, vectors, FormConstant<Form::kAny>());
        });
      }
    });
  }

  static void Reduce(const Rows& rows, const int32_t* offsets, int64_t segments, Ends ends,
                     bool partial, void* out) {
    if (partial) ends.divisor = Divisor::kNone;
    const int64_t tiles = (rows.width - 1) / (kMaxLanes * kMaxVectors) + 1;
    int64_t width = FitTile((rows.width - 1) / tiles + 1);
    if (tiles > 1) width = (width + kMaxLanes - 1) / kMaxLanes * kMaxLanes;
    WithTile(rows, width, [&](auto lanes, auto vectors, auto form) {
      for (int64_t column = 0; column < rows.width; column += width) {
        ReduceTile<lanes, vectors, form>(rows, Smaller(column, rows.width - width), width, offsets,
                                         segments, ends, partial, out);
      }
    });
    if (kTuned || ends.divisor == Divisor::kNone) return;
    for (int64_t segment = 0; segment < segments; ++segment) {
      const int32_t count = offsets[segment + 1] - offsets[segment];
      T* row = static_cast<T*>(out) + segment * rows.stride;
      Finish(row, &count, 1, rows.width, ends, row);
    }
  }

  template <int L, int K, Form kForm>
  __attribute__((noinline)) static void ScatterTile(const Rows& rows, int64_t column, int64_t width,
                                                    const int32_t* ids, bool far, A* out) {
    const Tile<T, L, K, kForm> tile(rows, column, width);
    out += column;
    for (int64_t i = 0; i <= tile.last; ++i) {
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

  static constexpr SegmentLoops kLoops{Reduce, Scatter, Start, Merge, Finish};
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
