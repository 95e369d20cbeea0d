#include "cc/kernels/edge_program.h"

#include "cc/kernels/jobs.h"
#include "cc/kernels/segment_groups.h"

namespace txo {
namespace {

constexpr int64_t kBlockFloats = 768, kMostBlockRows = 256;

// Computes blocks of edges, on one thread.
class EdgeBlocks {
 public:
  // `end` is where the thread's edges end.
  EdgeBlocks(const EdgeProgram& edges, int64_t end)
      : edges_(edges),
        end_(end),
        rows_(std::clamp<int64_t>(kBlockFloats / edges.width, 1, kMostBlockRows)),
        // Whole tiles of the interpreter, and room for the last row's vectors to overshoot.
        floats_(RoundUp(rows_ * edges.width, 16 * kBlockRows)),
        step_(floats_ + 16),
        program_{
            {1, floats_, 1}, edges.program.steps, edges.program.places, edges.program.place_count},
        memory_((step_ * (edges.input_count + 1) + RowRunner::ScratchFloats(program_)) * 4),
        buffers_(edges.input_count + 1),
        runner_(program_, buffers_.data(), 1) {
    ZeroBytes(memory_.as(), step_ * edges.input_count * sizeof(float));
    for (int64_t i = 0; i <= edges.input_count; ++i) buffers_[i] = Buffer(i);
    for (int64_t i = 0; i < edges.input_count; ++i) {
      const EdgeInput& input = edges.inputs[i];
      if (input.stride != 0) continue;
      for (int64_t column = 0; column < edges.width; ++column)
        Buffer(i)[column] = Floats(input.array)[input.columns.OffsetOf(column)];
      for (int64_t row = 1; row < rows_; ++row)
        std::copy_n(Buffer(i), edges.width, Buffer(i) + row * edges.width);
    }
  }

  // Calls use(first edge, rows) for each block from `begin` on.
  template <typename Use>
  void ForEach(int64_t begin, const Use& use) {
    const int64_t width = edges_.width;
    for (int64_t first = begin; first < end_; first += rows_) {
      const int64_t count = std::min(rows_, end_ - first);
      for (int64_t i = 0; i < edges_.input_count; ++i) {
        const EdgeInput& input = edges_.inputs[i];
        if (input.stride == 0) continue;
        const auto* indices =
            input.indices < 0 ? nullptr : static_cast<const int32_t*>(edges_.arrays[input.indices]);
        BestLoops().pick_floats({Floats(input.array) + input.columns.offset, indices, input.rows,
                                 input.stride, width, input.spread, end_},
                                first, count, Buffer(i));
      }
      runner_.Run({0, 1, 0, floats_, 0}, Buffer(edges_.input_count + 1));
      use(first, Rows{Buffer(edges_.input_count), width, width, count, nullptr, nullptr, 1, false});
    }
  }

 private:
  float* Buffer(int64_t i) const { return memory_.as<float>() + i * step_; }
  const float* Floats(int64_t array) const { return static_cast<float*>(edges_.arrays[array]); }

  const EdgeProgram& edges_;
  const int64_t end_, rows_, floats_, step_;
  const RowProgram program_;
  const Scratch memory_;
  std::vector<void*> buffers_;
  const RowRunner runner_;
};

int64_t CostOfEdge(const EdgeProgram& edges) { return edges.width * 4 * (edges.input_count + 1); }

}  // namespace

void ReduceEdges(const EdgeProgram& edges, Reduction reduction, const int32_t* offsets,
                 const Array& out, Workers& workers) {
  SegmentProblem problem{reduction};
  problem.out = out;
  problem.segments = out.shape[0];
  const SegmentLoops loops = BestLoops().segment(DType::kFloat32, reduction.combiner);
  const auto reduce = [&](const Runs& runs, bool partial, char* totals) {
    loops.start(reduction.ends, runs.count * edges.width, totals);
    int32_t run = 0;
    EdgeBlocks(edges, runs.offsets[runs.count])
        .ForEach(runs.offsets[0], [&](int64_t first, const Rows& rows) {
          int32_t ids[kMostBlockRows];
          for (int64_t i = 0; i < rows.count; ids[i++] = run) {
            while (runs.offsets[run + 1] <= first + i) ++run;
          }
          loops.scatter(rows, ids, false, totals);
        });
    if (partial || reduction.ends.divisor == Divisor::kNone) return;
    for (int64_t i = 0; i < runs.count; ++i, totals += out.row_bytes()) {
      const int32_t count = runs.offsets[i + 1] - runs.offsets[i];
      loops.finish(totals, &count, 1, edges.width, reduction.ends, totals);
    }
  };
  ReduceInTasks(problem, offsets, CostOfEdge(edges), workers, reduce);
}

void SumShares(const EdgeProgram& edges, const Array& out, Workers& workers) {
  const int64_t count = out.shape[0], shares = out.size() / count;
  const int64_t step = CeilDiv(64 * kBlockFloats, edges.width);
  workers.ForEach(CeilDiv(count, step), 4 * count * CostOfEdge(edges), [&](int64_t task) {
    EdgeBlocks(edges, std::min(count, (task + 1) * step))
        .ForEach(task * step, [&](int64_t first, const Rows& rows) {
          BestLoops().sum_runs(static_cast<const float*>(rows.data), rows.count * shares,
                               edges.width / shares, out.as<float>() + first * shares);
        });
  });
}

}  // namespace txo
