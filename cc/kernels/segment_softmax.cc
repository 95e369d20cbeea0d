#include "cc/kernels/segment_softmax.h"

#include <cmath>

#include "cc/kernels/edge_program.h"
#include "cc/kernels/indices.h"

namespace txo {
namespace {

void Reduce(const SoftmaxProblem& softmax, Combiner combiner, const Array& data, const Array& out,
            Workers& workers) {
  SegmentProblem problem{{combiner}, data, softmax.ids};
  problem.out = out;
  problem.count = problem.data_rows = softmax.count, problem.segments = softmax.segments;
  SegmentReduce(problem, workers);
}

// out = `steps` applied to each row of `data` and to the row of `per_segment` for its id.
void Combine(const SoftmaxProblem& softmax, std::vector<RowStep> steps, const Array& data,
             const Array& per_segment, int32_t* ids, const Array& out, Workers& workers) {
  const int64_t width = Volume(per_segment.shape, 1), count = softmax.count;
  steps.insert(steps.begin(),
               {{RowOp::kForElements, 0, int64_t(steps.size()) + 3}, {RowOp::kLoad, 0}});
  steps.insert(steps.end(), {{RowOp::kStore, 2}, {RowOp::kEnd}});
  constexpr Place::Kind kElements = Place::Kind::kElements;
  const Place places[] = {{kElements, {0}}, {kElements, {1}}, {kElements, {2}}};
  const EdgeInput inputs[] = {{0, -1, count, width, {}, 1}, {1, 2, softmax.segments, width, {}, 1}};
  void* const arrays[] = {data.data, per_segment.data, ids};
  SumShares({{{}, steps.data(), places, 3}, inputs, 2, width, arrays},
            {DType::kFloat32, {count, width}, out.data}, workers);
}

}  // namespace

void SegmentSoftmax(const SoftmaxProblem& problem, Workers& workers) {
  const auto& [logits, ids, count, segments, guarded, maxima, powers, sums, shares] = problem;
  Reduce(problem, Combiner::kMax, logits, maxima, workers);
  for (float *maximum = maxima.as<float>(), *end = maximum + maxima.size();
       guarded && maximum < end; ++maximum)
    *maximum = std::isfinite(*maximum) ? *maximum : 0;

  const Scratch wide_ids(ids.dtype == DType::kInt64 ? count * sizeof(int32_t) : 0);
  int32_t* narrow = ids.dtype == DType::kInt64 ? wide_ids.as<int32_t>() : ids.as<int32_t>();
  for (int64_t i = 0; ids.dtype == DType::kInt64 && i < count; ++i)
    narrow[i] = std::max<int64_t>(ids.IndexAt(i), -1);

  const int64_t row_bytes = maxima.row_bytes();
  const bool has_work = count > 0 && segments > 0 && row_bytes > 0;
  if (has_work)
    Combine(problem, {{RowOp::kSubtract, 1}, {RowOp::kExp}}, logits, maxima, narrow, powers,
            workers);
  Reduce(problem, Combiner::kSum, powers, sums, workers);
  if (has_work) Combine(problem, {{RowOp::kDivide, 1}}, powers, sums, narrow, shares, workers);

  const bool drops_rows = BestLoops().highest(narrow, count) >= segments;
  for (const Array& result : {powers, shares}) {
    ZeroBytes(result.as<char>() + count * row_bytes, result.bytes() - count * row_bytes);
    for (int64_t i = 0; drops_rows && i < count; ++i) {
      if (narrow[i] < 0) ZeroBytes(result.as<char>() + i * row_bytes, row_bytes);
    }
  }
}

}  // namespace txo
