#include "cc/launch/lock_watcher.h"

#include "cc/launch/held_variables.h"
#include "cc/runtime/threads.h"

namespace txo {
namespace {

using std::chrono::microseconds;

// An Abseil mutex is one word, which a thread changes when it joins the queue. The tests of
// callbacks that read variables would hang if that ever changed.
intptr_t StateOf(const tf::mutex& mutex) {
  static_assert(sizeof(mutex) == sizeof(intptr_t));
  return __atomic_load_n(reinterpret_cast<const intptr_t*>(&mutex), __ATOMIC_RELAXED);
}

intptr_t StateWithoutWaiters(bool locked) {
  tf::mutex mutex;
  const intptr_t unlocked = StateOf(mutex);
  const tf::mutex_lock lock(mutex);
  return locked ? StateOf(mutex) : unlocked;
}

struct Watched {
  static Watched& Get() {
    static auto* watched = [] {
      auto* created = new Watched;
      RunOnOwnThread([created] { created->Watch(); });
      return created;
    }();
    return *watched;
  }

  [[noreturn]] void Watch() {
    constexpr microseconds kShortest(50), kLongest(1000);
    // Waking this thread would cost a short call more than the call itself, so it lingers.
    constexpr int kIdleRoundsBeforeSleep = 200;
    std::unique_lock lock(mutex);
    for (microseconds pause = kLongest;; pause = std::min(2 * pause, kLongest)) {
      if (runs.empty() && ++idle_rounds > kIdleRoundsBeforeSleep) {
        asleep = true;
        wake.wait(lock, [&] { return !asleep; });
      }
      lock.unlock();
      std::this_thread::sleep_for(pause);
      lock.lock();
      for (HeldVariables* run : runs) {
        if (run->LendToWaiters() && !run->requested()) pause = kShortest / 2;
      }
    }
  }

  std::mutex mutex;
  std::condition_variable wake;
  std::vector<HeldVariables*> runs;
  int idle_rounds = 0;
  bool asleep = false;
};

}  // namespace

bool HasWaiters(const tf::mutex& mutex) {
  static const intptr_t alone = StateWithoutWaiters(true);
  return StateOf(mutex) != alone;
}

void LockAfterWaiters(tf::mutex& mutex) {
  static const intptr_t idle = StateWithoutWaiters(false);
  for (int tries = 0; tries < 20 && StateOf(mutex) != idle; ++tries)
    std::this_thread::sleep_for(microseconds(50));
  mutex.lock();
}

void LockWatcher::Add(HeldVariables* held) {
  Watched& watched = Watched::Get();
  std::lock_guard lock(watched.mutex);
  watched.runs.push_back(held);
  watched.idle_rounds = 0;
  if (std::exchange(watched.asleep, false)) watched.wake.notify_one();
}

void LockWatcher::Remove(HeldVariables* held) {
  Watched& watched = Watched::Get();
  std::lock_guard lock(watched.mutex);
  watched.runs.erase(absl::c_find(watched.runs, held));
}

}  // namespace txo
