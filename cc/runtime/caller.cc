#include "cc/runtime/caller.h"

#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

#include "cc/kernels/error.h"
#include "cc/runtime/python.h"
#include "cc/runtime/threads.h"

namespace txo {
namespace {

thread_local const Caller* thread_owner = nullptr;
thread_local bool owner_may_block = false;
thread_local bool calling_with_handler = false;

// Interrupts are numbered from 1. These are the last that came, that Python's handler was run for,
// and that ends calls.
std::atomic<int64_t> interrupts = 0, handled = 0, fatal = 0;
std::atomic<bool> main_thread_listens = false;
std::atomic<void (*)(int)> python_handler = nullptr;

std::atomic<int64_t> main_call_start = -1;  // The last interrupt before it; negative without one.

using Clock = std::chrono::steady_clock;
// A launcher may relay the terminal's signal, so two that come closer than this are one key press.
constexpr std::chrono::milliseconds kSamePress{100};

std::atomic<bool> in_turn = false, in_python_turn = false, held = false;
std::atomic<Clock::time_point> held_at;
std::atomic<int64_t> waits_begun = 0, waits_open = 0;
sem_t interrupt_held;

// Python handles signals only between bytecodes of its main thread, which may be waiting for us.
void DeliverInterrupt() {
  python_handler.load()(SIGINT);
  ++interrupts;
}

void DeliverIfHeld() {
  if (held && held.exchange(false)) DeliverInterrupt();
}

void OnInterrupt(int) {
  if (held) {
    if (Clock::now() - held_at.load() > kSamePress) DeliverIfHeld();
    return;
  }
  if (!in_turn && !in_python_turn) return DeliverInterrupt();
  held_at = Clock::now();
  held = true;
  sem_post(&interrupt_held);
  // The turn may have ended just now, on another thread.
  if (!in_turn && !in_python_turn) DeliverIfHeld();
}

// Ends the turn if Ctrl-C has been held back for half a second of one wait.
[[noreturn]] void WatchHeldInterrupts() {
  constexpr int kMostPolls = std::chrono::milliseconds(500) / Caller::kPollInterval;
  for (;;) {
    sem_wait(&interrupt_held);
    for (int64_t polls = 0, wait = waits_begun; held;) {
      std::this_thread::sleep_for(Caller::kPollInterval);
      const bool same_wait = std::exchange(wait, waits_begun) == waits_begun && waits_open > 0;
      polls = same_wait || in_python_turn ? polls + 1 : 0;
      if (polls < kMostPolls || !held.exchange(false)) continue;
      in_turn = in_python_turn = false;
      // Only a real signal wakes a callback that sleeps on the main thread.
      kill(getpid(), SIGINT);
    }
  }
}

void StartWatchingOnce() {
  [[maybe_unused]] static const bool started =
      (sem_init(&interrupt_held, 0, 0), RunOnOwnThread(WatchHeldInterrupts), true);
}

void RunHandler() {
  const int64_t number = interrupts;
  if (handled.exchange(number) == number) return;
  const auto raised = Attempt(Python()->run_signal_handlers);
  // The handler may have installed another.
  Caller::ListenForInterrupts();
  if (!raised) return;
  fatal = number;
  throw *raised;
}

// Decides whether the last interrupt ends a call that began after interrupt number `start`.
void Judge(int64_t start) {
  static std::atomic<int64_t> postponed = 0;
  static std::atomic<Clock::time_point> postponed_at;
  const int64_t number = interrupts;
  if (main_thread_listens || number <= std::max<int64_t>(handled, fatal)) return;
  const bool may_run_handler = Python()->on_main_thread() && !calling_with_handler;
  if (number == postponed && !may_run_handler) return;
  if (Python()->has_default_handler()) {
    fatal = number;
  } else if (may_run_handler) {
    RunHandler();
  } else if (const int64_t earlier = postponed.exchange(number); earlier != number) {
    // The main thread is inside TensorFlow, and runs the handler only after the call. So that a
    // wait can be ended at all, a second key press counts.
    const auto now = Clock::now();
    const auto pause = now - postponed_at.exchange(now);
    if (earlier > start && pause > kSamePress) fatal = number;
  }
}

}  // namespace

Caller::Caller(std::function<bool()> cancelled) : cancelled_(std::move(cancelled)) {
  if (thread_owner) {
    interrupts_at_start_ = thread_owner->interrupts_at_start_;
  } else if (Python() && (IsOwnThread() || !Python()->on_background_thread())) {
    const int64_t start = main_call_start;
    interrupts_at_start_ = start >= 0 ? start : interrupts.load();
  }
}

void Caller::CheckStillWanted() const {
  if (interruptible() && interrupts != interrupts_at_start_) {
    Judge(interrupts_at_start_);
    if (fatal > interrupts_at_start_) throw Error(Code::kCancelled, "Interrupted by Ctrl-C");
  }
  if (cancelled_ && cancelled_()) throw Error(Code::kCancelled, "The call was cancelled");
}

// The end of the main thread's call ends a turn that has failed, so there is no turn without one.
void Caller::BeginTurn() const {
  if (interruptible() && MainCall::InProgress()) {
    StartWatchingOnce();
    if (!in_turn) in_turn = true;
    DeliverIfHeld();
  } else if (interruptible() && in_python_turn) {
    DeliverIfHeld();
  }
  CheckStillWanted();
}

void Caller::EndTurn() const {
  if (!interruptible() || !in_turn) return;
  in_turn = false;
  if (!in_python_turn) DeliverIfHeld();
}

bool Caller::FinishesTurn() const { return interruptible() && held; }

WaitInTurn::WaitInTurn(const Caller& caller) : counts_(in_turn && caller.interruptible()) {
  if (counts_) ++waits_begun, ++waits_open;
}

WaitInTurn::~WaitInTurn() {
  if (counts_) --waits_open;
}

void SetInPythonTurn(bool value) {
  StartWatchingOnce();
  Caller::ListenForInterrupts();
  in_python_turn = value;
  if (!value && !in_turn) DeliverIfHeld();
}

// `signal.signal` replaces our handler, as notebooks do before each cell, so check every time.
void Caller::ListenForInterrupts() {
  if (!Python()) return;
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  struct sigaction action;
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_flags & SA_SIGINFO || action.sa_handler == SIG_DFL ||
      action.sa_handler == SIG_IGN || action.sa_handler == OnInterrupt) {
    return;
  }
  python_handler = action.sa_handler;
  action.sa_handler = OnInterrupt;
  sigaction(SIGINT, &action, nullptr);
}

CallerScope::CallerScope(const Caller& caller, bool may_block)
    : outer_(std::exchange(thread_owner, &caller)),
      outer_may_block_(std::exchange(owner_may_block, may_block)) {}

CallerScope::~CallerScope() {
  thread_owner = outer_;
  owner_may_block = outer_may_block_;
}

bool ThreadMayBlock() { return thread_owner ? owner_may_block : IsOwnThread(); }

MainCall::MainCall(bool with_handler)
    : outer_start_(main_call_start.exchange(interrupts)),
      outer_with_handler_(std::exchange(calling_with_handler, with_handler)),
      outer_in_turn_(in_turn) {
  Caller::ListenForInterrupts();
}

MainCall::~MainCall() {
  main_call_start = outer_start_;
  calling_with_handler = outer_with_handler_;
  in_turn = outer_in_turn_;
  if (!in_turn && !in_python_turn) DeliverIfHeld();
}

bool MainCall::InProgress() { return main_call_start >= 0; }

bool CallingWithHandler() { return calling_with_handler; }

void RunBesideHandler(const std::function<void()>& job) {
  struct Progress {
    std::mutex mutex;
    std::condition_variable wake;
    std::atomic<bool> finished = false;
  };
  const auto progress = std::make_shared<Progress>();
  const bool outer = main_thread_listens.exchange(true);
  RunOnOwnThread([progress, &job] {
    job();
    std::lock_guard lock(progress->mutex);
    progress->finished = true;
    progress->wake.notify_one();
  });
  const auto finished = [&] { return progress->finished.load(); };
  const auto wait = [&] {
    std::unique_lock lock(progress->mutex);
    return progress->wake.wait_for(lock, Caller::kPollInterval, finished);
  };
  std::optional<Error> raised;
  while (!SpinUntil(finished) && !wait()) {
    if (!raised) raised = Attempt(RunHandler);
  }
  main_thread_listens = outer;
  if (raised) throw *raised;
}

}  // namespace txo
