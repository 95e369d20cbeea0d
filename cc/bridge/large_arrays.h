// Memory for NumPy's arrays whose pages can be swapped with XLA's; see cc/runtime/pages.h.
#ifndef TXO_BRIDGE_LARGE_ARRAYS_H_
#define TXO_BRIDGE_LARGE_ARRAYS_H_

#include "cc/bridge/arrays.h"

namespace txo {

// From now on, a large array that this thread makes, with as many bytes as one of `buffers`, starts
// at the same place within a page as that buffer. Returns what StopMatching needs.
struct Matching {
  PyObject* outer_allocator;  // Null with an exception set.
  const std::vector<Array>* outer_buffers;
};
Matching MatchPagesOf(const std::vector<Array>& buffers);
void StopMatching(const Matching& matching);

// Whether the array is such a one, and no view of one.
bool HasMatchedPages(PyObject* array);

}  // namespace txo

#endif  // TXO_BRIDGE_LARGE_ARRAYS_H_
