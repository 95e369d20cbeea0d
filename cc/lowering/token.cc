// The token, and the ops through which the launch threads it.
#include "cc/lowering/token.h"

#include "cc/lowering/back_end.h"
#include "cc/lowering/hlo_view.h"
#include "cc/lowering/refusal.h"

namespace txo {
namespace {

constexpr char kTokenName[] = "txo_token";

REGISTER_OP("_TxoBegin")
    .Input("token: int64")
    .Attr("words: int = 1")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);

const Register kBegin(
    {"_TxoBegin"},
    [](Context& context) {
      const int64_t words = Attr<int64_t>(NodeOf(context), "words");
      const XlaOp run = context.Input(0);
      const XlaOp token = words == 1 ? run : WithBounds(xla::Reshape(run, {1}), {words});
      context.xla_context()->AddResource(std::make_unique<tf::XlaResource>(
          tf::XlaResource::kVariable, -1, kTokenName, tf::DT_INT64, TensorShapeOf(Bounds(token)),
          token, -1, std::set<std::string>(), false));
    },
    Role::kPure);

// The token as a result, for the launch to read.
REGISTER_OP("_TxoEnd")
    .Output("token: int64")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::UnknownShape);

const Register kEnd(
    {"_TxoEnd"}, [](Context& context) { context.SetOutput(0, TokenOf(context).value()); },
    Role::kPure);

// The handle to pass to a loop or a branch.
REGISTER_OP("_TxoToken")
    .Output("token: resource")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::ScalarShape);

const Register kToken(
    {"_TxoToken"}, [](Context& context) { context.SetResourceOutput(0, &TokenOf(context)); },
    Role::kPure);

// Ends a loop after a failure, which might otherwise run for ever on zeros.
REGISTER_OP("_TxoIfHealthy")
    .Input("proceed: bool")
    .Output("output: bool")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::UnchangedShape);

const Register kIfHealthy(
    {"_TxoIfHealthy"},
    [](Context& context) {
      BackEndOf(context).BeforeDroppingToken(context);
      context.SetOutput(0, xla::And(context.Input(0), Healthy(context)));
    },
    Role::kPure);

// Fetches the run's state, which a loop's condition cannot return, and raises a deferred check.
REGISTER_OP("_TxoPoll").SetIsStateful().SetShapeFn(tf::shape_inference::NoOutputs);

const Register kPoll(
    {"_TxoPoll"}, [](Context& context) { CustomCall(target::Poll{}, {}).EmitEffect(context); },
    Role::kPure);

}  // namespace

tf::XlaResource* FindToken(Context& context) {
  for (const auto& resource : context.xla_context()->resources()) {
    if (resource->name() == kTokenName) return resource.get();
  }
  return nullptr;
}

tf::XlaResource& TokenOf(Context& context) {
  if (tf::XlaResource* token = FindToken(context)) return *token;
  throw Refusal::ErrorFor(Refusal::Kind::kNeedsToken, "There is a size to check at run time");
}

XlaOp LastChangeOfToken(Context& context) {
  XlaOp token = TokenOf(context).value();
  for (;;) {
    const XlaOp part = Unwrapped(token);
    if (!Is(part, "get-tuple-element")) return token;
    const XlaOp call = OperandOf(part, 0);
    if (!IsCallOf<target::Refresh>(call)) return token;
    token = OperandOf(call, 0);
  }
}

XlaOp Healthy(Context& context) {
  const XlaOp token = LastChangeOfToken(context), zero = xla::ScalarLike(token, 0);
  if (Rank(token) == 0) return xla::Ne(token, zero);
  return xla::Eq(xla::Reshape(xla::SliceInDim(token, 1, 2, 1, 0), {}), zero);
}

bool KnownHealthy(Context& context) {
  return NodeOf(context).attr().contains(kEnteredHealthyAttr) &&
         LastChangeOfToken(context).IsIdenticalTo(TokenOf(context).initial_value());
}

}  // namespace txo
