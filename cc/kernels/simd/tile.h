#ifndef TXO_KERNELS_SIMD_TILE_H_
#define TXO_KERNELS_SIMD_TILE_H_

#include "cc/kernels/simd/vector.h"

namespace txo::TXO_ISA {

// What a loop may assume of its Rows. For narrow ones, asking costs as much as the work.
enum class Form { kPlain, kIndexed, kWeighted, kAny };

template <Form kForm>
using FormConstant = std::integral_constant<Form, kForm>;

// `width` columns of some Rows, as K vectors of L lanes. Later vectors may overlap earlier ones.
// With `kTight`, K - 1 vectors would be too few.
template <typename T, int L, int K, Form kForm, bool kTight>
struct Tile {
  using A = Accumulator<T>;
  using V = Vector<A, L>;

  TXO_INLINE Tile(const Rows& rows, int64_t column, int64_t width)
      : data(static_cast<const T*>(rows.data) + column),
        indices(rows.indices),
        weights(static_cast<const A*>(rows.weights)),
        stride(rows.stride),
        weight_stride(rows.weight_stride),
        width(K == 1 ? L : width),
        last(rows.count - 1),
        ahead(RowsAhead(width * sizeof(T))),
        far(rows.far) {}

  TXO_INLINE bool IsIndexed() const {
    return kForm == Form::kAny ? indices != nullptr : kForm != Form::kPlain;
  }
  TXO_INLINE bool IsWeighted() const {
    return kForm == Form::kAny ? weights != nullptr : kForm == Form::kWeighted;
  }
  TXO_INLINE bool IsPlain() const { return !IsIndexed() && !IsWeighted(); }
  TXO_INLINE int64_t Column(int k) const {
    if (kTight) return k < K - 1 || K == 1 ? k * L : width - L;
    return k < (K + 1) / 2 ? k * L : Smaller<int64_t>(k * L, width - L);
  }
  TXO_INLINE const T* Row(int64_t i) const {
    return data + (IsIndexed() ? indices[i] : i) * stride;
  }

  template <typename Element>
  TXO_INLINE void Prefetch(const Element* row) const {
    for (int k = 0; k < K; k += 64 / (L * sizeof(Element))) __builtin_prefetch(row + Column(k));
    if (K > 1 || L * sizeof(Element) > 16) __builtin_prefetch(row + width - 1);
  }

  TXO_INLINE void PrefetchAfter(int64_t i) const {
    if (IsIndexed()) {
      if (far && __builtin_expect(i + ahead <= last, 1)) Prefetch(Row(i + ahead));
    } else if (K * L * sizeof(T) >= 64) {
      Prefetch(Row(i + ahead));
    }
  }

  TXO_INLINE V At(int64_t i, int k) const {
    const V value = Load<L>(Row(i) + Column(k));
    return IsWeighted() ? value * weights[i * weight_stride] : value;
  }

  template <typename Reduction>
  TXO_INLINE void CombineInto(V (&total)[K], int64_t i) const {
    const T* row = Row(i);
    if (IsWeighted()) {
      const V weight = Splat<L>(weights[i * weight_stride]);
      for (int k = 0; k < K; ++k)
        total[k] = Reduction::Combine(total[k], V(Load<L>(row + Column(k)) * weight));
    } else {
      for (int k = 0; k < K; ++k) total[k] = Reduction::Combine(total[k], Load<L>(row + Column(k)));
    }
  }

  template <typename Element>
  TXO_INLINE void StoreTo(Element* row, const V (&total)[K]) const {
    for (int k = 0; k < K; ++k) Store<L>(row + Column(k), total[k]);
  }

  const T* const data;
  const int32_t* const indices;
  const A* const weights;
  const int64_t stride, weight_stride, width, last, ahead;
  const bool far;
};

}  // namespace txo::TXO_ISA

#endif  // TXO_KERNELS_SIMD_TILE_H_
