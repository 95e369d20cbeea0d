#include "cc/runtime/slow_wait.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "cc/runtime/threads.h"

namespace txo {

// tf_xla_ops/settings.py tells the user about a value that is ignored here.
static double WarningSeconds() {
  const char* setting = std::getenv("TF_XLA_OPS_WAIT_WARNING_SECONDS");
  char* end = nullptr;
  const double seconds = setting ? std::strtod(setting, &end) : 0;
  return seconds > 0 && end[std::strspn(end, " \t\r\n")] == '\0' ? seconds : 30;
}

// Counts ticks, so that a short wait never reads the clock.
class Watchdog {
 public:
  static Watchdog& Get() {
    static auto* watchdog = new Watchdog;
    return *watchdog;
  }

  void Add(SlowWait* wait) {
    std::lock_guard lock(mutex_);
    wait->next_ = first_;
    first_ = wait;
  }

  void Remove(SlowWait* wait) {
    std::lock_guard lock(mutex_);
    SlowWait** link = &first_;
    while (*link != wait) link = &(*link)->next_;
    *link = wait->next_;
  }

 private:
  static constexpr int kTicks = 60;

  Watchdog() {
    const double seconds = WarningSeconds();
    // Decades mean never. A sleep that overflows the clock would end at once.
    if (seconds > 1e9) return;
    RunOnOwnThread([this, seconds] {
      for (;;) {
        std::this_thread::sleep_for(std::chrono::duration<double>(seconds / kTicks));
        std::lock_guard lock(mutex_);
        for (SlowWait* wait = first_; wait; wait = wait->next_) {
          if (wait->ticks_++ != kTicks) continue;
          std::fprintf(stderr, "tf_xla_ops: still waiting after %g s: %s.\n", seconds,
                       wait->describe_().c_str());
        }
      }
    });
  }

  std::mutex mutex_;
  SlowWait* first_ = nullptr;
};

SlowWait::SlowWait(std::function<std::string()> describe)
    : describe_(std::move(describe)), activity_(profiler.begin ? profiler.begin(describe_) : 0) {
  Watchdog::Get().Add(this);
}

SlowWait::~SlowWait() {
  Watchdog::Get().Remove(this);
  if (activity_) profiler.end(activity_);
}

}  // namespace txo
