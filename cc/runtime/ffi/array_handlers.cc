#include "cc/kernels/add_rows.h"
#include "cc/kernels/arg_extreme.h"
#include "cc/kernels/indices.h"
#include "cc/kernels/inplace.h"
#include "cc/kernels/row_dot.h"
#include "cc/kernels/segment.h"
#include "cc/kernels/unique.h"
#include "cc/kernels/where.h"
#include "cc/runtime/ffi/handler.h"

namespace txo {

void ServeSegmentReduce(Call& call) {
  SegmentProblem problem;
  problem.combiner = call.option<Combiner>(0);
  problem.ends = {call.option<Divisor>(1), call.option<bool>(2)};
  problem.id_rule = call.option<IdRule>(3);
  problem.count = call.live_size(0);
  problem.data_rows = call.live_size(1);
  problem.segments = call.live_size(2);
  problem.data = std::move(call.args[1]);
  problem.ids = std::move(call.args[2]);
  if (call.option<bool>(4)) problem.indices = std::move(call.args[3]);
  if (call.option<bool>(5)) problem.weights = std::move(call.args.back());
  problem.clamp_indices = call.option<bool>(6);
  problem.out = call.results[0];
  SegmentReduce(problem, *call.workers);
}

void ServeRowDot(Call& call) {
  RowDot({call.args[1], call.args[2]}, {call.args[3], call.args[4]}, call.live_size(0),
         call.options[0], call.results[0], *call.workers);
}

void ServeArgExtreme(Call& call) {
  ArgExtreme(call.args[0], call.options[0], call.option<bool>(1), call.results[0], *call.workers);
}

void ServeWhere(Call& call) {
  const Hits hits(call.args[0], *call.workers);
  hits.Write(call.results[0].as<int64_t>(), *call.workers);
  call.results[1].SetIndex(0, hits.count());
}

void ServeWherePadded(Call& call) {
  Hits(call.args[0], *call.workers)
      .WritePadded(call.results[0], call.args[1].IndexAt(0), *call.workers);
}

void ServeUnique(Call& call) {
  const auto counts = call.results.size() > 3 ? std::optional(call.results[3]) : std::nullopt;
  call.results[0].SetIndex(
      0, Unique(call.args[1], call.live_size(0), call.results[1], call.results[2], counts));
}

void ServeRankIndices(Call& call) {
  call.results[0].SetIndex(0, RankIndices(call.args[1], call.live_size(0), call.options[0],
                                          call.results[1], call.results[2].as<int32_t>()));
}

void ServeChangeRows(Call& call) {
  ChangeRows(call.option<RowChange>(0), call.results[0], call.live_size(1), call.args[2],
             call.live_size(0), call.args[3]);
}

void ServeAddRows(Call& call) {
  AddRows(call.results[0], call.args[2], call.live_size(0), call.args[3], call.args[4],
          call.args[5], *call.workers);
}

void ServeCheckIndices(Call& call) {
  CheckIndices(call.key, call.args[1], call.live_size(0), 0, call.live_size(1));
}

void ServeFailIf(Call& call) {
  if (!*call.args[0].as<bool>()) return;
  throw InvalidArgument(WithNumbers(std::string(call.key), call.args[1].as<int64_t>()));
}

}  // namespace txo
