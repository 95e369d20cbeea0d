#include <algorithm>

#include "cc/kernels/segment_groups.h"
#include "cc/kernels/segment_strategies.h"

namespace txo {
namespace {

// Some whole segments, or one piece of a segment that is too long for a single task.
struct Task {
  int64_t first_segment, segments;
  int32_t piece_rows[2];
  int64_t piece;  // Its row among the partial results, or -1.
};

// Cuts the work into tasks of about `quantum` rows, counting an output row as one.
std::vector<Task> PlanTasks(const int32_t* offsets, int64_t segments, int64_t quantum,
                            int64_t& pieces) {
  std::vector<Task> tasks;
  for (int64_t segment = 0; segment < segments;) {
    const int64_t begin = offsets[segment], end = offsets[segment + 1];
    if (end - begin > 2 * quantum) {
      for (int64_t row = begin; row < end; row += quantum) {
        tasks.push_back(
            {segment, 1, {int32_t(row), int32_t(std::min(end, row + quantum))}, pieces++});
      }
      ++segment;
      continue;
    }
    const int32_t* first = offsets + segment;
    const int32_t* last = offsets + std::min(segments, segment + quantum) + 1;
    const int32_t* beyond = std::partition_point(first + 2, last, [&](const int32_t& offset) {
      return offset - begin + (&offset - first) <= quantum;
    });
    tasks.push_back({segment, beyond - first - 1, {}, -1});
    segment += tasks.back().segments;
  }
  return tasks;
}

}  // namespace

void ReduceInTasks(const SegmentProblem& problem, const int32_t* offsets, int64_t row_cost,
                   Workers& workers, const ReduceRuns& reduce) {
  const DType dtype = problem.out.dtype;
  const SegmentLoops loops = BestLoops().segment(dtype, problem.combiner);
  const int64_t width = problem.width(), row_bytes = problem.out.row_bytes();
  const int64_t accumulator_bytes = SizeOf(AccumulatorOf(dtype));
  const int64_t all_rows = offsets[problem.segments] + problem.segments;

  // The floor on rows keeps the partial results within a few words per id.
  const int64_t quantum = std::max({(256 << 10) / (row_bytes + 16), row_bytes / 8, int64_t{1}});
  int64_t pieces = 0;
  const std::vector<Task> tasks = PlanTasks(offsets, problem.segments, quantum, pieces);
  const Scratch partials(pieces * width * accumulator_bytes);
  const auto partial = [&](const Task& task) {
    return partials.as() + task.piece * width * accumulator_bytes;
  };
  const auto out = [&](const Task& task) {
    return problem.out.as<char>() + task.first_segment * row_bytes;
  };

  workers.ForEach(tasks.size(), CostOfRows(all_rows, row_cost), [&](int64_t i) {
    const Task& task = tasks[i];
    if (task.piece >= 0) return reduce({task.piece_rows, 1}, true, partial(task));
    reduce({offsets + task.first_segment, task.segments}, false, out(task));
  });

  for (auto task = tasks.begin(); task != tasks.end();) {
    const Task& head = *task++;
    if (head.piece < 0) continue;
    for (; task != tasks.end() && task->first_segment == head.first_segment; ++task) {
      loops.merge(partial(*task), width, partial(head));
    }
    const int32_t count = offsets[head.first_segment + 1] - offsets[head.first_segment];
    loops.finish(partial(head), &count, 1, width, problem.ends, out(head));
  }
}

bool ReduceByGroups(const SegmentProblem& problem, Workers& workers) {
  const std::optional<Groups> groups = problem.id_rule == IdRule::kRowSplits
                                           ? GroupBySplits(problem, workers)
                                           : GroupUnsorted(problem, workers);
  if (!groups) return false;
  const DType dtype = problem.data.dtype;
  const SegmentLoops loops = BestLoops().segment(dtype, problem.combiner);
  ReduceInTasks(problem, groups->offsets, problem.out.row_bytes(), workers,
                [&](const Runs& runs, bool partial, char* out) {
                  const int64_t element_bytes = SizeOf(partial ? AccumulatorOf(dtype) : dtype);
                  ForWeightShares(problem, groups->rows, [&](const Rows& rows, int64_t column) {
                    loops.reduce(rows, runs, problem.ends, partial, out + column * element_bytes);
                  });
                });
  return true;
}

}  // namespace txo
