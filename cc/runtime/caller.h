#ifndef TXO_RUNTIME_CALLER_H_
#define TXO_RUNTIME_CALLER_H_

#include <chrono>
#include <cstdint>
#include <functional>

#include "cc/kernels/dtype.h"

namespace txo {

// Whoever a wait is for: one op, or one call of a compiled function.
class Caller {
 public:
  // A caller that never gives up.
  Caller() = default;

  // Made on the thread that starts the call. Gives up once `cancelled()`, or on a Ctrl-C whose
  // Python handler raises.
  explicit Caller(std::function<bool()> cancelled);

  // Neither Ctrl-C nor cancellation can wake a thread, so waits look this often.
  static constexpr std::chrono::milliseconds kPollInterval{50};

  bool interruptible() const { return interrupts_at_start_ >= 0; }

  // Throws if the caller has given up. May run Python, so hold no lock.
  void CheckStillWanted() const;

  // A loop over a queue takes a value for each turn, which would be lost if Ctrl-C ended the turn.
  // So from BeginTurn to the next, or to EndTurn, a first Ctrl-C is held back, also from Python.
  // BeginTurn then throws as CheckStillWanted does.
  void BeginTurn() const;
  void EndTurn() const;
  // Whether a Ctrl-C is being held back for this caller.
  bool FinishesTurn() const;

  // Makes Ctrl-C visible to callers. It costs a system call.
  static void ListenForInterrupts();

 private:
  std::function<bool()> cancelled_;
  int64_t interrupts_at_start_ = -1;  // Negative if Ctrl-C does not apply.
};

// While this lives, the current thread works for `caller`. Callers made on it
// meanwhile also give up for a Ctrl-C that came since `caller` began.
class CallerScope {
 public:
  explicit CallerScope(const Caller& caller, bool may_block = true);
  ~CallerScope();
  CallerScope(const CallerScope&) = delete;

 private:
  const Caller* outer_;
  bool outer_may_block_;
};

bool ThreadMayBlock();

// A wait that may never end. If it lasts half a second, a Ctrl-C is no longer held back.
class WaitInTurn {
 public:
  explicit WaitInTurn(const Caller& caller);
  ~WaitInTurn();
  WaitInTurn(const WaitInTurn&) = delete;

 private:
  const bool counts_;
};

// The same as a turn, for a loop in Python on its main thread. All of it counts as one wait.
TXO_EXPORT void SetInPythonTurn(bool in_turn);

// Lives while Python's main thread is in a call of TensorFlow, where it cannot notice Ctrl-C. The
// callers that are made meanwhile, on any thread, give up for one that came since its start.
class TXO_EXPORT MainCall {
 public:
  // `with_handler` says that the program has a SIGINT handler of its own.
  explicit MainCall(bool with_handler);
  ~MainCall();
  MainCall(const MainCall&) = delete;

  static bool InProgress();

 private:
  const int64_t outer_start_;
  const bool outer_with_handler_, outer_in_turn_;
};

// Whether the current thread is in a MainCall `with_handler`.
bool CallingWithHandler();

// Runs `job` on another thread, and meanwhile the SIGINT handler on this one: only the main thread
// may run it, and inside the job it could wait for ever for the job's variables. If the handler
// raises, callers give up, and this throws its exception once the job has ended.
void RunBesideHandler(const std::function<void()>& job);

}  // namespace txo

#endif  // TXO_RUNTIME_CALLER_H_
