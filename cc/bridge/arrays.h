// Between NumPy's arrays and the runtime's. All of this needs the GIL.
#ifndef TXO_BRIDGE_ARRAYS_H_
#define TXO_BRIDGE_ARRAYS_H_

#define PY_SSIZE_T_CLEAN
#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL txo_numpy_api
#ifndef TXO_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <Python.h>
#include <numpy/arrayobject.h>

#include <forward_list>

#include "cc/runtime/values.h"

namespace txo {

// Takes a dict of NumPy's dtypes by name. Returns false with an exception set.
bool LearnDTypes(PyObject* dtypes);

// Strings become an object array of bytes. Returns null with an exception set.
// With `may_spoil`, the original may be left with other bytes.
PyObject* NewCopyOf(const Array& array, bool may_spoil);

using StringViews = std::forward_list<std::vector<std::string_view>>;

// For a contiguous array. The view of one of strings also needs `strings` to stay alive.
Array ViewOf(PyObject* object, StringViews& strings);

}  // namespace txo

#endif  // TXO_BRIDGE_ARRAYS_H_
