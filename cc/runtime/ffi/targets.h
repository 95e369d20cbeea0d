// The custom calls that lowerings emit and handlers serve. A struct's fields are the call's
// attributes, and each call also has `origin`, the text that follows an error's message.
//
// A call with a token takes it before its other operands, and gives the next before its results;
// see run.h. `sizes` is an int64 vector of live sizes, which are below the operands' bounds where a
// dimension is dynamic.
#ifndef TXO_RUNTIME_FFI_TARGETS_H_
#define TXO_RUNTIME_FFI_TARGETS_H_

#include <string_view>

#include "cc/kernels/inplace.h"
#include "cc/kernels/linear_algebra.h"
#include "cc/kernels/philox.h"
#include "cc/kernels/segment.h"
#include "cc/runtime/queue/channel.h"
#include "cc/runtime/run.h"

namespace txo::target {

// Declares a call's name, and lists its attributes for both the lowering and the handler.
#define TXO_TARGET(name, has_token, ...)       \
  static constexpr char kName[] = name;        \
  static constexpr bool kHasToken = has_token; \
  template <typename Visitor>                  \
  void VisitAttributes(Visitor&& attribute) {  \
    __VA_ARGS__;                               \
  }

struct ReductionAttributes {
  Reduction reduction;

  template <typename Visitor>
  void VisitReduction(Visitor&& attribute) {
    attribute("combiner", reduction.combiner), attribute("divisor", reduction.ends.divisor);
    attribute("sorted_extremes", reduction.ends.sorted_extremes);
    attribute("id_rule", reduction.id_rule);
  }
};

// (sizes {ids, data rows, segments}, data, ids, [indices], [weights]) -> out.
struct SegmentReduce : ReductionAttributes {
  bool has_indices, has_weights, clamp_indices;

  TXO_TARGET("txo_segment_reduce", true, VisitReduction(attribute),
             attribute("has_indices", has_indices), attribute("has_weights", has_weights),
             attribute("clamp_indices", clamp_indices))
};

// (sizes {splits, rows}, splits).
struct CheckSplits {
  TXO_TARGET("txo_check_splits", true)
};

// (sizes {splits}, splits) -> the segment of each row.
struct RowIds {
  TXO_TARGET("txo_row_ids", false)
};

// (count, segments, ids) -> (offsets, order, sizes). The sizes are for CheckIndices, which has
// nothing to read if all ids are good.
struct GroupIds {
  TXO_TARGET("txo_group_ids", false)
};

// (offsets, data, indices, [weights]) -> out. The indices are clamped.
struct ReduceGroups : ReductionAttributes {
  TXO_TARGET("txo_reduce_groups", false, VisitReduction(attribute))
};

// (arrays..., [offsets]) -> the groups' reductions, or without `grouped` the sums of each edge's
// shares. The lists hold the fields of an EdgeProgram.
struct Edges : ReductionAttributes {
  bool grouped;
  int64_t width;
  Integers inputs, steps, places;

  TXO_TARGET("txo_edges", false, VisitReduction(attribute), attribute("grouped", grouped),
             attribute("width", width), attribute("inputs", inputs), attribute("steps", steps),
             attribute("places", places))
};

// (sizes {ids, data rows, segments}, logits, ids) -> (maxima, powers, sums, shares).
struct SegmentSoftmax {
  bool guarded;

  TXO_TARGET("txo_segment_softmax", true, attribute("guarded", guarded))
};

// (sizes {ids}, left, left indices, right, right indices) -> out.
struct RowDot {
  int64_t width;

  TXO_TARGET("txo_row_dot", true, attribute("width", width))
};

// (input) -> positions.
struct ArgExtreme {
  int64_t axis;
  bool minimum;

  TXO_TARGET("txo_arg_extreme", false, attribute("axis", axis), attribute("minimum", minimum))
};

// (condition) -> (coordinates, count).
struct Where {
  TXO_TARGET("txo_where", false)
};

// (condition, fill) -> coordinates.
struct WherePadded {
  TXO_TARGET("txo_where_padded", true)
};

// (sizes {elements}, input) -> (count, values, positions, [counts]).
struct Unique {
  TXO_TARGET("txo_unique", false)
};

// (sizes {indices}, indices) -> (count, values, positions), in rising order.
struct RankIndices {
  int64_t limit;

  TXO_TARGET("txo_rank_indices", false, attribute("limit", limit))
};

// (sizes {indices, rows}, x, indices, values) -> x, in the same buffer.
struct ChangeRows {
  RowChange change;
  bool wraps = true;

  TXO_TARGET("txo_change_rows", false, attribute("change", change), attribute("wraps", wraps))
};

// (sizes {ids}, x, ids, source, indices, weights) -> x, in the same buffer.
struct AddRows {
  TXO_TARGET("txo_add_rows", false)
};

// (input) -> (values, [indices]).
struct TopK {
  TXO_TARGET("txo_top_k", false)
};

// (input) -> out.
struct Scan {
  Combiner combiner;
  int64_t axis;
  bool exclusive, reverse;

  TXO_TARGET("txo_scan", false, attribute("combiner", combiner), attribute("axis", axis),
             attribute("exclusive", exclusive), attribute("reverse", reverse))
};

// (sorted, values) -> positions.
struct SearchSorted {
  bool upper;

  TXO_TARGET("txo_search_sorted", false, attribute("upper", upper))
};

// (source, indices) -> rows. The indices must be in range.
struct TakeRows {
  TXO_TARGET("txo_take_rows", false)
};

// (key, counter) -> numbers.
struct FillRandom {
  Distribution distribution;

  TXO_TARGET("txo_fill_random", false, attribute("distribution", distribution))
};

// (logits) -> out.
struct Softmax {
  bool log;

  TXO_TARGET("txo_softmax", false, attribute("log", log))
};

// The arrays of the kernel, in its order. A forward convolution also takes the operands of its
// Epilogue, each of which may be empty.
struct Slide {
  enum class Operation { kConvolve, kDepthwise, kMaxPool, kAveragePool };
  enum class Pass { kForward, kInputGradient, kFilterGradient };
  enum EpilogueOperand { kScale = 2, kShift, kAddend, kLimits };

  Operation operation;
  Pass pass;
  Integers window;  // The fields of a Window.

  TXO_TARGET("txo_slide", false, attribute("operation", operation), attribute("pass", pass),
             attribute("window", window))
};

// (arrays...) -> arrays..., numbered in that order: a product, a row program, or the one finished
// by the other. The lists hold the fields of a StridedProduct and of a RowProgram.
struct Fused {
  Integers product, space, steps, places;
  int64_t eagerness;

  TXO_TARGET("txo_fused", false, attribute("product", product), attribute("space", space),
             attribute("steps", steps), attribute("places", places),
             attribute("eagerness", eagerness))
};

// (value, other) -> value. It only makes XLA compute the other first.
struct After {
  TXO_TARGET("txo_after", false)
};

// (sizes {indices, limit}, indices).
struct CheckIndices {
  std::string_view what;
  bool allows_negative = false;

  TXO_TARGET("txo_check_indices", true, attribute("what", what),
             attribute("allows_negative", allows_negative))
};

// (failed, numbers). Each "{}" in the message stands for the next number.
struct FailIf {
  std::string_view message;

  TXO_TARGET("txo_fail_if", true, attribute("message", message))
};

// The rest are effects. For them, `sizes` holds every dimension of the values, or nothing if all
// are static. An effect may have the further attribute `variables`: the inputs of the function
// whose current values follow its operands, for the host to borrow; see Lender.

// Gives 0 as the token if the run has failed.
struct Poll {
  TXO_TARGET("txo_poll", true)
};

struct QueueAddress {
  Route route;
  std::string_view key;
  int64_t channel_input = -1;  // For Route::kByHandle, which input of the function the channel is.

  template <typename Visitor>
  void VisitAddress(Visitor&& attribute) {
    attribute("route", route), attribute("key", key), attribute("channel_input", channel_input);
  }
};

// (sizes, values...).
struct Send : QueueAddress {
  TXO_TARGET("txo_send", true, VisitAddress(attribute))
};

// (sizes, wanted) -> (received, values...).
struct Receive : QueueAddress {
  Need need;

  TXO_TARGET("txo_receive", true, VisitAddress(attribute), attribute("need", need))
};

struct Close : QueueAddress {
  TXO_TARGET("txo_close", true, VisitAddress(attribute))
};

// (sizes, values..., skip) -> (values..., [spares...]). See Run::CallHost.
//
// A value whose buffer is also that of a result may be spoilt; see cc/runtime/pages.h. The `spares`
// results exist only for that.
struct HostCall {
  int64_t site;
  Integers inputs;
  Integers spares = {};  // The places of their values.

  TXO_TARGET("txo_host_call", true, attribute("site", site), attribute("inputs", inputs),
             attribute("spares", spares))
};

// (inputs...) -> (outputs..., [rows of each output]), from TensorFlow's CPU kernel for `node`, a
// serialized NodeDef. `key` is a hash of that.
struct KernelCall {
  int64_t key;
  std::string_view node;
  KernelThreads threads;

  TXO_TARGET("txo_kernel", true, attribute("key", key), attribute("node", node),
             attribute("threads", threads))
};

// (inputs...) -> (outputs...), with one batch axis. Matrices that the plugin's kernel gives up on
// go to TensorFlow's for `node`.
struct SolveMatrices : KernelCall {
  MatrixProblem problem;

  TXO_TARGET("txo_solve_matrices", true, KernelCall::VisitAttributes(attribute),
             attribute("kind", problem.kind), attribute("lower", problem.lower),
             attribute("adjoint", problem.adjoint))
};

// (value, others...) -> value, in the same buffer. See Lender::Refresh. The other operands only
// make XLA compute them first. This never fails.
struct Refresh {
  int64_t input;
  bool lasting;

  TXO_TARGET("txo_refresh", true, attribute("input", input), attribute("lasting", lasting))
};

#undef TXO_TARGET

// On an accelerator only the effects and Refresh are custom calls, under their names with this
// suffix. The token is a DeviceToken, changed in place. If an effect's attribute `synchronize` is
// false, no check has come since the host last saw the token, and each operand is empty or true.
inline constexpr char kStagedSuffix[] = "_staged";

}  // namespace txo::target

#endif  // TXO_RUNTIME_FFI_TARGETS_H_
