#include "cc/bridge/arrays.h"

#include <algorithm>

#include "cc/runtime/pages.h"

namespace txo {
namespace {

constexpr size_t kDTypeCount = std::size(kDTypeNames);
PyArray_Descr* descriptors[kDTypeCount];

PyObject* NewStrings(const Array& strings) {
  PyObject* array = PyArray_Empty(strings.shape.size(), strings.shape.data(),
                                  PyArray_DescrFromType(NPY_OBJECT), 0);
  for (int64_t i = 0, size = strings.size(); array && i < size; ++i) {
    const std::string_view text = strings.as<std::string_view>()[i];
    PyObject* bytes = PyBytes_FromStringAndSize(text.data(), text.size());
    auto** items = static_cast<PyObject**>(PyArray_DATA(reinterpret_cast<PyArrayObject*>(array)));
    if (bytes) {
      Py_XSETREF(items[i], bytes);
    } else {
      Py_CLEAR(array);
    }
  }
  return array;
}

Error WrongResult() { return InvalidArgument("A callback must return arrays of numbers or bytes"); }

}  // namespace

bool LearnDTypes(PyObject* dtypes) {
  for (size_t i = 0; i < kDTypeCount; ++i) {
    PyObject* dtype = PyDict_GetItemString(dtypes, kDTypeNames[i]);
    if (!dtype) return PyErr_Format(PyExc_KeyError, "No dtype %s", kDTypeNames[i]), false;
    if (!PyArray_DescrConverter(dtype, &descriptors[i])) return false;
  }
  return true;
}

PyObject* NewCopyOf(const Array& from, bool may_spoil) {
  if (from.dtype == kString) return NewStrings(from);
  if (!IsNumeric(from.dtype)) return PyErr_Format(PyExc_TypeError, "NumPy cannot hold a variant");
  PyArray_Descr* descriptor = descriptors[static_cast<int>(from.dtype)];
  Py_INCREF(descriptor);
  PyObject* array = PyArray_NewFromDescr(&PyArray_Type, descriptor, from.shape.size(),
                                         from.shape.data(), nullptr, nullptr, 0, nullptr);
  if (!array) return nullptr;
  void* data = PyArray_DATA(reinterpret_cast<PyArrayObject*>(array));
  may_spoil ? MoveBytes(data, from.data, from.bytes()) : CopyBytes(data, from.data, from.bytes());
  return array;
}

Array ViewOf(PyObject* object, StringViews& strings) {
  if (!PyArray_Check(object)) throw WrongResult();
  auto* array = reinterpret_cast<PyArrayObject*>(object);
  Array view{kString,
             {PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array)},
             PyArray_DATA(array)};
  if (PyArray_TYPE(array) == NPY_OBJECT) {
    std::vector<std::string_view>& texts = strings.emplace_front(view.size());
    for (size_t i = 0; i < texts.size(); ++i) {
      PyObject* item = view.as<PyObject*>()[i];
      if (!item || !PyBytes_Check(item)) throw WrongResult();
      texts[i] = {PyBytes_AS_STRING(item), size_t(PyBytes_GET_SIZE(item))};
    }
    view.data = texts.data();
    return view;
  }
  PyArray_Descr** const end = descriptors + kDTypeCount;
  PyArray_Descr** found = std::find(descriptors, end, PyArray_DESCR(array));
  if (found == end) {
    found = std::find_if(descriptors, end,
                         [&](auto* d) { return PyArray_EquivTypes(d, PyArray_DESCR(array)); });
  }
  if (found == end) throw WrongResult();
  view.dtype = static_cast<DType>(found - descriptors);
  return view;
}

}  // namespace txo
