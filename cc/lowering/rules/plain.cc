#include "cc/lowering/rules/plain.h"

namespace txo {
namespace {

std::optional<XlaOp> PlainResult(Context& context, const std::string& op) {
  static const auto* unary = new std::map<std::string, XlaOp (*)(XlaOp)>{
      {"Abs", [](XlaOp x) { return xla::Abs(x); }},
      {"Exp", [](XlaOp x) { return xla::Exp(x); }},
      {"Floor", [](XlaOp x) { return xla::Floor(x); }},
      {"Reciprocal", [](XlaOp x) { return xla::ScalarLike(x, 1) / x; }},
      {"Relu", [](XlaOp x) { return xla::Max(xla::ScalarLike(x, 0), x); }},
      {"Relu6", [](XlaOp x) { return xla::Clamp(xla::ZerosLike(x), x, xla::FullLike(x, 6)); }},
      {"Rsqrt", [](XlaOp x) { return xla::Rsqrt(x); }},
      {"Sigmoid", [](XlaOp x) { return xla::Logistic(x); }},
      {"Sqrt", [](XlaOp x) { return xla::Sqrt(x); }},
      {"Tanh", [](XlaOp x) { return xla::Tanh(x); }}};
  const XlaOp x = context.Input(0);
  if (const auto found = unary->find(op); found != unary->end()) return found->second(x);

  const Shape shape = Bounds(x);
  const int64_t last = shape.size() - 1;
  if (last < 1 || Attr<std::string>(NodeOf(context), "data_format") != "NHWC") return std::nullopt;
  if (op == "BiasAdd") {
    if (Bounds(context.Input(1)) != Shape{shape.back()}) return std::nullopt;
    return x + xla::BroadcastInDim(context.Input(1), shape, {last});
  }
  Shape others(last);
  absl::c_iota(others, 0);
  return xla::Reduce(x, xla::ScalarLike(x, 0), *context.GetOrCreateAdd(tf::DT_FLOAT), others);
}

}  // namespace

bool LowerPlainly(Context& context) {
  const std::optional<XlaOp> result = PlainResult(context, NodeOf(context).op());
  if (result) context.SetOutput(0, *result);
  return result.has_value();
}

}  // namespace txo
