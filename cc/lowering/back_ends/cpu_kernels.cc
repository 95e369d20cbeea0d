#include "cc/lowering/back_ends/cpu_kernels.h"

#include "cc/kernels/row_dot.h"
#include "cc/lowering/back_ends/hlo_helpers.h"
#include "cc/lowering/rules/rules.h"

namespace txo {
namespace {

class CpuKernels final : public BackEnd {
  bool calls_own_kernels() const override { return true; }

  XlaOp SegmentReduce(Context& context, const SegmentWork& work) const override {
    const GatheredRows& rows = work.rows;
    const XlaOp sizes =
        SizesVector(context.builder(), {work.count, work.data_rows, work.segments.live});
    CustomCall call(target::SegmentReduce{{work.reduction},
                                          rows.indices.has_value(),
                                          rows.weights.has_value(),
                                          work.clamp_indices},
                    {sizes, rows.source, work.ids}, {{DTypeOf(rows.source), work.shape}});
    if (const tf::NodeDef& node = NodeOf(context); HasRules(node))
      call.Explain(node.name(), node.op(), "the plugin's kernel: it is faster for sums by index");
    if (rows.indices) call.operands.push_back(*rows.indices);
    if (rows.weights) call.operands.push_back(*rows.weights);
    return call.Droppable().Emit(context)[0];
  }

  XlaOp RowIds(Context& context, XlaOp splits, const Extent& rows) const override {
    CustomCall(target::CheckSplits{},
               {SizesVector(context.builder(), {LiveSize(splits, 0), rows.live}), splits})
        .Emit(context);
    return CustomCall(target::RowIds{}, {LiveRows(splits), splits},
                      {{DTypeOf(splits), {rows.bound}}})
        .Emit(context)[0];
  }

  XlaOp RowDot(Context& context, XlaOp left, XlaOp left_indices, XlaOp right, XlaOp right_indices,
               XlaOp count) const override {
    const Shape shape{Bounds(left_indices)[0], Bounds(left)[1]};
    return CustomCall(
               target::RowDot{Volume(Bounds(left), 1)},
               {SizesVector(context.builder(), {count}), left, left_indices, right, right_indices},
               {{DTypeOf(left), shape}})
        .Droppable()
        .Emit(context)[0];
  }

  XlaOp ChangeRows(Context& context, RowChange change, XlaOp x, XlaOp rows, XlaOp indices,
                   XlaOp count, XlaOp values) const override {
    return CustomCall(target::ChangeRows{change},
                      {SizesVector(context.builder(), {count, rows}), x, indices, values},
                      {{DTypeOf(x), Bounds(x)}})
        .InPlaceOf(1)
        .Emit(context)[0];
  }

  std::vector<XlaOp> Where(Context& context, XlaOp condition, int64_t size) const override {
    return CustomCall(target::Where{}, {condition},
                      {{DType::kInt64, {size, Rank(condition)}}, {DType::kInt32, {}}})
        .Emit(context);
  }

  XlaOp WherePadded(Context& context, XlaOp condition, int64_t size, XlaOp fill) const override {
    return CustomCall(target::WherePadded{}, {condition, fill},
                      {{DType::kInt64, {size, Rank(condition)}}})
        .Emit(context)[0];
  }

  XlaOp ArgExtreme(Context& context, XlaOp values, XlaOp worst, int axis,
                   bool minimum) const override {
    // Up to here, HLO that fuses with its neighbours beats a call.
    constexpr int64_t kMostForHlo = 256;
    Shape shape = Bounds(values);
    if (Volume(shape) <= kMostForHlo || shape[axis] <= kMostUnrolledPositions)
      return BackEnd::ArgExtreme(context, values, worst, axis, minimum);
    if (FoldIfConstant(context)) return XlaOp();
    shape.erase(shape.begin() + axis);
    const DType type = context.output_xla_type(0) == xla::S64 ? DType::kInt64 : DType::kInt32;
    return CustomCall(target::ArgExtreme{axis, minimum}, {values}, {{type, shape}})
        .Emit(context)[0];
  }

  std::vector<XlaOp> Unique(Context& context, XlaOp input, DType index_type) const override {
    std::vector<Spec> results{{DType::kInt32, {}}, {DTypeOf(input), Bounds(input)}};
    results.resize(1 + context.num_outputs(), {index_type, Bounds(input)});
    return CustomCall(target::Unique{}, {LiveRows(input), input}, results).Emit(context);
  }

  std::vector<XlaOp> RankIndices(Context& context, XlaOp indices, int64_t bound,
                                 int64_t limit) const override {
    return CustomCall(
               target::RankIndices{limit}, {LiveRows(indices), indices},
               {{DType::kInt32, {}}, {DTypeOf(indices), {bound}}, {DType::kInt32, Bounds(indices)}})
        .Emit(context);
  }

  void CheckIndices(Context& context, const std::string& name, XlaOp indices,
                    XlaOp limit) const override {
    const XlaOp count =
        Rank(indices) > 0 ? LiveSize(indices, 0) : xla::One(context.builder(), xla::S32);
    CustomCall(target::CheckIndices{name},
               {SizesVector(context.builder(), {count, limit}), indices})
        .Emit(context);
  }

  static XlaOp LiveRows(XlaOp value) { return SizesVector(value.builder(), {LiveSize(value, 0)}); }
};

}  // namespace

const BackEnd& CpuKernelsBackEnd() {
  static const CpuKernels back_end;
  return back_end;
}

}  // namespace txo
