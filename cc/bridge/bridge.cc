// The Python extension through which the op library calls Python. See tf_xla_ops/_callbacks.py.
#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#define TXO_IMPORTS_NUMPY
#include "cc/bridge/arrays.h"
#include "cc/bridge/large_arrays.h"
#include "cc/bridge/results.h"
#include "cc/runtime/pages.h"
#include "cc/runtime/python.h"
#include "cc/runtime/queue/channel.h"

namespace txo {
namespace {

PyObject* callables;  // By key.
PyObject* describe_exception;
PyObject *get_signal_handler, *default_signal_handler, *sigint;
unsigned long main_thread;

std::atomic<bool> exiting = false;
std::atomic<int> calls_in_progress = 0;
thread_local bool has_lent_state = false;

// Python may end a thread in the middle of a call when it exits, and destructors would then run
// without the GIL. So no object here releases anything by itself.

Error TakeException() {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback) PyException_SetTraceback(value, traceback);
  PyObject* description = PyObject_CallOneArg(describe_exception, value);
  int code = static_cast<int>(Code::kUnknown);
  const char* message = "A Python callback raised an exception";
  if (!description || !PyArg_ParseTuple(description, "iy", &code, &message)) PyErr_Clear();
  const Error error(static_cast<Code>(code), message);
  for (PyObject* object : {type, value, traceback, description}) Py_XDECREF(object);
  return error;
}

// The callable may keep its arguments, so they are no views.
PyObject* NewArguments(const std::vector<Array>& args, const SwappingSink* large) {
  PyObject* arguments = PyTuple_New(args.size());
  for (size_t i = 0; arguments && i < args.size(); ++i) {
    if (PyObject* array = NewCopyOf(args[i], large && large->spent_arguments[i])) {
      PyTuple_SET_ITEM(arguments, i, array);
    } else {
      Py_CLEAR(arguments);
    }
  }
  return arguments;
}

// Returns null with an exception set.
PyObject* CallOnArrays(PyObject* callable, const std::vector<Array>& args, Sink& sink,
                       const SwappingSink* large) {
  Matching matching = large ? MatchPagesOf(args) : Matching();
  PyObject* arguments = NewArguments(args, large);
  if (large) StopMatching(matching);
  sink.ArgumentsCopied();
  if (!arguments) return nullptr;
  if (large) matching = MatchPagesOf(large->targets);
  PyObject* results = PyObject_Call(callable, arguments, nullptr);
  if (large) StopMatching(matching);
  Py_DECREF(arguments);
  return results;
}

std::optional<Error> CallWithGil(int64_t key, const std::vector<Array>& args, Sink& sink) {
  PyObject* number = PyLong_FromLongLong(key);
  PyObject* callable = number ? PyDict_GetItem(callables, number) : nullptr;
  Py_XDECREF(number);
  if (!callable) {
    return Error(Code::kFailedPrecondition,
                 "The Python callable of a host call is gone; it does not outlive its tf.function");
  }
  Py_INCREF(callable);
  auto* large = dynamic_cast<SwappingSink*>(&sink);
  if (large && large->targets.empty() && large->spent_arguments.empty()) large = nullptr;
  PyObject* results = CallOnArrays(callable, args, sink, large);
  const std::optional<Error> error = !results ? TakeException() : Attempt([&] {
    std::vector<Array> values;
    std::vector<bool> spent;
    StringViews strings;
    for (Py_ssize_t i = 0; PyList_Check(results) && i < PyList_GET_SIZE(results); ++i) {
      PyObject* item = PyList_GET_ITEM(results, i);
      if (PyArray_Check(item) && !PyArray_IS_C_CONTIGUOUS(reinterpret_cast<PyArrayObject*>(item))) {
        if (!(item = PyArray_NewCopy(reinterpret_cast<PyArrayObject*>(item), NPY_CORDER)))
          throw TakeException();
        PyList_SetItem(results, i, item);
      }
      values.push_back(ViewOf(item, strings));
      if (large)
        spent.push_back(Py_REFCNT(results) == 1 && Py_REFCNT(item) == 1 && HasMatchedPages(item));
    }
    large ? large->Take(values, spent) : sink.Write(values);
  });
  for (PyObject* object : {callable, results}) Py_XDECREF(object);
  return error;
}

// TensorFlow computes with subnormal floats flushed to zero, which NumPy does not expect.
unsigned SwapFloatMode(unsigned mode) {
#ifdef __x86_64__
  const unsigned before = _mm_getcsr();
  _mm_setcsr(mode);
  return before;
#else
  return mode;
#endif
}

bool OnMainThread() { return PyThread_get_thread_ident() == main_thread; }

// Throws the error that `work` returns.
template <typename Work>
void WithGil(const Work& work) {
  ++calls_in_progress;
  if (exiting && !OnMainThread()) {
    // Returning would lead this thread back into an interpreter that is being torn down. But the
    // main thread, in a finalizer, must not wait for it for ever.
    for (--calls_in_progress; !MainCall::InProgress();)
      std::this_thread::sleep_for(Caller::kPollInterval);
    throw Error(Code::kCancelled, "Python is exiting, so only its main thread can run callbacks");
  }
  if (!PyGILState_GetThisThreadState()) {
    // Making a thread state takes 15 µs, so the thread keeps it.
    has_lent_state = true;
    PyGILState_Ensure();
    PyEval_SaveThread();
  }
  constexpr unsigned kIeeeMode = 0x1f80;
  const unsigned float_mode = SwapFloatMode(kIeeeMode);
  const PyGILState_STATE gil = PyGILState_Ensure();
  const std::optional<Error> error = work();
  PyGILState_Release(gil);
  SwapFloatMode(float_mode);
  --calls_in_progress;
  if (error) throw *error;
}

void Call(int64_t key, const std::vector<Array>& args, Sink& sink) {
  WithGil([&] { return CallWithGil(key, args, sink); });
}

bool OnBackgroundThread() {
  return !has_lent_state && !OnMainThread() && PyGILState_GetThisThreadState();
}

// Borrowed from the signal module.
PyObject* SigintHandler() {
  PyObject* handler = PyObject_CallOneArg(get_signal_handler, sigint);
  if (!handler) PyErr_Clear();
  Py_XDECREF(handler);
  return handler;
}

bool HasDefaultHandler() {
  bool is_default = false;
  WithGil([&] {
    is_default = SigintHandler() == default_signal_handler;
    return std::optional<Error>();
  });
  return is_default;
}

void RunSignalHandlers() {
  WithGil([] { return PyErr_CheckSignals() < 0 ? std::optional(TakeException()) : std::nullopt; });
}

constexpr PythonHooks kHooks{Call, OnBackgroundThread, OnMainThread, HasDefaultHandler,
                             RunSignalHandlers};

PyObject* Install(PyObject*, PyObject* args) {
  PyObject* dtypes;
  if (!PyArg_ParseTuple(args, "O!OO!k", &PyDict_Type, &callables, &describe_exception, &PyDict_Type,
                        &dtypes, &main_thread)) {
    return nullptr;
  }
  Py_INCREF(args);
  // The module's C half, because Python code would run a pending handler.
  PyObject* signals = PyImport_ImportModule("_signal");
  if (!signals || !(get_signal_handler = PyObject_GetAttrString(signals, "getsignal")) ||
      !(default_signal_handler = PyObject_GetAttrString(signals, "default_int_handler")) ||
      !(sigint = PyLong_FromLong(SIGINT)) || !LearnDTypes(dtypes)) {
    return nullptr;
  }
  SetPythonHooks(&kHooks);
  Py_RETURN_NONE;
}

PyObject* Shutdown(PyObject*, PyObject*) {
  PyThreadState* state = PyEval_SaveThread();
  StopPumps();
  exiting = true;
  for (int waited = 0; calls_in_progress > 0 && waited < 500; ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  PyEval_RestoreThread(state);
  Py_RETURN_NONE;
}

// In C, so that no KeyboardInterrupt can come between the call and the end of its MainCall.
PyObject* CallTensorFlow(PyObject*, PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  if (count == 0) return PyErr_Format(PyExc_TypeError, "A function is needed");
  if (!OnMainThread()) return PyObject_Vectorcall(args[0], args + 1, count - 1, keywords);
  PyObject* handler = SigintHandler();
  const MainCall call(handler && handler != default_signal_handler && PyCallable_Check(handler));
  return PyObject_Vectorcall(args[0], args + 1, count - 1, keywords);
}

PyObject* SetInTurn(PyObject*, PyObject* in_turn) {
  if (OnMainThread()) SetInPythonTurn(in_turn == Py_True);
  Py_RETURN_NONE;
}

template <typename Function>
PyCFunction Method(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function));
}

PyMethodDef kMethods[] = {
    {"install", Install, METH_VARARGS,
     "install(callables, describe_exception, dtypes, main_thread)"},
    {"shutdown", Shutdown, METH_NOARGS, "Stops calling Python from other threads."},
    {"call_tensorflow", Method(CallTensorFlow), METH_FASTCALL | METH_KEYWORDS,
     "call_tensorflow(function, *args, **kwargs), as a MainCall of cc/runtime/caller.h."},
    {"set_in_turn", SetInTurn, METH_O, "See SetInPythonTurn in cc/runtime/caller.h."},
    {"call_and_flatten", Method(CallAndFlatten), METH_FASTCALL, "See cc/bridge/results.h."},
    {},
};

PyModuleDef kModule{PyModuleDef_HEAD_INIT, "_bridge", nullptr, -1, kMethods};

}  // namespace
}  // namespace txo

PyMODINIT_FUNC PyInit__bridge() {
  import_array();
  return PyModule_Create(&txo::kModule);
}
