#include "cc/kernels/softmax.h"

#include "cc/kernels/softmax_loops.h"

namespace txo {

void Softmax(const Array& input, bool log, const Array& out, Workers& workers) {
  if (input.size() == 0) return;
  const int64_t width = input.shape.back(), rows = input.size() / width;
  const SoftmaxLoops& loops = BestSoftmaxLoops();
  // An element takes about as long as moving 16 bytes, and a row 128 more. Tasks are few and long,
  // because the loop prefetches each row during the one before.
  const int64_t cost = rows * (16 * width + 128);
  const int64_t threads = workers.CountFor(cost);
  const int64_t tasks = threads == 1 ? 1 : std::min(rows, 8 * threads);
  workers.ForEach(tasks, cost, [&](int64_t task) {
    const int64_t first = PartStart(rows, tasks, task);
    loops.rows(input.as<float>() + first * width, PartStart(rows, tasks, task + 1) - first, width,
               log, out.as<float>() + first * width);
  });
}

}  // namespace txo
