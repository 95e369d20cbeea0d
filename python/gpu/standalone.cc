// With cc/runtime and cc/bridge, a library that serves the staged effects without TensorFlow. It
// has one run and one queue. handlers.py calls these functions.
#include "cc/runtime/device_token.h"
#include "cc/runtime/ffi/ffi_call.h"
#include "cc/runtime/ffi/registry.h"
#include "cc/runtime/python.h"

namespace txo {
namespace {

struct OnlyRun : Run {
  OnlyRun() : Run(Caller(), 0) {}

  std::shared_ptr<Queue> QueueOfInput(int64_t) override { return queue; }
  void CallHost(int64_t site, const int64_t*, const std::vector<Array>& values,
                Sink& results) override {
    CallPython(site, "a test", values, results, caller);
  }

  std::shared_ptr<Queue> queue;
};

OnlyRun& run = *new OnlyRun;

// Does what TensorFlow's launch does on the thread that runs the program.
XLA_FFI_Error* Enter(XLA_FFI_CallFrame* frame) {
  static auto* handler = ffi::Ffi::Bind()
                             .RemainingArgs()
                             .RemainingRets()
                             .To([](auto...) {
                               static thread_local const Run::OnThread on_thread(run);
                               return ffi::Error::Success();
                             })
                             .release();
  return handler->Call(frame);
}

template <typename Work>
void ForRun(const Work& work) {
  const CallerScope scope(run.caller);
  if (auto error = Attempt(work)) run.error = error;
}

}  // namespace

extern "C" {

TXO_EXPORT XLA_FFI_Handler* txo_handler(const char* name, const char* platform) {
  for (const FfiTarget& target : StagedTargets()) {
    if (target.name == name && std::string_view(target.platform) == platform) return target.handler;
  }
  return std::string_view(name) == "txo_enter" ? Enter : nullptr;
}

// Starts afresh, and fills in a token.
TXO_EXPORT void txo_begin(DeviceToken* token, int64_t capacity) {
  run.error.reset();
  run.queue = std::make_shared<Queue>(QueueOptions{"the queue", std::nullopt, capacity, false, 10});
  token->run = run.token();
}

TXO_EXPORT const char* txo_error() { return run.error ? run.error->what() : nullptr; }

TXO_EXPORT void txo_push(float* data, int64_t size) {
  ForRun([&] {
    Message message = run.queue->CopyOf({{DType::kFloat32, {size}, data}});
    run.queue->Push(message, run.caller);
  });
}

TXO_EXPORT void txo_pop(float* data, int64_t size) {
  ForRun([&] {
    Message message;
    run.queue->Pop({{DType::kFloat32, {size}}}, Need::kValue, run.caller, message);
    CopyBytes(data, message.values[0].data, message.values[0].bytes());
  });
}

}  // extern "C"
}  // namespace txo
