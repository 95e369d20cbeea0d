#include "cc/bridge/results.h"

#include <cfloat>
#include <cmath>

namespace txo {
namespace {

// `only_widest` leaves out the dtypes that NumPy would not choose for such a number itself.
bool NumberFits(PyObject* number, int type, bool only_widest) {
  if (PyBool_Check(number)) return type == NPY_BOOL;
  if (PyFloat_CheckExact(number)) {
    const double size = std::fabs(PyFloat_AS_DOUBLE(number));
    return type == NPY_FLOAT64 || (type == NPY_FLOAT32 && !only_widest && size <= FLT_MAX);
  }
  if (!PyLong_CheckExact(number)) return false;
  int overflow;
  const int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
  if (overflow || type == NPY_INT64) return !overflow;
  return !only_widest && value == int32_t(value) &&
         (type == NPY_INT32 || type == NPY_FLOAT32 || type == NPY_FLOAT64);
}

bool ShapeFits(PyObject* shape, int rank, const npy_intp* sizes) {
  if (shape == Py_None) return true;
  if (PyTuple_GET_SIZE(shape) != rank) return false;
  for (int axis = 0; axis < rank; ++axis) {
    PyObject* size = PyTuple_GET_ITEM(shape, axis);
    if (size != Py_None && PyLong_AsSsize_t(size) != sizes[axis]) return false;
  }
  return true;
}

// Null if the value does not plainly fit.
PyObject* NewLeaf(PyObject* outline, PyObject* value, bool only_widest) {
  auto* dtype = reinterpret_cast<PyArray_Descr*>(PyTuple_GET_ITEM(outline, 0));
  PyObject* shape = PyTuple_GET_ITEM(outline, 1);
  if (PyArray_CheckExact(value)) {
    auto* array = reinterpret_cast<PyArrayObject*>(value);
    const bool fits =
        PyArray_DESCR(array) == dtype && ShapeFits(shape, PyArray_NDIM(array), PyArray_DIMS(array));
    return fits ? Py_NewRef(value) : nullptr;
  }
  if (!ShapeFits(shape, 0, nullptr)) return nullptr;
  if (Py_TYPE(value) == dtype->typeobj) return PyArray_FromScalar(value, nullptr);
  if (!NumberFits(value, dtype->type_num, only_widest)) return nullptr;
  Py_INCREF(dtype);
  PyObject* array =
      PyArray_NewFromDescr(&PyArray_Type, dtype, 0, nullptr, nullptr, nullptr, 0, nullptr);
  auto* scalar = reinterpret_cast<PyArrayObject*>(array);
  if (array && PyArray_SETITEM(scalar, PyArray_BYTES(scalar), value) < 0) Py_CLEAR(array);
  return array;
}

bool IsPlainSequence(PyTypeObject* type) { return type == &PyTuple_Type || type == &PyList_Type; }

// Appends to `arrays`, and returns whether the value fits.
bool Flatten(PyObject* outline, PyObject* value, bool only_widest, PyObject* arrays) {
  if (PyTuple_CheckExact(outline)) {
    PyObject* leaf = NewLeaf(outline, value, only_widest);
    const bool added = leaf && PyList_Append(arrays, leaf) == 0;
    Py_XDECREF(leaf);
    return added;
  }
  if (PyList_CheckExact(outline)) {
    auto* type = reinterpret_cast<PyTypeObject*>(PyList_GET_ITEM(outline, 0));
    const Py_ssize_t size = PyList_GET_SIZE(outline) - 1;
    if (Py_TYPE(value) != type && !(IsPlainSequence(type) && IsPlainSequence(Py_TYPE(value))))
      return false;
    if (PySequence_Fast_GET_SIZE(value) != size) return false;
    for (Py_ssize_t i = 0; i < size; ++i) {
      PyObject* part = PySequence_Fast_GET_ITEM(value, i);
      if (!Flatten(PyList_GET_ITEM(outline, i + 1), part, only_widest, arrays)) return false;
    }
    return true;
  }
  if (!PyDict_CheckExact(outline) || !PyDict_CheckExact(value) ||
      PyDict_GET_SIZE(outline) != PyDict_GET_SIZE(value)) {
    return false;
  }
  PyObject *key, *inner;
  for (Py_ssize_t place = 0; PyDict_Next(outline, &place, &key, &inner);) {
    PyObject* part = PyDict_GetItem(value, key);
    if (!part || !Flatten(inner, part, only_widest, arrays)) return false;
  }
  return true;
}

PyObject* CallAsNumpyFunction(PyObject* function, PyObject* on_error, PyObject* const* arrays,
                              Py_ssize_t count) {
  PyObject* args = PyTuple_New(count);
  for (Py_ssize_t i = 0; args && i < count; ++i) {
    if (PyObject* arg = PyArray_Return(reinterpret_cast<PyArrayObject*>(Py_NewRef(arrays[i])))) {
      PyTuple_SET_ITEM(args, i, arg);
    } else {
      Py_CLEAR(args);
    }
  }
  PyObject* result = args ? PyObject_Call(function, args, nullptr) : nullptr;
  Py_XDECREF(args);
  if (result || !PyErr_ExceptionMatches(PyExc_Exception)) return result;
  PyObject* exception = PyErr_GetRaisedException();
  result = PyObject_CallOneArg(on_error, exception);
  Py_DECREF(exception);
  return result;
}

}  // namespace

PyObject* CallAndFlatten(PyObject*, PyObject* const* args, Py_ssize_t count) {
  constexpr Py_ssize_t kFirstArray = 4;
  if (count < kFirstArray) return PyErr_Format(PyExc_TypeError, "Four arguments are needed");
  PyObject *function = args[0], *outline = args[1], *check = args[2], *on_error = args[3];
  const bool is_stock = on_error != Py_None;
  PyObject* result =
      is_stock ? CallAsNumpyFunction(function, on_error, args + kFirstArray, count - kFirstArray)
               : PyObject_Vectorcall(function, args + kFirstArray, count - kFirstArray, nullptr);
  if (!result) return nullptr;
  PyObject* arrays = PyList_New(0);
  if (arrays && !Flatten(outline, result, is_stock, arrays))
    Py_SETREF(arrays, PyErr_Occurred() ? nullptr : PyObject_CallOneArg(check, result));
  Py_DECREF(result);
  return arrays;
}

}  // namespace txo
