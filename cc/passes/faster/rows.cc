#include "cc/passes/faster/rows.h"

#include "cc/fusion/assembler.h"
#include "cc/fusion/space.h"
#include "tensorflow/core/util/bcast.h"
#include "tensorflow/core/util/strided_slice_op.h"

namespace txo {
namespace {

using fusion::Assembler;
using fusion::Space;
using fusion::View;
using Formula = std::function<int(Assembler&, const std::vector<int>& operands)>;

// Below this, TensorFlow's kernel is done before a program has been put together.
constexpr int64_t kLeastElementsForRows = 1 << 13;

// `views` say how the first inputs are read. The result may take the place of one that is read
// whole.
bool RunRows(OpCall& call, const std::vector<View>& views, Space space, const Shape& result,
             const Formula& formula) {
  for (const View& view : views) {
    if (!fusion::SuitsElements(view)) return false;
    space.AddView(view);
  }
  if (!space.IsGood()) return false;
  Assembler program;
  std::vector<void*> arrays;
  std::vector<int> operands, whole;
  for (const View& view : views) {
    if (view == View::Dense(space.elements)) whole.push_back(arrays.size());
    operands.push_back(program.Read(space.PlaceToRead(view, arrays.size())));
    arrays.push_back(call.context->input(arrays.size()).data());
  }
  const auto kind = space.reduces_rows      ? Place::Kind::kRowNumbers
                    : space.summed_elements ? Place::Kind::kColumnSums
                                            : Place::Kind::kElements;
  program.Write(formula(program, operands), space.PlaceToWrite(kind, arrays.size()));
  program.Finish();
  tf::Tensor* reused;
  const bool is_in_place = absl::c_any_of(whole, [&](int input) {
    return call.context->forward_input_to_output_with_shape(input, 0, TensorShapeOf(result),
                                                            &reused);
  });
  arrays.push_back(is_in_place ? reused->data() : call.Output(0, result).data);
  RunRowProgram({space.ToRowSpace(program.element_cost), program.steps.data(),
                 program.places.data(), int64_t(program.places.size())},
                arrays.data(), kEagernessOfKernels, call);
  return true;
}

std::optional<View> Stretched(const Shape& shape, const Shape& result) {
  if (shape.size() > result.size()) return std::nullopt;
  const size_t added = result.size() - shape.size();
  View view = View().Append({Volume(result, 0, added), 0});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && shape[axis] != result[added + axis]) return std::nullopt;
    view.Append({result[added + axis], shape[axis] == 1 ? 0 : Volume(shape, axis + 1)});
  }
  return view;
}

bool RunElementwise(OpCall& call, const Formula& formula) {
  const auto is_large = [&](int i) {
    return call.context->input(i).NumElements() >= kLeastElementsForRows;
  };
  if (!is_large(0) && !is_large(call.context->num_inputs() - 1)) return false;
  const std::vector<Array> inputs = call.Inputs(0);
  const std::string& rule = OpTraits::Of(call.node())["padding"];
  Shape result = inputs[0].shape;
  if (rule == "elementwise") {
    const Shape& other = inputs.back().shape;
    const tf::BCast broadcast({result.begin(), result.end()}, {other.begin(), other.end()});
    if (!broadcast.IsValid()) return false;
    result.assign(broadcast.output_shape().begin(), broadcast.output_shape().end());
  } else if (rule == "bias_add") {
    if (result.size() < 2 || inputs[1].shape != Shape{result.back()}) return false;
  } else if (absl::c_any_of(inputs, [&](const Array& input) { return input.shape != result; })) {
    return false;
  }
  if (Volume(result) == 0) return false;
  std::vector<View> views;
  for (const Array& input : inputs) views.push_back(*Stretched(input.shape, result));
  return RunRows(call, views, {Volume(result)}, result, formula);
}

// Goes from the first operand through the others.
Formula Chain(RowOp op) {
  return [op](Assembler& program, const std::vector<int>& operands) {
    int value = operands[0];
    for (size_t i = 1; i < operands.size(); ++i) value = program.Apply(op, {value, operands[i]});
    return value;
  };
}

int Power(Assembler& program, int x, int exponent) {
  return Chain(RowOp::kMultiply)(program, std::vector(exponent, x));
}

const Formula* FormulaOf(const std::string& op) {
  using Values = const std::vector<int>&;
  static const auto* formulas = new std::map<std::string, Formula>{
      {"AddN", Chain(RowOp::kAdd)},
      {"AddV2", Chain(RowOp::kAdd)},
      {"BiasAdd", Chain(RowOp::kAdd)},
      {"Sub", Chain(RowOp::kSubtract)},
      {"Mul", Chain(RowOp::kMultiply)},
      {"RealDiv", Chain(RowOp::kDivide)},
      {"Square", [](Assembler& p, Values x) { return Power(p, x[0], 2); }},
      {"SquaredDifference",
       [](Assembler& p, Values x) { return Power(p, p.Apply(RowOp::kSubtract, x), 2); }},
      {"Neg", [](Assembler& p, Values x) { return p.With(RowOp::kMultiply, x[0], -1); }},
      {"Relu", [](Assembler& p, Values x) { return p.With(RowOp::kMax, x[0], 0); }},
      {"ReluGrad", [](Assembler& p, Values x) {
         const int passes = p.With(RowOp::kAnd, p.With(RowOp::kGreater, x[1], 0), 1);
         return p.Apply(RowOp::kMultiply, {passes, x[0]});
       }}};
  const auto found = formulas->find(op);
  return found == formulas->end() ? nullptr : &found->second;
}

bool RunPower(OpCall& call) {
  const Array exponent = call.Input(1);
  const float power = exponent.size() == 1 ? *exponent.as<float>() : 0;
  return (power == 1 || power == 2 || power == 3) &&
         RunElementwise(call, [&](Assembler& program, const std::vector<int>& operands) {
           return Power(program, operands[0], power);
         });
}

// An input that lists axes or sizes. Empty if it has the wrong rank.
Shape IntegersIn(const OpCall& call, int input) {
  const Array list = call.Input(input);
  Shape integers;
  for (int64_t i = 0; list.shape.size() <= 1 && i < list.size(); ++i)
    integers.push_back(list.IndexAt(i));
  return integers;
}

bool RunSum(OpCall& call, Shape axes, bool keeps_axes, bool averages) {
  const Shape shape = ShapeOf(call.context->input(0));
  const int64_t rank = shape.size();
  if (Volume(shape) < kLeastElementsForRows) return false;
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  Shape result;
  size_t named = 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const bool is_summed = absl::c_linear_search(axes, axis);
    named += is_summed;
    if (!is_summed || keeps_axes) result.push_back(is_summed ? 1 : shape[axis]);
  }
  const std::optional<Space> space = Space::OfReduction(shape, axes);
  if (named != axes.size() || !space) return false;
  const float count = averages ? Volume(shape) / Volume(result) : 1;
  return RunRows(call, {View::Dense(space->elements)}, *space, result,
                 [&](Assembler& program, const std::vector<int>& operands) {
                   const int x = operands[0];
                   const int sum = space->reduces_rows ? program.ReduceRows(RowOp::kAddTo, x) : x;
                   return averages ? program.With(RowOp::kDivide, sum, count) : sum;
                 });
}

bool RunReduction(OpCall& call) {
  return RunSum(call, IntegersIn(call, 1), Attr<bool>(call.node(), "keep_dims"),
                call.node().op() == "Mean");
}

bool RunBiasGradient(OpCall& call) {
  Shape axes(std::max(call.context->input(0).dims() - 1, 0));
  absl::c_iota(axes, 0);
  return RunSum(call, axes, false, false);
}

// TensorFlow's kernel shares the buffer where the elements keep their order.
bool RunCopy(OpCall& call, const std::optional<View>& view, const Shape& result) {
  tf::TensorShape valid;
  return view && tf::TensorShape::BuildTensorShape(result, &valid).ok() &&
         Volume(result) >= kLeastElementsForRows &&
         !(view->digits.size() == 1 && view->digits[0].stride == 1) &&
         RunRows(call, {*view}, {Volume(result)}, result, Chain(RowOp::kLoad));
}

bool RunBroadcast(OpCall& call) {
  const Shape result = IntegersIn(call, 1);
  return call.context->input(1).dims() == 1 &&
         RunCopy(call, Stretched(call.Input(0).shape, result), result);
}

bool RunTile(OpCall& call) {
  const Shape shape = call.Input(0).shape;
  Shape result = IntegersIn(call, 1);
  if (call.context->input(1).dims() != 1 || result.size() != shape.size()) return false;
  View view;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    view.Append({result[axis], 0}).Append({shape[axis], Volume(shape, axis + 1)});
    if (__builtin_mul_overflow(result[axis], shape[axis], &result[axis])) return false;
  }
  return RunCopy(call, view, result);
}

bool RunTranspose(OpCall& call) {
  const Shape shape = call.Input(0).shape, axes = IntegersIn(call, 1);
  Shape all(shape.size()), result;
  absl::c_iota(all, 0);
  if (!absl::c_is_permutation(axes, all)) return false;
  View view;
  for (int64_t axis : axes)
    view.Append({result.emplace_back(shape[axis]), Volume(shape, axis + 1)});
  return RunCopy(call, view, result);
}

bool RunStridedSlice(OpCall& call) {
  tf::OpKernelContext& context = *call.context;
  if (context.input(0).NumElements() < kLeastElementsForRows) return false;
  const auto mask = [&](const char* name) { return Attr<int>(call.node(), name); };
  tf::TensorShape counts, result;
  bool is_identity, is_simple, slices_rows;
  absl::InlinedVector<int64_t, 4> begins, ends, steps;
  if (!tf::ValidateStridedSliceOp(&context.input(1), &context.input(2), context.input(3),
                                  context.input(0).shape(), mask("begin_mask"), mask("end_mask"),
                                  mask("ellipsis_mask"), mask("new_axis_mask"),
                                  mask("shrink_axis_mask"), &counts, &result, &is_identity,
                                  &is_simple, &slices_rows, &begins, &ends, &steps)
           .ok())
    return false;
  const Shape shape = ShapeOf(context.input(0));
  View view;
  for (int axis = 0; axis < counts.dims(); ++axis) {
    const int64_t count = counts.dim_size(axis), stride = Volume(shape, axis + 1);
    view.offset += begins[axis] * stride;
    if (count != 1) view.Append({count, steps[axis] * stride});
  }
  const auto sizes = result.dim_sizes();
  return RunCopy(call, view, {sizes.begin(), sizes.end()});
}

}  // namespace

FasterKernel RowKernelFor(const tf::NodeDef& node) {
  static const auto* kernels =
      new std::map<std::string, FasterKernel>{{"BiasAddGrad", RunBiasGradient},
                                              {"BroadcastTo", RunBroadcast},
                                              {"Mean", RunReduction},
                                              {"Pow", RunPower},
                                              {"StridedSlice", RunStridedSlice},
                                              {"Sum", RunReduction},
                                              {"Tile", RunTile},
                                              {"Transpose", RunTranspose}};
  if (const auto found = kernels->find(node.op()); found != kernels->end()) return found->second;
  const Formula* formula = FormulaOf(node.op());
  if (!formula) return nullptr;
  return [formula](OpCall& call) { return RunElementwise(call, *formula); };
}

}  // namespace txo
