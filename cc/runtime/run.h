#ifndef TXO_RUNTIME_RUN_H_
#define TXO_RUNTIME_RUN_H_

#include <optional>
#include <utility>

#include "cc/runtime/lender.h"
#include "cc/runtime/queue/queue.h"

namespace txo {

// Which threads a kernel of TensorFlow's gets. With kOne, any thread may call it.
enum class KernelThreads { kOne, kIfLarge, kAll };

// One call of a compiled function.
//
// Each custom call that has an effect or can fail takes an int64 token and returns the next, which
// orders them. The token is the run's address, passed in as an argument, and 0 once the run has
// failed. XLA is never told of a failure, because stopping would leave scratch values in variables'
// buffers. Instead later calls do nothing, loops end, writes keep the old value, and whoever owns
// the run raises `error` afterwards. An accelerator has a wider token, and so has a program
// with checks in a loop; see device_token.h.
class Run {
 public:
  Run(Caller caller, int64_t device_ordinal)
      : caller(std::move(caller)), device_ordinal(device_ordinal) {}
  virtual ~Run() = default;

  int64_t token() { return reinterpret_cast<int64_t>(this); }
  static Run* FromToken(int64_t token) { return reinterpret_cast<Run*>(token); }

  // While this lives, handlers on the current thread know their run without reading the token.
  class OnThread {
   public:
    explicit OnThread(Run& run) : outer_(std::exchange(current_, &run)) {}
    ~OnThread() { current_ = outer_; }
    OnThread(const OnThread&) = delete;

    static Run* current() { return current_; }

   private:
    static inline thread_local Run* current_ = nullptr;
    Run* const outer_;
  };

  // XLA cannot hold a channel or a table, so it knows them by their place among the function's
  // inputs.
  virtual std::shared_ptr<Queue> QueueOfInput(int64_t input) = 0;

  // Makes the function's host call number `site`. `inputs` has an entry per argument of the call:
  // the function input that it is, or -1 for the next of `values`.
  virtual void CallHost(int64_t site, const int64_t* inputs, const std::vector<Array>& values,
                        Sink& results) = 0;

  // Serves target::KernelCall. Returns false, having done nothing, if this thread must not.
  virtual bool CallKernel(int64_t /*key*/, std::string_view /*node*/,
                          const std::vector<Array>& /*args*/, const std::vector<Array>& /*results*/,
                          KernelThreads) {
    throw Error(Code::kUnimplemented, "Only a launch has TensorFlow's kernels");
  }

  // Calls `wait` without the lock that XLA holds on an accelerator. What the program waits for may
  // come from a function that has yet to be compiled, and compiling needs that lock.
  virtual void WithDeviceUnlocked(const std::function<void()>& wait) { wait(); }

  const Caller caller;
  const int64_t device_ordinal;
  Lender* lender = nullptr;  // Null if no effect offers variables.
  // The tokens order all access to this.
  std::optional<Error> error;
};

}  // namespace txo

#endif  // TXO_RUNTIME_RUN_H_
