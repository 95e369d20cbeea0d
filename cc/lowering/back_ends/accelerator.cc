#include "cc/lowering/back_ends/accelerator.h"

#include "cc/lowering/back_ends/deferred_checks.h"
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
  XlaOp FirstToken(XlaOp run) const override {
    return WithBounds(xla::Reshape(run, {1}), {DeviceToken::kWords});
  }

  XlaOp Healthy(XlaOp token) const override {
    return xla::Eq(xla::Reshape(xla::SliceInDim(token, 1, 2, 1, 0), {}), xla::ScalarLike(token, 0));
  }

  void FailIf(Context& context, XlaOp failed, const std::string& message,
              XlaOp numbers) const override {
    DeferCheck(context, failed, numbers, message, [message](Run&, const int64_t* kept) {
      throw InvalidArgument(WithNumbers(message, kept));
    });
  }

  bool DeferAssert(Context& context, XlaOp failed) const override {
    return DeferHostCheck(context, failed);
  }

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
