#include <cmath>
#include <type_traits>

#include "cc/kernels/segment_strategies.h"

namespace txo {
namespace {

// Holds the sum of 2^31 values of any integer type.
__extension__ using Total = __int128;

template <typename T>
bool Mean(const SegmentProblem& problem) {
  const int64_t width = problem.width(), shares = problem.weights_per_row();
  const int64_t share_width = width / shares;
  if (problem.indices && FirstBadIndex(problem, 0, problem.count) < problem.count) return false;
  std::vector<Total> totals(problem.segments * width);
  std::vector<int32_t> counts(problem.segments);
  for (int64_t i = 0; i < problem.count; ++i) {
    const int64_t id = problem.ids.IndexAt(i);
    if (id >= problem.segments) return false;
    if (id < 0) continue;
    ++counts[id];
    const T* value =
        problem.data.as<T>() + (problem.indices ? problem.indices->IndexAt(i) : i) * width;
    Total* total = &totals[id * width];
    for (int64_t share = 0; share < shares; ++share) {
      const T weight = problem.weights ? problem.weights->as<T>()[i * shares + share] : 1;
      // A weighted row has the data's type, as it would if it had been materialised.
      for (int64_t k = 0; k < share_width; ++k) *total++ += T(*value++ * weight);
    }
  }
  for (int64_t i = 0; i < problem.segments * width; ++i) {
    const int32_t count = std::max(counts[i / width], 1);
    problem.out.as<T>()[i] = problem.ends.divisor == Divisor::kCount
                                 ? totals[i] / count
                                 : Total(double(totals[i]) / std::sqrt(count));
  }
  return true;
}

}  // namespace

bool ReduceToIntegerMean(const SegmentProblem& problem) {
  return VisitDType(problem.data.dtype, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) return Mean<T>(problem);
    return false;
  });
}

}  // namespace txo
