#include "cc/kernels/matrix_loops.h"

#include "cc/kernels/simd/shuffle.h"

namespace txo::TXO_ISA {
namespace {

template <typename T>
struct Loops {
  static constexpr int L = kLanes<T>;
  using V = Vector<T, L>;
  using Integer = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  typedef T Unaligned __attribute__((vector_size(kVectorBytes), aligned(sizeof(T)), may_alias));

  static TXO_INLINE V Get(const T* from) { return *reinterpret_cast<const Unaligned*>(from); }
  static TXO_INLINE void Put(T* to, V value) { *reinterpret_cast<Unaligned*>(to) = value; }
  static TXO_INLINE T Sum(V value) {
    return AcrossLanes<L>(value, [](V a, V b) { return a + b; })[0];
  }
  static TXO_INLINE V Magnitude(V value) { return Larger(value, -value); }
  static TXO_INLINE auto Columns(int64_t first) {
    return LaneNumbers<Integer, L>() + Integer(first);
  }

  // Calls work(Constant<K>(), column) for strips of K vectors that cover the columns.
  template <typename Work>
  static TXO_INLINE void ForStrips(int64_t column, int64_t end, Work work) {
    for (; column + 3 * L < end; column += 4 * L) work(Constant<4>(), column);
    if (column + L < end) work(Constant<2>(), column), column += 2 * L;
    if (column < end) work(Constant<1>(), column);
  }

  // Calls work(Constant<R>(), row) for groups of R rows, which is `Most` or 1.
  template <int Most, typename Work>
  static TXO_INLINE void ForGroups(int64_t rows, Work work) {
    int64_t row = 0;
    for (; row + Most <= rows; row += Most) work(Constant<Most>(), row);
    _Pragma("GCC unroll 1") for (; row < rows; ++row) work(Constant<1>(), row);
  }

  static void Transpose(Block<const T> from, T* to, int64_t stride) {
    if (from.rows < L || from.columns < L) {
      for (int64_t i = 0; i < from.rows; ++i) {
        for (int64_t j = 0; j < from.columns; ++j)
          to[j * stride + i] = from.data[i * from.stride + j];
      }
      return;
    }
    // The last square of each axis overlaps the one before.
    for (int64_t row = 0; row < from.rows; row += L) {
      for (int64_t column = 0; column < from.columns; column += L) {
        const int64_t i = Smaller(row, from.rows - L), j = Smaller(column, from.columns - L);
        V square[L];
        TXO_UNROLL_VECTORS
        for (int k = 0; k < L; ++k) square[k] = Get(from.data + (i + k) * from.stride + j);
        TransposeVectors<L, L>(square);
        TXO_UNROLL_VECTORS
        for (int k = 0; k < L; ++k) Put(to + (j + k) * stride + i, square[k]);
      }
    }
  }

  static bool IsFinite(const T* values, int64_t count) {
    decltype(V{} != V{}) bad = {};
    int64_t i = 0;
    for (; i + L <= count; i += L) bad |= Get(values + i) * 0 != 0;
    bool any = AcrossLanes<L>(bad, [](auto a, auto b) { return a | b; })[0];
    for (; i < count && !any; ++i) any = values[i] * 0 != 0;
    return !any;
  }

  // total[r] = row r of `next`, less weights[r * row_step + j * step] * row j of `done`.
  template <int R, int K>
  static TXO_INLINE void Remainder(V (&total)[R][K], const T* next, const T* done, int64_t count,
                                   int64_t stride, const T* weights, int64_t row_step,
                                   int64_t step) {
    TXO_UNROLL_VECTORS
    for (int i = 0; i < R * K; ++i) total[i / K][i % K] = Get(next + i / K * stride + i % K * L);
    for (; count > 0; --count, done += stride, weights += step) {
      TXO_UNROLL_VECTORS
      for (int i = 0; i < R * K; ++i)
        total[i % R][i / R] -= weights[i % R * row_step] * Get(done + i / R * L);
    }
  }

  static void Substitute(Triangle<T> triangle, Block<T> x) {
    ForStrips(0, x.columns, [=](auto vectors, int64_t column) {
      ForGroups<2>(x.rows, [=](auto rows, int64_t row) {
        constexpr int R = decltype(rows)::value, K = decltype(vectors)::value;
        const T* weights = triangle.data + row * triangle.row_step;
        T* out = x.data + row * x.stride + column;
        V total[R][K];
        Remainder(total, out, x.data + column, row, x.stride, weights, triangle.row_step,
                  triangle.column_step);
        weights += row * triangle.column_step;
        TXO_UNROLL_VECTORS
        for (int r = 0; r < R; ++r, weights += triangle.row_step, out += x.stride) {
          const T inverse = triangle.unit ? 1 : 1 / weights[r * triangle.column_step];
          TXO_UNROLL_VECTORS
          for (int k = 0; k < K; ++k) {
            if (r > 0) total[r][k] -= *weights * total[0][k];
            Put(out + k * L, total[r][k] *= inverse);
          }
        }
      });
    });
  }

  static bool Cholesky(Block<T> square) {
    for (int64_t i = 0; i < square.rows; ++i) {
      T* const row = square.data + i * square.stride;
      const int64_t first = i & -L;
      ForStrips(first, square.columns, [=](auto vectors, int64_t column) {
        constexpr int K = decltype(vectors)::value;
        V total[1][K];
        Remainder(total, row + column, square.data + column, i, square.stride, square.data + i, 0,
                  square.stride);
        TXO_UNROLL_VECTORS
        for (int k = 0; k < K; ++k) Put(row + column + k * L, total[0][k]);
      });
      if (!(row[i] > 0)) return false;
      const T root = sizeof(T) == 4 ? __builtin_sqrtf(row[i]) : __builtin_sqrt(row[i]);
      const T inverse = root / row[i];
      for (int64_t j = first; j < square.columns; j += L)
        Put(row + j, Columns(j) == Integer(i) ? Splat<L>(root) : Get(row + j) * inverse);
    }
    return true;
  }

  // The first of the largest magnitudes from `start` on. The padding is zero.
  static TXO_INLINE int64_t Pivot(const T* line, int64_t start, int64_t end) {
    const int64_t first = start & -L;
    V most = Columns(first) >= Integer(start) ? Magnitude(Get(line + first)) : Splat<L>(T(-1));
    auto where = Columns(first);
    for (int64_t j = first + L; j < end; j += L) {
      const V magnitude = Magnitude(Get(line + j));
      where = magnitude > most ? Columns(j) : where;
      most = Larger(magnitude, most);
    }
    const V best = AcrossLanes<L>(most, [](V a, V b) { return Larger(a, b); });
    where = most == best ? where : Splat<L>(Integer(end));
    const int64_t found = AcrossLanes<L>(where, [](auto a, auto b) { return Smaller(a, b); })[0];
    // Only NaNs lead outside.
    return found < start || found >= end ? start : found;
  }

  static void Eliminate(Block<T> panel, int32_t* pivots) {
    T* const end = panel.data + panel.rows * panel.stride;
    T* line = panel.data;
    for (int64_t k = 0; k < panel.rows; ++k, line += panel.stride) {
      const int64_t pivot = pivots[k] = Pivot(line, k, panel.columns);
      for (T* other = panel.data; pivot != k && other < end; other += panel.stride) {
        const T value = other[k];
        other[k] = other[pivot], other[pivot] = value;
      }
      const T inverse = 1 / line[k];
      const int64_t first = (k + 1) & -L;
      T heads[kLeafOrder];
      for (int64_t i = k + 1; i < panel.rows; ++i) heads[i] = panel.data[i * panel.stride + k];
      for (int64_t j = first; j < panel.columns; j += L) {
        const auto below = Columns(j) > Integer(k);
        const V old = Get(line + j), factors = below ? old * inverse : V{};
        Put(line + j, below ? factors : old);
        const T* head = heads + k + 1;
        for (T* other = line + panel.stride; other < end; other += panel.stride)
          Put(other + j, Get(other + j) - *head++ * factors);
      }
    }
  }

  static void Dots(Block<T> block, int64_t start, const T* vector, T* out) {
    ForGroups<4>(block.rows, [=](auto rows, int64_t row) {
      const T* const data = block.data + row * block.stride;
      constexpr int R = decltype(rows)::value;
      V sums[R] = {};
      for (int64_t j = start & -L; j < block.columns; j += L) {
        TXO_UNROLL_VECTORS
        for (int r = 0; r < R; ++r) sums[r] += Get(data + r * block.stride + j) * Get(vector + j);
      }
      TXO_UNROLL_VECTORS
      for (int r = 0; r < R; ++r) out[row + r] = Sum(sums[r]);
    });
  }

  static void Update(Block<T> block, int64_t start, const RankTwoUpdate<T>& given) {
    ForGroups<3>(block.rows, [=, update = given](auto rows, int64_t row) {
      constexpr int R = decltype(rows)::value;
      T* const data = block.data + row * block.stride;
      T a[R], b[R], c[R];
      TXO_UNROLL_VECTORS
      for (int r = 0; r < R; ++r) {
        a[r] = update.p_weights[row + r], b[r] = update.q_weights[row + r];
        c[r] = update.sum_weights[row + r];
      }
      for (int64_t j = start & -L; j < block.columns; j += L) {
        const V p = Get(update.p + j), q = Get(update.q + j);
        V sum = Get(update.sum + j);
        TXO_UNROLL_VECTORS
        for (int r = 0; r < R; ++r) {
          const V value = Get(data + r * block.stride + j) - a[r] * p - b[r] * q;
          Put(data + r * block.stride + j, value);
          sum += c[r] * value;
        }
        Put(update.sum + j, sum);
      }
    });
  }

  // Each pass over the rows finishes one reflection, and takes their products with the next vector.
  static void Reflect(Block<T> block, const Reflections<T>& given) {
    ForGroups<6>(block.rows, [=, all = given](auto rows, int64_t row) {
      constexpr int R = decltype(rows)::value;
      T* const data = block.data + row * block.stride;
      const T* vector = all.vectors;
      T weights[R] = {};
      for (int64_t i = 0; i <= all.count; ++i) {
        const int64_t before = Larger<int64_t>(i - 1, 0) * all.step;
        const int64_t now = Smaller(i, all.count - 1) * all.step;
        const T* const next = all.vectors + now * all.stride;
        V sums[R] = {};
        for (int64_t j = (all.start + Smaller(before, now)) & -L; j < block.columns; j += L) {
          const V v = Get(vector + j), w = Get(next + j);
          TXO_UNROLL_VECTORS
          for (int r = 0; r < R; ++r) {
            const V value = Get(data + r * block.stride + j) - weights[r] * v;
            Put(data + r * block.stride + j, value);
            sums[r] += value * w;
          }
        }
        TXO_UNROLL_VECTORS
        for (int r = 0; r < R; ++r) weights[r] = all.scales[now] * Sum(sums[r]);
        vector = next;
      }
    });
  }

  // A strip stays in the cache for all sweeps, and the lower row of a pair in registers.
  static void Rotate(Block<T> block, const Sweep* sweeps, int64_t count, const T* turns) {
    ForStrips(0, block.columns, [=](auto vectors, int64_t column) {
      constexpr int K = decltype(vectors)::value;
      const T* turn = turns;
      for (const Sweep* sweep = sweeps; sweep < sweeps + count; ++sweep) {
        T* row = block.data + sweep->first * block.stride + column;
        V upper[K];
        TXO_UNROLL_VECTORS
        for (int k = 0; k < K; ++k) upper[k] = Get(row + k * L);
        for (int left = sweep->last - sweep->first; left > 0; --left, turn += 2) {
          const T cosine = turn[0], sine = turn[1];
          TXO_UNROLL_VECTORS
          for (int k = 0; k < K; ++k) {
            const V lower = Get(row + block.stride + k * L);
            Put(row + k * L, cosine * upper[k] + sine * lower);
            upper[k] = -sine * upper[k] + cosine * lower;
          }
          row += block.stride;
        }
        TXO_UNROLL_VECTORS
        for (int k = 0; k < K; ++k) Put(row + k * L, upper[k]);
      }
    });
  }

  static constexpr MatrixLoopsOf<T> kAll = {Transpose, IsFinite, Substitute, Cholesky, Eliminate,
                                            Dots,      Update,   Reflect,    Rotate};
};

}  // namespace

extern const MatrixLoops kMatrixLoops = {Loops<float>::kAll, Loops<double>::kAll};

}  // namespace txo::TXO_ISA
