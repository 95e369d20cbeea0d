#include "cc/lowering/rules/rules.h"

#include "cc/lowering/back_end.h"
#include "cc/lowering/rules/kernel_calls.h"
#include "cc/lowering/rules/plain.h"

namespace txo {
namespace {

std::map<std::string, Lower>& CheckRules() {
  static auto* rules = new std::map<std::string, Lower>;
  return *rules;
}

std::map<std::string, bool (*)(Context&)>& BetterRules() {
  static auto* rules = new std::map<std::string, bool (*)(Context&)>;
  return *rules;
}

bool HasDTypeOfRules(const tf::NodeDef& node) {
  const std::string& only = OpTraits::Of(node)["only"];
  if (only.empty()) return true;
  if (only == "masks") {
    return Attr<tf::DataType>(node, "SrcT") == tf::DT_BOOL &&
           tf::DataTypeIsFloating(Attr<tf::DataType>(node, "DstT"));
  }
  const auto dtype = Attr<tf::DataType>(node, "T");
  return only == "integers" ? tf::DataTypeIsInteger(dtype) : tf::DataTypeIsComplex(dtype);
}

}  // namespace

CheckRule::CheckRule(const char* name, Lower check) { CheckRules()[name] = check; }

BetterRule::BetterRule(const char* name, bool (*lower)(Context&)) { BetterRules()[name] = lower; }

bool RulesNeedToken(const tf::NodeDef& node) {
  return HasRules(node) && (OpTraits::Of(node).Has("checks") || !KernelRuleOf(node).empty());
}

bool IsPlain(const tf::NodeDef& node) {
  return OpTraits::Of(node).Has("plain") && Attr<tf::DataType>(node, "T") == tf::DT_FLOAT;
}

bool RulesApply(const tf::NodeDef& node) {
  const OpTraits& traits = OpTraits::Of(node);
  const bool has_rules = traits.Has("checks") || traits.Has("better") || traits.Has("kernel");
  return (IsOfSlowDType(node) || IsPlain(node) || (has_rules && HasDTypeOfRules(node))) &&
         !KeepsStock(node.op()) && HasStockLowering(node);
}

void CheckByRule(Context& context) {
  const std::string& checks = TraitsOf(context)["checks"];
  if (HasRules(NodeOf(context)) && !checks.empty()) CheckRules().at(checks)(context);
}

bool LowerByRule(Context& context) {
  if (!HasRules(NodeOf(context))) return false;
  const std::string& better = TraitsOf(context)["better"];
  if (!better.empty() && BetterRules().at(better)(context)) return true;
  return IsPlain(NodeOf(context)) ? LowerPlainly(context) : CallKernelByRule(context);
}

int UsesOf(Context& context, int output) {
  return NodeOf(context).attr().at(kUsesAttr).list().i(output);
}

std::optional<tf::Tensor> KnownTensor(Context& context, int input) {
  const tf::XlaExpression& expression = context.InputExpression(input);
  if (expression.kind() == tf::XlaExpression::Kind::kConstant) return expression.constant_value();
  constexpr int64_t kMostElements = 256;
  const XlaOp value = context.Input(input);
  if (!IsStatic(value) || Volume(Bounds(value)) > kMostElements ||
      !context.builder()->IsConstant(value).value_or(false))
    return std::nullopt;
  auto known = context.ConstantInputTensor(input);
  return known.ok() ? std::optional(*std::move(known)) : std::nullopt;
}

bool KnownToPass(Context& context, int input, const std::function<bool(int64_t)>& test) {
  const std::optional<tf::Tensor> known = KnownTensor(context, input);
  if (!known) return false;
  const Array array = ArrayOf(*known);
  return VisitDType(array.dtype, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    if constexpr (std::is_integral_v<T>)
      return std::all_of(array.as<T>(), array.as<T>() + array.size(), test);
    return false;
  });
}

bool IsWorthOwnKernel(Context& context, int64_t elements, int64_t least) {
  return BackEndOf(context).calls_own_kernels() && elements >= least && elements <= INT32_MAX;
}

std::vector<XlaOp> EmitOwnKernel(Context& context, CustomCall call, std::string_view covers) {
  return Explained(std::move(call), context,
                   Concat("the plugin's kernel: it is faster for ", covers))
      .Emit(context);
}

CustomCall& Explained(CustomCall&& call, Context& context, std::string_view choice) {
  return call.Explain(NodeOf(context).name(), NodeOf(context).op(), choice);
}

}  // namespace txo
