#ifndef TXO_RUNTIME_WORKSPACE_H_
#define TXO_RUNTIME_WORKSPACE_H_

#include <cstddef>
#include <cstdint>

#include "cc/kernels/dtype.h"

namespace txo {

// Memory for intermediate values, aligned as XLA needs it: all of one compiled run, or one tensor
// of an uncompiled run.
//
// malloc returns a large block to the system, and the next run then faults each of its pages in
// again. So a large block waits for the next run of any program.
class TXO_EXPORT Workspace {
 public:
  static constexpr size_t kAlignment = 64;

  // Below this, malloc keeps its memory.
  static constexpr size_t kLargeBlock = 128 << 10;

  // Takes no waiting block of more than `most_bytes`. If none fits, a smaller one makes way, so
  // that blocks do not pile up as sizes grow.
  explicit Workspace(size_t bytes, size_t most_bytes = SIZE_MAX);
  Workspace(const Workspace&) = delete;
  ~Workspace();

  char* data() const { return data_; }

  // Frees the waiting blocks whose sizes are in this range.
  static void Forget(size_t least_bytes, size_t most_bytes);

 private:
  char* data_ = nullptr;
  size_t bytes_;
};

}  // namespace txo

#endif  // TXO_RUNTIME_WORKSPACE_H_
