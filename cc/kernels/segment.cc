#include "cc/kernels/segment.h"

#include <algorithm>

#include "cc/kernels/segment_splits.h"
#include "cc/kernels/segment_strategies.h"

namespace txo {
namespace {

// The fast paths only learn that something is wrong. This finds it, in the CPU kernels' words.
Error Diagnose(const SegmentProblem& problem) {
  const Array& ids = problem.ids;
  for (int64_t i = 0; i < problem.count; ++i) {
    const int64_t id = ids.IndexAt(i);
    if (problem.id_rule == IdRule::kSorted && i > 0 && id < ids.IndexAt(i - 1)) {
      return InvalidArgument("segment ids are not increasing: segment_ids[", i, "] = ", id,
                             " follows ", ids.IndexAt(i - 1));
    }
  }
  for (int64_t i = 0; problem.id_rule != IdRule::kRowSplits && i < problem.count; ++i) {
    const int64_t id = ids.IndexAt(i);
    if (id >= problem.segments || (id < 0 && problem.id_rule != IdRule::kDropNegative)) {
      return OutOfRange("segment_ids", ids, i, problem.segments);
    }
  }
  return OutOfRange("indices", *problem.indices, FirstBadIndex(problem, 0, problem.count),
                    problem.data_rows);
}

bool LooksSorted(const SegmentProblem& problem) {
  constexpr int64_t kSamples = 16;
  const auto sample = [&](int64_t i) {
    return problem.ids.IndexAt(PartStart(problem.count - 1, kSamples, i));
  };
  for (int64_t i = 0; i < kSamples; ++i) {
    if (sample(i) > sample(i + 1)) return false;
  }
  return true;
}

// The number of private outputs to scatter into, or 0 if grouping the rows is faster.
int64_t ScatterParts(const SegmentProblem& problem, const Workers& workers) {
  const DType dtype = problem.data.dtype;
  const int64_t row_bytes = problem.out.row_bytes(),
                input_bytes = problem.count * (row_bytes + kBytesPerId);
  const int64_t total_bytes = problem.segments * problem.width() * SizeOf(AccumulatorOf(dtype));

  // Scratch memory stays within the output's size plus two words per id.
  const int64_t budget = problem.segments * row_bytes + 16 * problem.count;
  const int64_t affordable = budget / std::max<int64_t>(total_bytes, 1) + !IsHalf(dtype);
  const int64_t worthwhile = std::max<int64_t>(1, problem.count / (problem.segments + 1));
  const int64_t wanted = workers.CountFor(input_bytes + total_bytes);
  const int64_t parts = std::min({wanted, affordable, worthwhile});

  if (row_bytes <= 16 || wanted == 1) return parts;
  if (parts < wanted) return 0;

  // Grouping costs as much per id as adding a few cache lines, but writes each output row once.
  // It also reads in a random order, which gathered rows have anyway.
  constexpr int64_t kCacheBytes = 4 << 20;
  const bool fits_cache = total_bytes <= kCacheBytes;
  const bool grouping_is_cheap = problem.indices || parts * total_bytes > 8 * kCacheBytes;
  const int64_t widest_uncached_row = grouping_is_cheap ? 256 : 512;
  const bool rows_are_narrow = row_bytes < (fits_cache ? 1024 : widest_uncached_row);
  const bool outputs_are_reused = fits_cache || problem.count >= 2 * parts * problem.segments;
  return rows_are_narrow && outputs_are_reused ? parts : 0;
}

// Private copies of a large output would push each other out of the cache, and rows this narrow do
// not repay a sort.
bool SuitsOwners(const SegmentProblem& problem) {
  return problem.out.bytes() > 12 << 20 && problem.out.row_bytes() <= 128 && !problem.weights &&
         !IsHalf(problem.data.dtype) && problem.ends.divisor == Divisor::kNone &&
         !problem.ends.sorted_extremes;
}

bool ReduceByBestStrategy(const SegmentProblem& problem, Workers& workers) {
  if (problem.IsIntegerMean(problem.data.dtype)) return ReduceToIntegerMean(problem);
  if (problem.id_rule == IdRule::kRowSplits) return ReduceByGroups(problem, workers);
  if (problem.id_rule == IdRule::kSorted) return ReduceSorted(problem, workers);
  if ((problem.count == 0 || LooksSorted(problem)) && ReduceSorted(problem, workers)) return true;
  if (SuitsOwners(problem)) {
    const int64_t threads = workers.CountFor(problem.count * kBytesPerId + problem.out.bytes());
    return ReduceByOwners(problem, std::min<int64_t>(threads, 8), workers);
  }
  const int64_t parts = ScatterParts(problem, workers);
  return parts > 0 ? ReduceByScatter(problem, parts, workers) : ReduceByGroups(problem, workers);
}

// Without weights, a complex sum is a real sum of twice the width.
SegmentProblem WithRealElements(SegmentProblem problem) {
  const DType real = problem.data.dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  for (Array* array : {&problem.data, &problem.out}) {
    array->dtype = real;
    array->shape.push_back(2);
  }
  return problem;
}

SegmentProblem WithClampedIndices(SegmentProblem problem, const Scratch& clamped) {
  for (int64_t i = 0; i < problem.count; ++i) {
    clamped.as<int32_t>()[i] =
        std::clamp<int64_t>(problem.indices->IndexAt(i), 0, problem.data_rows - 1);
  }
  problem.indices = Array{DType::kInt32, {problem.count}, clamped.as()};
  problem.clamp_indices = false;
  return problem;
}

SegmentProblem WithWideWeights(SegmentProblem problem, const Scratch& wide) {
  BestLoops()
      .row(problem.data.dtype)
      .widen(problem.weights->data, problem.count * problem.weights_per_row(), wide.as());
  problem.weights->dtype = DType::kFloat32;
  problem.weights->data = wide.as();
  return problem;
}

}  // namespace

Reduction Reduction::Named(std::string_view name, bool sorted) {
  Reduction reduction;
  if (name == "prod") reduction.combiner = Combiner::kProd;
  if (name == "max") reduction.combiner = Combiner::kMax;
  if (name == "min") reduction.combiner = Combiner::kMin;
  if (name == "mean") reduction.ends.divisor = Divisor::kCount;
  if (name == "sqrtn") reduction.ends.divisor = Divisor::kSqrtCount;
  reduction.ends.sorted_extremes = sorted && (name == "max" || name == "min");
  reduction.id_rule = sorted ? IdRule::kSorted : IdRule::kDropNegative;
  return reduction;
}

void CheckSegmentCount(int64_t segments) {
  if (segments < 0) throw InvalidArgument("num_segments == ", segments, " must not be negative");
  CheckRowCount("The number of segments", segments);
}

Shape SegmentRowShape(const Shape& data, const Shape& ids, const std::optional<Shape>& indices,
                      const std::optional<Shape>& weights) {
  const auto starts_with = [](const Shape& shape, const Shape& prefix) {
    return shape.size() >= prefix.size() && std::equal(prefix.begin(), prefix.end(), shape.begin());
  };
  if (indices && data.empty()) throw InvalidArgument("data must have rows for indices to pick");
  if (indices && *indices != ids) {
    throw InvalidArgument("indices.shape = ", ShapeText(*indices),
                          " differs from segment_ids.shape = ", ShapeText(ids));
  }
  if (!indices && !starts_with(data, ids)) {
    throw InvalidArgument("data.shape = ", ShapeText(data),
                          " does not start with segment_ids.shape = ", ShapeText(ids));
  }
  const Shape row(data.begin() + (indices ? 1 : ids.size()), data.end());
  Shape rows = ids;
  rows.insert(rows.end(), row.begin(), row.end());
  if (weights && !(starts_with(*weights, ids) && starts_with(rows, *weights))) {
    throw InvalidArgument("weights.shape = ", ShapeText(*weights),
                          " must be segment_ids.shape = ", ShapeText(ids),
                          ", or a longer prefix of the rows' ", ShapeText(rows));
  }
  return row;
}

void SegmentReduce(const SegmentProblem& problem, Workers& workers) {
  CheckRowCount("The number of segment ids", problem.count);
  CheckRowCount("The number of data rows", problem.data_rows);
  if (IsComplex(problem.data.dtype) && problem.combiner >= Combiner::kMax) {
    throw InvalidArgument("Complex numbers have no maximum or minimum");
  }
  if (problem.id_rule == IdRule::kRowSplits)
    CheckSplits(problem.ids, problem.segments, problem.count);
  if (problem.width() == 0) return;
  if (IsComplex(problem.data.dtype) && problem.combiner == Combiner::kSum && !problem.weights) {
    return SegmentReduce(WithRealElements(problem), workers);
  }
  if (problem.weights && IsHalf(problem.weights->dtype)) {
    const Scratch wide(problem.count * problem.weights_per_row() * sizeof(float));
    return SegmentReduce(WithWideWeights(problem, wide), workers);
  }

  const bool valid = ReduceByBestStrategy(problem, workers);
  if (!valid && problem.clamp_indices) {
    const Scratch clamped(problem.count * sizeof(int32_t));
    return SegmentReduce(WithClampedIndices(problem, clamped), workers);
  }
  if (!valid) throw Diagnose(problem);

  // Later ops compute with the padding too, and would crawl through subnormal garbage.
  const int64_t live_bytes = problem.segments * problem.out.row_bytes();
  ZeroBytes(problem.out.as<char>() + live_bytes, problem.out.bytes() - live_bytes);
}

}  // namespace txo
