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
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);

const Register kBegin(
    {"_TxoBegin"},
    [](Context& context) {
      const XlaOp token = BackEndOf(context).FirstToken(context.Input(0));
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

// A loop's condition cannot return a token. This fetches the run's state after one.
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

XlaOp Healthy(Context& context) { return BackEndOf(context).Healthy(LastChangeOfToken(context)); }

bool KnownHealthy(Context& context) {
  return NodeOf(context).attr().contains(kEnteredHealthyAttr) &&
         LastChangeOfToken(context).IsIdenticalTo(TokenOf(context).initial_value());
}

}  // namespace txo
