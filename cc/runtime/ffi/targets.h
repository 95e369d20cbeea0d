// The custom calls that lowerings emit and handlers serve.
//
// Each has the attributes `options` (int64s), `key` and `origin` (text for errors). "Token" means
// that its first operand and first result are tokens; see run.h. `sizes` is an int64 vector of live
// sizes, which are below the operands' bounds where a dimension is dynamic.
#ifndef TXO_RUNTIME_FFI_FFI_TARGETS_H_
#define TXO_RUNTIME_FFI_FFI_TARGETS_H_

namespace txo::target {

// Token. (sizes {ids, data rows, segments}, data, ids, [indices], [weights]) -> out.
// Options {Combiner, Divisor, sorted extremes, IdRule, has indices, has weights, clamp indices}.
inline constexpr char kSegmentReduce[] = "txo_segment_reduce";
// Token. (sizes {ids}, left, left indices, right, right indices) -> out. Options {width}.
inline constexpr char kRowDot[] = "txo_row_dot";
// (input) -> positions. Options {axis, minimum}.
inline constexpr char kArgExtreme[] = "txo_arg_extreme";
// (condition) -> (coordinates, count).
inline constexpr char kWhere[] = "txo_where";
// Token. (condition, fill) -> coordinates.
inline constexpr char kWherePadded[] = "txo_where_padded";
// (sizes {elements}, input) -> (count, values, positions, [counts]).
inline constexpr char kUnique[] = "txo_unique";
// (sizes {indices}, indices) -> (count, values, positions), in rising order. Options {limit}.
inline constexpr char kRankIndices[] = "txo_rank_indices";
// (sizes {indices, rows}, x, indices, values) -> x, in the same buffer. Options {RowChange}.
inline constexpr char kChangeRows[] = "txo_change_rows";
// (sizes {ids}, x, ids, source, indices, weights) -> x, in the same buffer.
inline constexpr char kAddRows[] = "txo_add_rows";
// Token. (sizes {indices, limit}, indices). The key is the indices' name.
inline constexpr char kCheckIndices[] = "txo_check_indices";
// Token. (failed, numbers). Fails with the key, in which each "{}" stands for the next number.
inline constexpr char kFailIf[] = "txo_fail_if";
// Token. Returns 0 if the run has failed.
inline constexpr char kPoll[] = "txo_poll";

// For the rest, `sizes` holds every dimension of the values, or nothing if all are static.

// Token. (sizes, values...). Options {Route, channel's input}.
inline constexpr char kSend[] = "txo_send";
// Token. (sizes, wanted) -> (received, values...). Options {Route, channel's input, Need}.
inline constexpr char kReceive[] = "txo_receive";
// Token. Options {Route, channel's input}.
inline constexpr char kClose[] = "txo_close";
// Token. (sizes, values..., skip) -> values. Options {site, inputs...}; see Run::CallHost.
inline constexpr char kHostCall[] = "txo_host_call";

// On an accelerator only the effects, from kPoll on, are custom calls, under their names with this
// suffix. The token is a DeviceToken, changed in place. If their further attribute `synchronize` is
// false, no check has come since the host last saw the token, and each operand is empty or true.
inline constexpr char kStagedSuffix[] = "_staged";

}  // namespace txo::target

#endif  // TXO_RUNTIME_FFI_FFI_TARGETS_H_
