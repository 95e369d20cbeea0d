// Hands large arrays to a callback and back without copying them.
//
// A callback may keep or change its arguments, so it cannot be lent a view of XLA's buffer. But
// where XLA no longer needs a value, the system can swap the buffer's pages for those of an array
// that the callback owns. A result that nobody else holds comes back in the same way.
#ifndef TXO_RUNTIME_PAGES_H_
#define TXO_RUNTIME_PAGES_H_

#include "cc/runtime/values.h"

namespace txo {

// Below this, a copy is faster than the system calls.
inline constexpr int64_t kLeastBytesToSwap = 2 << 20;

TXO_EXPORT int64_t PageBytes();

// Gives `to` the bytes of `from`, which is left with others. It copies unless both start at the
// same place within a page. Both must be ordinary heap memory that no other thread is using.
TXO_EXPORT void MoveBytes(void* to, void* from, int64_t bytes);

// A sink for a call that has large arguments or results. Without any, its lists are empty.
class TXO_EXPORT SwappingSink : public Sink {
 public:
  // Like Write. It may spoil the values that are `spent`.
  virtual void Take(const std::vector<Array>& values, const std::vector<bool>& spent) = 0;

  std::vector<bool> spent_arguments;  // The callee may spoil these.
  std::vector<Array> targets;         // Where the results will go. Only their addresses are of use.
};

}  // namespace txo

#endif  // TXO_RUNTIME_PAGES_H_
