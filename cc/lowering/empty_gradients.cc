// XLA spreads a gradient out by the stride, which leaves one element along an axis that had none.
#include "cc/lowering/padding/guard.h"

namespace txo {
namespace {

// The first input is the shape of the result.
void LowerStridedGradient(Context& context) {
  tf::TensorShape shape;
  if (!HasExactSizes(context) || !context.ConstantInputAsShape(0, &shape).ok() ||
      shape.num_elements() > 0)
    return LowerAsStock(context);
  context.SetConstantOutput(0, tf::Tensor(context.expected_output_dtype(0), shape));
}

const Register kStridedGradients({"AvgPoolGrad", "AvgPool3DGrad", "StridedSliceGrad"},
                                 LowerStridedGradient, Role::kPure);

}  // namespace
}  // namespace txo
