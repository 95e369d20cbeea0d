// The Python extension through which the planner reads the table of op traits.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "cc/launch/op_descriptions.h"

namespace txo {
namespace {

PyObject* Joined(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += word + " ";
  return PyUnicode_FromStringAndSize(text.data(), text.size());
}

PyObject* Describe(PyObject*, PyObject* op) {
  const char* name = PyUnicode_AsUTF8(op);
  return name ? Joined(DescribeOp(name)) : nullptr;
}

PyObject* Listed(PyObject*, PyObject*) { return Joined(OpsWithTraits()); }

PyMethodDef kTraitsMethods[] = {
    {"describe", Describe, METH_O, "An op's traits, with spaces between."},
    {"listed", Listed, METH_NOARGS, "The ops of each row of the table, with spaces between."},
    {},
};

PyModuleDef kTraitsModule{PyModuleDef_HEAD_INIT, "_traits", nullptr, -1, kTraitsMethods};

}  // namespace
}  // namespace txo

PyMODINIT_FUNC PyInit__traits() { return PyModule_Create(&txo::kTraitsModule); }
