// What the op library needs from Python. It loads without Python; the bridge fills these hooks in.
#ifndef TXO_RUNTIME_PYTHON_H_
#define TXO_RUNTIME_PYTHON_H_

#include <vector>

#include "cc/runtime/caller.h"
#include "cc/runtime/values.h"

namespace txo {

struct PythonHooks {
  // Calls the callable registered under `key`.
  void (*call)(int64_t key, const std::vector<Array>& args, Sink& results);
  // True on a Python thread other than the main one. Ctrl-C leaves those alone.
  bool (*on_background_thread)();
  bool (*on_main_thread)();
  // Whether SIGINT's handler is Python's default one, which always raises.
  bool (*has_default_handler)();
  // Runs the handlers of pending signals, and throws what they raise. For the main thread.
  void (*run_signal_handlers)();
};

TXO_EXPORT void SetPythonHooks(const PythonHooks* hooks);

// Null until the package has been imported.
const PythonHooks* Python();

// `what` names the call if it takes long.
void CallPython(int64_t key, std::string_view what, const std::vector<Array>& args, Sink& results,
                const Caller& caller);

}  // namespace txo

#endif  // TXO_RUNTIME_PYTHON_H_
