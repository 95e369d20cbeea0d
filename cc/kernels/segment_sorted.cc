// Sorted ids are checked and walked in the same pass as their rows, a block at a time.
#include <atomic>

#include "cc/kernels/segment_strategies.h"

namespace txo {
namespace {

// The end of each such run is mispredicted, which costs more than a store for each row.
bool AreShortAndUneven(const int32_t* starts, int64_t runs) {
  constexpr int64_t kSamples = 8, kLongRun = 7;
  if (runs < kSamples + 2 || starts[runs] > kLongRun * runs) return false;
  for (int64_t run = 2; run <= kSamples; ++run) {
    if (std::abs(starts[run + 1] - starts[run] - (starts[2] - starts[1])) > 1) return true;
  }
  return false;
}

class SortedWalk {
 public:
  explicit SortedWalk(const SegmentProblem& problem)
      : problem_(problem),
        dtype_(problem.data.dtype),
        loops_(BestLoops().segment(dtype_, problem.combiner)),
        width_(problem.width()),
        row_bytes_(problem.out.row_bytes()),
        accumulator_bytes_(SizeOf(AccumulatorOf(dtype_))),
        block_rows_(std::clamp<int64_t>(std::min((512 << 10) / row_bytes_, problem.count / 8), 64,
                                        IndexBlock::kSize)),
        blocks_(CeilDiv(problem.count, block_rows_)),
        pieces_(2 * blocks_),
        partials_(2 * blocks_ * width_ * accumulator_bytes_) {}

  bool Run(Workers& workers) {
    // If these ids rise, each block has rows of the output to itself.
    last_ids_.push_back(-1);
    for (int64_t block = 1; block <= blocks_; ++block) {
      const int64_t id = problem_.ids.IndexAt(std::min(block * block_rows_, problem_.count) - 1);
      if (id < last_ids_.back() || id >= problem_.segments) return false;
      last_ids_.push_back(id);
    }
    std::atomic<bool> valid = true;
    workers.ForEach(blocks_, CostOfRows(problem_.count + problem_.segments, row_bytes_),
                    [&](int64_t block) {
                      if (!Walk(block)) valid = false;
                    });
    if (!valid) return false;
    FillEmpty(last_ids_.back() + 1, problem_.segments);
    JoinPieces();
    return true;
  }

 private:
  // The rows that one block has of a segment which goes on in another.
  struct Piece {
    int32_t segment = 0, rows = 0;
  };

  char* Out(int64_t segment) const { return problem_.out.as<char>() + segment * row_bytes_; }
  char* Partial(int64_t piece) const {
    return partials_.as() + piece * width_ * accumulator_bytes_;
  }
  void FillEmpty(int64_t first, int64_t end) const {
    if (first < end) loops_.fill_empty(problem_.ends, (end - first) * width_, Out(first));
  }

  bool Walk(int64_t block) {
    const int64_t first = block * block_rows_;
    const int64_t count = std::min(block_rows_, problem_.count - first), last = first + count;
    const IndexBlock ids(problem_.ids, first, last);
    const int64_t before = last_ids_[block], highest = last_ids_[block + 1];
    if (!ids.is_exact() || ids[0] < std::max<int64_t>(before, 0)) return false;
    std::optional<IndexBlock> indices;
    const std::optional<Rows> rows = RowsOfBlock(problem_, first, last, indices);
    if (!rows) return false;

    int32_t all_starts[IndexBlock::kSize + 16];
    const int32_t* starts = all_starts;
    int64_t runs = BestLoops().find_runs(ids.data(), count, all_starts);
    if (runs == 0) return false;
    const bool continues = ids[0] == before, has_gaps = highest - before > runs - continues;
    const bool goes_on = last < problem_.count && problem_.ids.IndexAt(last) == highest;
    const bool stores_each_row = loops_.walk && problem_.ends.divisor == Divisor::kNone &&
                                 row_bytes_ <= 32 && AreShortAndUneven(starts, runs);
    if (has_gaps && row_bytes_ <= 64) {
      FillEmpty(before + 1, highest + 1);
    } else if (has_gaps) {
      for (int64_t run = 0, next = before + 1; run < runs; next = ids[starts[run++]] + 1)
        FillEmpty(next, ids[starts[run]]);
    }

    const auto add_piece = [&](int64_t piece, const int32_t* run) {
      pieces_[piece] = {ids[run[0]], run[1] - run[0]};
      ForWeightShares(problem_, *rows, [&](const Rows& share, int64_t column) {
        loops_.reduce(share, {run, 1}, problem_.ends, true,
                      Partial(piece) + column * accumulator_bytes_);
      });
    };
    if (continues) add_piece(2 * block, starts++), --runs;
    ForWeightShares(problem_, *rows, [&](const Rows& share, int64_t column) {
      const Runs whole{starts, runs - (goes_on && runs > 0), ids.data()};
      char* out = Out(0) + column * SizeOf(dtype_);
      if (stores_each_row) return loops_.walk(share, whole, out);
      loops_.reduce(share, whole, problem_.ends, false, out);
    });
    if (goes_on && runs > 0) add_piece(2 * block + 1, starts + runs - 1);
    return true;
  }

  void JoinPieces() const {
    for (size_t next = 0; next < pieces_.size();) {
      const int64_t head = next++;
      auto [segment, rows] = pieces_[head];
      if (rows == 0) continue;
      for (; next < pieces_.size(); ++next) {
        if (pieces_[next].rows == 0) continue;
        if (pieces_[next].segment != segment) break;
        loops_.merge(Partial(next), width_, Partial(head));
        rows += pieces_[next].rows;
      }
      loops_.finish(Partial(head), &rows, 1, width_, problem_.ends, Out(segment));
    }
  }

  const SegmentProblem& problem_;
  const DType dtype_;
  const SegmentLoops loops_;
  const int64_t width_, row_bytes_, accumulator_bytes_, block_rows_, blocks_;
  std::vector<int64_t> last_ids_;  // The id before each block, and the very last.
  std::vector<Piece> pieces_;      // For the start and for the end of each block.
  const Scratch partials_;
};

}  // namespace

bool ReduceSorted(const SegmentProblem& problem, Workers& workers) {
  return SortedWalk(problem).Run(workers);
}

}  // namespace txo
