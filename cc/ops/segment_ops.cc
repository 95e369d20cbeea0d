#include "cc/kernels/indices.h"
#include "cc/kernels/row_dot.h"
#include "cc/kernels/segment.h"
#include "cc/kernels/segment_softmax.h"
#include "cc/kernels/segment_splits.h"
#include "cc/ops/kernel.h"

namespace txo {
namespace {

using tf::shape_inference::DimensionHandle;
using tf::shape_inference::InferenceContext;
using tf::shape_inference::ShapeHandle;

REGISTER_OP("TxoSegmentReduce")
    .Input("data: T")
    .Input("segment_ids: Tids")
    .Input("num_segments: Tnumsegments")
    .Input("indices: has_indices * Tindices")
    .Input("weights: has_weights * T")
    .Output("output: T")
    .Attr("reduction: {'sum', 'mean', 'sqrtn', 'prod', 'max', 'min'}")
    .Attr("sorted: bool = false")
    .Attr("has_indices: int >= 0")
    .Attr("has_weights: int >= 0")
    .Attr("T: numbertype")
    .Attr("Tids: {int32, int64}")
    .Attr("Tnumsegments: {int32, int64}")
    .Attr("Tindices: {int32, int64} = DT_INT32")
    .SetShapeFn([](InferenceContext* c) {
      int has_indices;
      TF_RETURN_IF_ERROR(c->GetAttr("has_indices", &has_indices));
      ShapeHandle shape;
      if (has_indices) {
        TF_RETURN_IF_ERROR(c->WithRankAtLeast(c->input(0), 1, &shape));
      } else {
        TF_RETURN_IF_ERROR(tf::shape_inference::SegmentReductionWithNumSegmentsShapeFn(c));
        shape = c->output(0);
      }
      DimensionHandle segments;
      TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(2, &segments));
      // The kernel refuses such a count. Given that shape, XLA would first fill gigabytes for it.
      if (c->Value(segments) > kMaxRows) segments = c->UnknownDim();
      TF_RETURN_IF_ERROR(c->ReplaceDim(shape, 0, segments, &shape));
      c->set_output(0, shape);
      return absl::OkStatus();
    });

class SegmentReduceOp {
 public:
  explicit SegmentReduceOp(const tf::NodeDef& node)
      : reduction_(
            Reduction::Named(Attr<std::string>(node, "reduction"), Attr<bool>(node, "sorted"))),
        has_indices_(Attr<int>(node, "has_indices")),
        has_weights_(Attr<int>(node, "has_weights")),
        stands_for_gather_(node.attr().contains("_txo_stands_for_gather")) {}

  void Run(OpCall& call) const {
    SegmentProblem problem{reduction_, call.Input(0), call.Input(1)};
    std::optional<Shape> indices, weights;
    if (has_indices_) indices = problem.indices.emplace(call.Input(3)).shape;
    if (has_weights_) weights = problem.weights.emplace(call.Input(3 + has_indices_)).shape;
    Shape shape = SegmentRowShape(problem.data.shape, problem.ids.shape, indices, weights);
    problem.count = problem.ids.size();
    problem.data_rows = has_indices_ ? problem.data.shape[0] : problem.count;
    // A gather would also check the indices of the rows that a negative id leaves out.
    if (stands_for_gather_ && Volume(shape) > 0)
      CheckIndices("indices", *problem.indices, problem.count, 0, problem.data_rows);
    problem.segments = call.IntegerInput(2, "num_segments");
    CheckSegmentCount(problem.segments);
    shape.insert(shape.begin(), problem.segments);
    problem.out = call.Output(0, shape);
    SegmentReduce(problem, call);
  }

 private:
  const Reduction reduction_;
  const int has_indices_, has_weights_;
  const bool stands_for_gather_;
};
TXO_CPU_KERNEL("TxoSegmentReduce", Kernel<SegmentReduceOp>);

// The segment of each of `rows` rows. Compiled, a reduction by these ids reads the splits instead.
REGISTER_OP("TxoRowIds")
    .Input("row_splits: T")
    .Input("rows: int32")
    .Output("segment_ids: T")
    .Attr("T: {int32, int64}")
    .SetShapeFn([](InferenceContext* c) {
      DimensionHandle rows;
      TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(1, &rows));
      c->set_output(0, c->Vector(rows));
      return absl::OkStatus();
    });

struct RowIdsOp : NoAttrs {
  using NoAttrs::NoAttrs;

  void Run(OpCall& call) const {
    const Array splits = call.Input(0);
    const int64_t rows = call.IntegerInput(1, "rows");
    CheckSplitsShape(splits.shape);
    CheckSplits(splits, splits.size() - 1, rows);
    FillRowIds(splits, splits.size() - 1, call.Output(0, {rows}), call);
  }
};
TXO_CPU_KERNEL("TxoRowIds", Kernel<RowIdsOp>);

REGISTER_OP("TxoSegmentSoftmax")
    .Input("logits: T")
    .Input("segment_ids: Tids")
    .Input("num_segments: Tnumsegments")
    .Output("shares: T")
    .Attr("T: {float}")
    .Attr("Tids: {int32, int64}")
    .Attr("Tnumsegments: {int32, int64}")
    .SetShapeFn(tf::shape_inference::UnchangedShape);

struct SegmentSoftmaxOp : NoAttrs {
  using NoAttrs::NoAttrs;

  void Run(OpCall& call) const {
    const Array logits = call.Input(0), ids = call.Input(1);
    Shape shape = SegmentRowShape(logits.shape, ids.shape, std::nullopt, std::nullopt);
    const int64_t segments = call.IntegerInput(2, "num_segments");
    CheckSegmentCount(segments);
    shape.insert(shape.begin(), segments);
    const int64_t bytes = TensorShapeOf(shape).num_elements() * sizeof(float);
    const Scratch maxima(bytes), sums(bytes);
    const Array shares = call.Output(0, logits.shape);
    SegmentSoftmax({logits,
                    ids,
                    ids.size(),
                    segments,
                    /*guarded=*/true,
                    {logits.dtype, shape, maxima.as()},
                    shares,
                    {logits.dtype, shape, sums.as()},
                    shares},
                   call);
  }
};
TXO_CPU_KERNEL("TxoSegmentSoftmax", Kernel<SegmentSoftmaxOp>);

// An empty tensor with as many rows as a sorted segment op gives for these ids. The size travels as
// a shape, so that compiled code can treat it like any other size. Unless `checked`, bad ids give
// no rows, and their error is left to the segment op.
REGISTER_OP("TxoSegmentRows")
    .Input("segment_ids: Tids")
    .Output("rows: bool")
    .Attr("Tids: {int32, int64}")
    .Attr("checked: bool = true")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->Matrix(c->UnknownDim(), 0));
      return absl::OkStatus();
    });

class SegmentRowsOp {
 public:
  explicit SegmentRowsOp(const tf::NodeDef& node) {
    tf::TryGetNodeAttr(node, "checked", &checked_);
  }

  void Run(OpCall& call) const {
    int64_t rows = 0;
    const auto error = Attempt([&] { rows = RowsFor(call.Input(0)); });
    if (error && checked_) throw *error;
    call.Output(0, {rows, 0});
  }

 private:
  static int64_t RowsFor(const Array& ids) {
    if (ids.shape.size() != 1) {
      throw InvalidArgument("segment_ids should be a vector, not of shape ", ShapeText(ids.shape));
    }
    const int64_t last = ids.size() > 0 ? ids.IndexAt(ids.size() - 1) : -1;
    if (ids.size() > 0 && last < 0) throw InvalidArgument("segment ids must be >= 0, not ", last);
    CheckSegmentCount(std::max(last, int64_t{0}));
    return last + 1;
  }

  bool checked_ = true;
};
TXO_CPU_KERNEL("TxoSegmentRows", Kernel<SegmentRowsOp>);

// output[i, k] = left[left_indices[i], k] . right[right_indices[i], k], or 0 if the right index is
// negative.
REGISTER_OP("TxoRowDot")
    .Input("left: T")
    .Input("left_indices: Tleft")
    .Input("right: T")
    .Input("right_indices: Tright")
    .Output("output: T")
    .Attr("T: numbertype")
    .Attr("Tleft: {int32, int64}")
    .Attr("Tright: {int32, int64}")
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle rows, indices;
      TF_RETURN_IF_ERROR(c->WithRank(c->input(0), 3, &rows));
      TF_RETURN_IF_ERROR(c->WithRank(c->input(1), 1, &indices));
      c->set_output(0, c->Matrix(c->Dim(indices, 0), c->Dim(rows, 1)));
      return absl::OkStatus();
    });

struct RowDotOp : NoAttrs {
  using NoAttrs::NoAttrs;

  void Run(OpCall& call) const {
    const PickedRows left{call.Input(0), call.Input(1)}, right{call.Input(2), call.Input(3)};
    const Shape shape =
        RowDotShape(left.data.shape, left.indices.shape, right.data.shape, right.indices.shape);
    RowDot(left, right, shape[0], Volume(left.data.shape, 1), call.Output(0, shape), call);
  }
};
TXO_CPU_KERNEL("TxoRowDot", Kernel<RowDotOp>);

}  // namespace
}  // namespace txo
