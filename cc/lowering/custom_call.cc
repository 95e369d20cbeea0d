#include "cc/lowering/custom_call.h"

#include "cc/lowering/back_end.h"
#include "cc/lowering/resources.h"
#include "cc/lowering/rules/rules.h"
#include "cc/lowering/token.h"
#include "cc/runtime/ffi/registry.h"
#include "xla/ffi/api/ffi.h"

namespace xla::ffi {
const XLA_FFI_Api* GetXlaFfiApi();
}

namespace txo {
namespace {

[[maybe_unused]] const bool kHandlersRegistered = [] {
  for (const auto& targets : {CpuTargets(), StagedTargets()}) {
    for (const FfiTarget& target : targets) {
      xla::ffi::Ffi::RegisterStaticHandler(xla::ffi::GetXlaFfiApi(), target.name, target.platform,
                                           target.handler);
    }
  }
  return true;
}();

// An MLIR string literal. Users' text stays text.
std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (unsigned char c : text) {
    const bool plain = absl::ascii_isprint(c) && c != '"' && c != '\\';
    quoted += plain ? std::string(1, c) : absl::StrFormat("\\%02X", c);
  }
  return quoted + "\"";
}

xla::Shape RowMajor(xla::PrimitiveType type, const Shape& bounds) {
  return xla::ShapeUtil::MakeShapeWithDescendingLayout(type, bounds);
}

}  // namespace

std::string StockOpOf(const tf::NodeDef& node) {
  std::string op = node.op();
  tf::TryGetNodeAttr(node, "_txo_stock_op", &op);
  return op;
}

std::string ErrorOrigin(const tf::NodeDef& node, bool adds_check) {
  const std::string op = StockOpOf(node), origin = Concat("\n\t [[{{node ", node.name(), "}}]]");
  const bool checks_padding = node.attr().contains(kGuardedAttr) && HasStockLowering(node);
  const OpTraits& traits = OpTraits::Of(op);
  if (!adds_check && !traits.Has("unchecked") && !checks_padding && !HasRules(node)) return origin;
  const bool gathers = absl::StartsWith(traits["checks"], "gather");
  return Concat(origin, "\nStock XLA does not check this; TF_XLA_OPS_KEEP_STOCK=", op,
                " restores it.",
                gathers ? " If a padded txo.where gives the indices, pass it fill_value=0." : "");
}

void CustomCall::Set(const char* attribute, bool value) {
  attributes_.push_back(Concat(attribute, " = ", value ? "true" : "false"));
}

void CustomCall::Set(const char* attribute, int64_t value) {
  attributes_.push_back(Concat(attribute, " = ", value, " : i64"));
}

void CustomCall::Set(const char* attribute, std::string_view value) {
  attributes_.push_back(Concat(attribute, " = ", Quoted(value)));
}

void CustomCall::Set(const char* attribute, Integers value) {
  if (value.size == 0) return;
  const std::string elements = absl::StrJoin(value.data, value.data + value.size, ", ");
  attributes_.push_back(Concat(attribute, " = array<i64: ", elements, ">"));
}

CustomCall& CustomCall::Explain(std::string_view node, std::string_view op,
                                std::string_view choice) {
  Set("choice", std::string_view(Concat(node, " ", op, " ", choice)));
  return *this;
}

std::string CustomCall::AttributeText() const {
  return Concat("{", absl::StrJoin(attributes_, ", "), "}");
}

CustomCall& CustomCall::InPlaceOf(int operand) { return Reuse(operand, results_.size() - 1); }

CustomCall& CustomCall::Reuse(int operand, int result) {
  reuses_.emplace_back(operand, result);
  return *this;
}

CustomCall& CustomCall::Droppable() {
  has_side_effect_ = false;
  return *this;
}

void CustomCall::Stage(bool synchronize) {
  name_ += target::kStagedSuffix;
  token_in_place_ = true;
  Set("synchronize", synchronize);
}

std::vector<XlaOp> CustomCall::EmitEffect(Context& context) {
  BackEndOf(context).PrepareEffect(context, *this);
  if (NodeOf(context).attr().contains(kLendsAttr)) OfferVariables(context, *this);
  return Emit(context);
}

std::vector<XlaOp> CustomCall::Emit(Context& context) const {
  std::vector<XlaOp> inputs;
  std::vector<xla::Shape> input_shapes, result_shapes;
  if (has_token_) {
    inputs.push_back(TokenOf(context).value());
    result_shapes.push_back(RowMajor(xla::S64, Bounds(inputs[0])));
  }
  absl::c_transform(operands, std::back_inserter(inputs), Padded);
  for (XlaOp input : inputs) input_shapes.push_back(RowMajor(TypeOf(input), Bounds(input)));
  for (const Spec& result : results_) {
    TensorShapeOf(result.shape);  // Throws where XLA would abort.
    result_shapes.push_back(RowMajor(TypeOf(result.dtype), result.shape));
  }
  // XLA passes nested buffers one by one, and a lone result needs no tuple.
  const bool lone = result_shapes.size() == 1;
  std::vector<std::pair<xla::ShapeIndex, std::pair<int64_t, xla::ShapeIndex>>> aliases;
  const auto reuse = [&](int64_t operand, int64_t result) {
    aliases.push_back({lone ? xla::ShapeIndex{} : xla::ShapeIndex{result}, {operand, {}}});
  };
  for (const auto& [operand, result] : reuses_) reuse(operand + has_token_, result + has_token_);
  if (token_in_place_) reuse(0, 0);

  CustomCall with_origin = *this;
  with_origin.Set("origin", std::string_view(ErrorOrigin(NodeOf(context))));
  const XlaOp call = xla::CustomCallWithLayout(
      context.builder(), name_, inputs,
      lone ? result_shapes[0] : xla::ShapeUtil::MakeTupleShape(result_shapes), input_shapes,
      with_origin.AttributeText(), has_side_effect_, aliases, nullptr, xla::SCHEDULE_NONE,
      xla::API_VERSION_TYPED_FFI);
  std::vector<XlaOp> results;
  for (size_t i = 0; i < result_shapes.size(); ++i)
    results.push_back(lone ? call : xla::GetTupleElement(call, i));
  if (has_token_) {
    ThrowIfError(TokenOf(context).SetValue(results[0]));
    results.erase(results.begin());
  }
  return results;
}

}  // namespace txo
