#include "cc/fusion/fuse.h"
#include "cc/ops/kernel.h"
#include "xla/hlo/parser/hlo_parser.h"

namespace txo {
namespace {

// For `explain`: the text of a program's HLO, as XLA gets it on a CPU.
REGISTER_OP("TxoFuse")
    .Input("hlo: string")
    .Output("fused: string")
    .SetShapeFn(tf::shape_inference::ScalarShape);

struct FuseOp : NoAttrs {
  using NoAttrs::NoAttrs;

  void Run(OpCall& call) const {
    const tf::Tensor& text = call.context->input(0);
    if (text.dims() != 0) throw InvalidArgument("Expected one program");
    const auto module = ValueOrThrow(
        xla::ParseAndReturnUnverifiedModule(absl::string_view(text.scalar<tf::tstring>()())));
    const bool changed = Fuse(*module);
    call.context->set_output(0, changed ? tf::Tensor(tf::tstring(module->ToString())) : text);
  }
};
TXO_CPU_KERNEL("TxoFuse", Kernel<FuseOp>);

}  // namespace
}  // namespace txo
