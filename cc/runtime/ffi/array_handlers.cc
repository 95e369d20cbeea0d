#include <atomic>

#include "cc/kernels/add_rows.h"
#include "cc/kernels/arg_extreme.h"
#include "cc/kernels/edge_program.h"
#include "cc/kernels/indices.h"
#include "cc/kernels/inplace.h"
#include "cc/kernels/row_dot.h"
#include "cc/kernels/segment_groups.h"
#include "cc/kernels/segment_softmax.h"
#include "cc/kernels/segment_splits.h"
#include "cc/kernels/unique.h"
#include "cc/kernels/where.h"
#include "cc/runtime/ffi/handler.h"

namespace txo {

void Serve(const target::SegmentReduce& attributes, Call& call) {
  SegmentProblem problem{attributes.reduction};
  problem.count = call.live_size(0);
  problem.data_rows = call.live_size(1);
  problem.segments = call.live_size(2);
  problem.data = std::move(call.args[1]);
  problem.ids = std::move(call.args[2]);
  if (attributes.has_indices) problem.indices = std::move(call.args[3]);
  if (attributes.has_weights) problem.weights = std::move(call.args.back());
  problem.clamp_indices = attributes.clamp_indices;
  problem.out = call.results[0];
  SegmentReduce(problem, *call.workers);
}

void Serve(const target::CheckSplits&, Call& call) {
  CheckSplits(call.args[1], call.live_size(0) - 1, call.live_size(1));
}

void Serve(const target::RowIds&, Call& call) {
  FillRowIds(call.args[1], call.live_size(0) - 1, call.results[0], *call.workers);
}

void Serve(const target::GroupIds&, Call& call) {
  const int64_t count = call.live_size(0), segments = call.args[1].IndexAt(0);
  const bool good =
      GroupIds(call.args[2], count, segments, call.results[0], call.results[1], *call.workers);
  call.results[2].SetIndex(0, good ? 0 : count);
  call.results[2].SetIndex(1, segments);
}

void Serve(const target::ReduceGroups& attributes, Call& call) {
  SegmentProblem problem{attributes.reduction, call.args[1], call.args[0], call.args[2], true};
  problem.id_rule = IdRule::kRowSplits;
  if (call.args.size() > 3) problem.weights = call.args[3];
  problem.out = call.results[0];
  problem.segments = problem.out.shape[0];
  problem.count = problem.ids.IndexAt(problem.segments);
  problem.data_rows = problem.data.shape[0];
  SegmentReduce(problem, *call.workers);
}

void Serve(const target::Edges& attributes, Call& call) {
  std::vector<void*> arrays;
  for (const Array& arg : call.args) arrays.push_back(arg.data);
  const EdgeProgram edges{{{},
                           reinterpret_cast<const RowStep*>(attributes.steps.data),
                           reinterpret_cast<const Place*>(attributes.places.data),
                           int64_t(attributes.places.size * sizeof(int64_t) / sizeof(Place))},
                          reinterpret_cast<const EdgeInput*>(attributes.inputs.data),
                          int64_t(attributes.inputs.size * sizeof(int64_t) / sizeof(EdgeInput)),
                          attributes.width,
                          arrays.data()};
  if (!attributes.grouped) return SumShares(edges, call.results[0], *call.workers);
  ReduceEdges(edges, attributes.reduction, call.args.back().as<int32_t>(), call.results[0],
              *call.workers);
}

void Serve(const target::SegmentSoftmax& attributes, Call& call) {
  const auto& out = call.results;
  SegmentSoftmax({call.args[1], call.args[2], call.live_size(0), call.live_size(2),
                  attributes.guarded, out[0], out[1], out[2], out[3]},
                 *call.workers);
}

void Serve(const target::RowDot& attributes, Call& call) {
  RowDot({call.args[1], call.args[2]}, {call.args[3], call.args[4]}, call.live_size(0),
         attributes.width, call.results[0], *call.workers);
}

void Serve(const target::ArgExtreme& attributes, Call& call) {
  ArgExtreme(call.args[0], attributes.axis, attributes.minimum, call.results[0], *call.workers);
}

void Serve(const target::Where&, Call& call) {
  const Hits hits(call.args[0], *call.workers);
  hits.Write(call.results[0].as<int64_t>(), *call.workers);
  call.results[1].SetIndex(0, hits.count());
}

void Serve(const target::WherePadded&, Call& call) {
  Hits(call.args[0], *call.workers)
      .WritePadded(call.results[0], call.args[1].IndexAt(0), *call.workers);
}

void Serve(const target::Unique&, Call& call) {
  const auto counts = call.results.size() > 3 ? std::optional(call.results[3]) : std::nullopt;
  call.results[0].SetIndex(
      0, Unique(call.args[1], call.live_size(0), call.results[1], call.results[2], counts));
}

void Serve(const target::RankIndices& attributes, Call& call) {
  call.results[0].SetIndex(0, RankIndices(call.args[1], call.live_size(0), attributes.limit,
                                          call.results[1], call.results[2].as<int32_t>()));
}

void Serve(const target::ChangeRows& attributes, Call& call) {
  ChangeRows(attributes.change, call.results[0], call.live_size(1), call.args[2], call.live_size(0),
             call.args[3], attributes.wraps, *call.workers);
}

void Serve(const target::AddRows&, Call& call) {
  AddRows(call.results[0], call.args[2], call.live_size(0), call.args[3], call.args[4],
          call.args[5], *call.workers);
}

void Serve(const target::CheckIndices& attributes, Call& call) {
  const Array& indices = call.args[1];
  const int64_t count = call.live_size(0), limit = call.live_size(1);
  const int64_t low = attributes.allows_negative ? INT64_MIN : 0;
  // Threads find out whether any index is bad, and only then does one look for the first.
  std::atomic<bool> bad = false;
  call.workers->ForRanges(count, SizeOf(indices.dtype), [&](int64_t begin, int64_t end) {
    const auto fits = [&](int64_t i, int64_t j) {
      return IndexBlock(indices, i, j).Within(low, limit);
    };
    if (!ForBlocks(begin, end, fits)) bad = true;
  });
  if (bad) CheckIndices(attributes.what, indices, count, low, limit);
}

void Serve(const target::FailIf& attributes, Call& call) {
  if (!*call.args[0].as<bool>()) return;
  throw InvalidArgument(WithNumbers(std::string(attributes.message), call.args[1].as<int64_t>()));
}

}  // namespace txo
