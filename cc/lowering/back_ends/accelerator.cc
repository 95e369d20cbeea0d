#include "cc/lowering/back_ends/accelerator.h"

#include "cc/lowering/token.h"

namespace txo {
namespace {

bool IsEmptyOrTrue(XlaOp value) {
  if (Volume(Bounds(value)) == 0) return true;
  value = Unwrapped(value);
  return Is(value, "constant") && TypeOf(value) == xla::PRED && Rank(value) == 0 &&
         InstructionOf(value).literal().preds(0);
}

// Whether a check may have failed without the host knowing.
bool HasUnreportedChecks(Context& context) {
  XlaOp source = Unwrapped(LastChangeOfToken(context));
  if (Is(source, "get-tuple-element")) source = OperandOf(source, 0);
  return !KnownHealthy(context) && !Is(source, "custom-call");
}

class Accelerator final : public BackEnd {
  bool DefersChecks(Context&) const override { return true; }

  void PrepareEffect(Context& context, CustomCall& call) const override {
    call.Stage(HasUnreportedChecks(context) || !absl::c_all_of(call.operands, IsEmptyOrTrue));
  }

  void BeforeDroppingToken(Context& context) const override {
    const bool changed =
        !LastChangeOfToken(context).IsIdenticalTo(TokenOf(context).initial_value());
    if (changed && HasUnreportedChecks(context)) CustomCall(target::Poll{}, {}).EmitEffect(context);
  }
};

}  // namespace

const BackEnd& AcceleratorBackEnd() {
  static const Accelerator back_end;
  return back_end;
}

}  // namespace txo
