// XLA's gradient of an average pool has one element along an axis that should have none.
#include "cc/lowering/padding/guard.h"

namespace txo {
namespace {

void LowerAvgPoolGrad(Context& context) {
  tf::TensorShape shape;
  if (!HasExactSizes(context) || !context.ConstantInputAsShape(0, &shape).ok() ||
      shape.num_elements() > 0)
    return LowerAsStock(context);
  context.SetConstantOutput(0, tf::Tensor(context.input_type(1), shape));
}

const Register kAvgPoolGrad({"AvgPoolGrad", "AvgPool3DGrad"}, LowerAvgPoolGrad, Role::kPure);

}  // namespace
}  // namespace txo
