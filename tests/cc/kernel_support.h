// Threads and seeded inputs for the tests of kernels.
#ifndef TXO_TESTS_CC_KERNEL_SUPPORT_H_
#define TXO_TESTS_CC_KERNEL_SUPPORT_H_

#include <random>
#include <vector>

#include "cc/runtime/threads.h"
#include "cc/runtime/work_queue.h"

namespace txo {

struct FourThreads : WorkQueue {
  int64_t count() const override { return 4; }
  void Schedule(std::function<void()> helper) override { RunOnOwnThread(std::move(helper)); }
};
inline FourThreads workers;

inline std::mt19937 generator;

inline int64_t OneOf(std::initializer_list<int64_t> choices) {
  return choices.begin()[generator() % choices.size()];
}

// Small integers, so that sums are exact in any order.
template <typename T>
std::vector<T> Draw(int64_t size, int64_t low, int64_t limit) {
  std::vector<T> values(size);
  for (T& value : values) value = low + int64_t(generator() % (limit - low));
  return values;
}

}  // namespace txo

#endif  // TXO_TESTS_CC_KERNEL_SUPPORT_H_
