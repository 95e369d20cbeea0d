// Calls a user's callback and flattens what it returns. In Python, that takes longer than most
// small callbacks do.
#ifndef TXO_BRIDGE_RESULTS_H_
#define TXO_BRIDGE_RESULTS_H_

#include "cc/bridge/arrays.h"

namespace txo {

// call_and_flatten(function, outline, check, on_error, *arrays) -> list of arrays
//
// A result that plainly fits `outline` is flattened here, and `check(result)` deals with any other.
// An outline is None, which nothing fits, or one of these:
//   (dtype, shape)      An array, or a number. The shape, or sizes in it, may be None.
//   [type, outline...]  A sequence of that type. Plain tuples and lists stand for each other.
//   {key: outline}      A dict with those keys, in the order of flattening.
//
// With `on_error`, the call is one of tf.numpy_function: arguments of rank 0 become scalars,
// Python's numbers are 64 bits wide, and `on_error(exception)` raises in place of an exception.
PyObject* CallAndFlatten(PyObject* module, PyObject* const* args, Py_ssize_t count);

}  // namespace txo

#endif  // TXO_BRIDGE_RESULTS_H_
