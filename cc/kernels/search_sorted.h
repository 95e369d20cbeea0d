#ifndef TXO_KERNELS_SEARCH_SORTED_H_
#define TXO_KERNELS_SEARCH_SORTED_H_

#include "cc/kernels/array.h"
#include "cc/kernels/workers.h"

namespace txo {

// out[b, i] is where values[b, i] belongs in sorted[b, :]: before equal elements, or after them if
// `upper`. The elements probed are those of std::lower_bound and std::upper_bound, so the answers
// are theirs for NaNs and unsorted rows too.
//
// `sorted` is [batch, n] and `values` [batch, m], both float32, float64, int32 or int64. `out` is
// int32 or int64.
void SearchSorted(const Array& sorted, const Array& values, bool upper, const Array& out,
                  Workers& workers);

}  // namespace txo

#endif  // TXO_KERNELS_SEARCH_SORTED_H_
