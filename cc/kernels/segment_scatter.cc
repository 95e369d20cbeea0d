#include <atomic>

#include "cc/kernels/segment_strategies.h"

namespace txo {
namespace {

class Scatter {
 public:
  Scatter(const SegmentProblem& problem, int64_t parts)
      : problem_(problem),
        loops_(BestLoops().segment(problem.data.dtype, problem.combiner)),
        parts_(parts),
        width_(problem.width()),
        accumulator_bytes_(SizeOf(AccumulatorOf(problem.data.dtype))),
        part_bytes_(CeilDiv(problem.segments * width_ * accumulator_bytes_, 64) * 64),
        first_in_scratch_(IsHalf(problem.data.dtype) ? 0 : 1),
        needs_counts_(problem.ends.divisor != Divisor::kNone || problem.ends.sorted_extremes),
        totals_((parts - first_in_scratch_) * part_bytes_),
        counts_(needs_counts_ ? parts * problem.segments : 0) {}

  bool Run(Workers& workers) {
    std::atomic<bool> valid = true;
    workers.ForEach(parts_, parts_ * Workers::kInlineBytes, [&](int64_t part) {
      loops_.start(problem_.ends, problem_.segments * width_, Totals(part, 0));
      const auto add = [&](int64_t first, int64_t last) { return AddBlock(part, first, last); };
      if (!ForBlocks(PartStart(problem_.count, parts_, part),
                     PartStart(problem_.count, parts_, part + 1), add)) {
        valid = false;
      }
    });
    if (!valid) return false;
    if (parts_ > first_in_scratch_ || needs_counts_) {
      workers.ForRanges(problem_.segments, parts_ * width_ * accumulator_bytes_,
                        [&](int64_t begin, int64_t end) { Merge(begin, end); });
    }
    return true;
  }

 private:
  // Part 0 accumulates in the output itself, unless that has a narrower type.
  char* Totals(int64_t part, int64_t segment) const {
    char* first = part < first_in_scratch_
                      ? problem_.out.as<char>()
                      : totals_.as() + (part - first_in_scratch_) * part_bytes_;
    return first + segment * width_ * accumulator_bytes_;
  }

  int32_t* Counts(int64_t part) { return counts_.data() + part * problem_.segments; }

  bool AddBlock(int64_t part, int64_t first, int64_t last) {
    const IndexBlock ids(problem_.ids, first, last);
    if (!IdsAreValid(problem_, ids)) return false;

    std::optional<IndexBlock> indices;
    const std::optional<Rows> rows = RowsOfBlock(problem_, first, last, indices);
    if (!rows) return false;
    ForWeightShares(problem_, *rows, [&](const Rows& share, int64_t column) {
      loops_.scatter(share, ids.data(), IsFar(part_bytes_),
                     Totals(part, 0) + column * accumulator_bytes_);
    });
    if (needs_counts_) {
      int32_t* counts = Counts(part);
      for (int64_t i = 0; i < rows->count; ++i) {
        if (ids[i] >= 0) ++counts[ids[i]];
      }
    }
    return true;
  }

  void Merge(int64_t begin, int64_t end) {
    for (int64_t part = 1; part < parts_; ++part) {
      loops_.merge(Totals(part, begin), (end - begin) * width_, Totals(0, begin));
      if (!needs_counts_) continue;
      for (int64_t segment = begin; segment < end; ++segment) {
        Counts(0)[segment] += Counts(part)[segment];
      }
    }
    if (first_in_scratch_ == 1 && !needs_counts_) return;
    loops_.finish(Totals(0, begin), needs_counts_ ? Counts(0) + begin : nullptr, end - begin,
                  width_, problem_.ends,
                  problem_.out.as<char>() + begin * problem_.out.row_bytes());
  }

  const SegmentProblem& problem_;
  const SegmentLoops loops_;
  const int64_t parts_, width_, accumulator_bytes_, part_bytes_, first_in_scratch_;
  const bool needs_counts_;
  Scratch totals_;
  std::vector<int32_t> counts_;
};

}  // namespace

bool ReduceByScatter(const SegmentProblem& problem, int64_t parts, Workers& workers) {
  return Scatter(problem, parts).Run(workers);
}

bool ReduceByOwners(const SegmentProblem& problem, int64_t parts, Workers& workers) {
  const SegmentLoops loops = BestLoops().segment(problem.data.dtype, problem.combiner);
  const int64_t row_bytes = problem.out.row_bytes();
  std::atomic<bool> valid = true;
  workers.ForEach(parts, parts * Workers::kInlineBytes, [&](int64_t part) {
    const int64_t low = PartStart(problem.segments, parts, part);
    const int64_t high = PartStart(problem.segments, parts, part + 1);
    loops.start(problem.ends, (high - low) * problem.width(),
                problem.out.as<char>() + low * row_bytes);
    const auto add = [&](int64_t first, int64_t last) {
      const IndexBlock ids(problem.ids, first, last);
      std::optional<IndexBlock> indices;
      std::optional<Rows> rows = RowsOfBlock(problem, first, last, indices);
      if (!rows || !IdsAreValid(problem, ids)) return false;
      int32_t own[IndexBlock::kSize + 16], own_ids[IndexBlock::kSize];
      rows->count = BestLoops().select_range(ids.data(), last - first, low, high, own);
      for (int64_t i = 0; i < rows->count; ++i) own_ids[i] = ids[own[i]];
      for (int64_t i = 0; indices && i < rows->count; ++i) own[i] = (*indices)[own[i]];
      rows->indices = own;
      rows->far &= indices || row_bytes > 16;
      loops.scatter(*rows, own_ids, true, problem.out.data);
      return true;
    };
    if (!ForBlocks(0, problem.count, add)) valid = false;
  });
  return valid;
}

}  // namespace txo
