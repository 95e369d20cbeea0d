#ifndef TXO_LAUNCH_LOCK_WATCHER_H_
#define TXO_LAUNCH_LOCK_WATCHER_H_

#include "cc/ops/tensorflow.h"

namespace txo {

class HeldVariables;

// Whether another thread is blocked on a mutex that we hold alone. It may be true without one.
bool HasWaiters(const tf::mutex& mutex);

// A mutex is not fair: this gives the threads that its unlocking has woken their turn first.
void LockAfterWaiters(tf::mutex& mutex);

// A thread that looks for waiters on behalf of the runs that lend their variables. Nothing tells
// the holder of a mutex that it is wanted, and this way a callback that touches no variable pays
// for no copy.
class LockWatcher {
 public:
  static void Add(HeldVariables* held);
  static void Remove(HeldVariables* held);
};

}  // namespace txo

#endif  // TXO_LAUNCH_LOCK_WATCHER_H_
