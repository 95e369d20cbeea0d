#include "cc/runtime/python.h"

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "cc/runtime/pages.h"
#include "cc/runtime/slow_wait.h"
#include "cc/runtime/threads.h"

namespace txo {
namespace {

std::atomic<const PythonHooks*> python_hooks = nullptr;

// Only Python's main thread can be interrupted. So a callback that would run on one of our threads
// gets yet another, and its caller can walk away. It then finishes alone, and its results are
// dropped.
class DetachableCall : public SwappingSink {
 public:
  static void Make(int64_t key, const std::vector<Array>& args, Sink& results,
                   const Caller& caller) {
    const auto call = std::make_shared<DetachableCall>();
    call->results_ = &results;
    if (const auto* large = dynamic_cast<SwappingSink*>(&results)) {
      call->spent_arguments = large->spent_arguments;
      call->targets = large->targets;
    }
    RunOnOwnThread([call, key, &args] {
      std::optional<Error> error = Attempt([&] { Python()->call(key, args, *call); });
      std::lock_guard lock(call->mutex_);
      call->error_ = std::move(error);
      call->finished_ = true;
      call->wake_.notify_one();
    });
    call->Await(caller);
  }

 private:
  void Await(const Caller& caller) {
    const auto finished = [&] { return finished_.load(); };
    if (!SpinUntil(finished)) {
      Caller::ListenForInterrupts();
      std::unique_lock lock(mutex_);
      while (!wake_.wait_for(lock, Caller::kPollInterval, finished)) {
        // This may take the GIL, which the callback holds when it asks for the lock.
        lock.unlock();
        const auto gave_up = Attempt([&] { caller.CheckStillWanted(); });
        lock.lock();
        if (!gave_up || !arguments_copied_) continue;
        results_ = nullptr;
        throw *gave_up;
      }
    }
    if (error_) throw *error_;
  }

  void ArgumentsCopied() override { arguments_copied_ = true; }

  void Write(const std::vector<Array>& values) override {
    std::lock_guard lock(mutex_);
    if (results_) results_->Write(values);
  }

  void Take(const std::vector<Array>& values, const std::vector<bool>& spent) override {
    std::lock_guard lock(mutex_);
    if (results_) static_cast<SwappingSink*>(results_)->Take(values, spent);
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  Sink* results_;
  std::optional<Error> error_;
  std::atomic<bool> arguments_copied_ = false, finished_ = false;
};

}  // namespace

void SetPythonHooks(const PythonHooks* hooks) { python_hooks = hooks; }
const PythonHooks* Python() { return python_hooks; }

void CallPython(int64_t key, std::string_view what, const std::vector<Array>& args, Sink& results,
                const Caller& caller) {
  if (!Python()) {
    throw Error(Code::kFailedPrecondition, what, " calls Python, which needs `import tf_xla_ops`");
  }
  const SlowWait note([&what] { return Concat("a call waits for the Python callback of ", what); });
  const WaitInTurn wait(caller);
  if (IsOwnThread() && caller.interruptible())
    return DetachableCall::Make(key, args, results, caller);
  Python()->call(key, args, results);
}

}  // namespace txo
