#include "cc/lowering/custom_call.h"

#include "cc/lowering/hlo_view.h"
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

bool IsEmptyOrTrue(XlaOp value) {
  if (Volume(Bounds(value)) == 0) return true;
  value = Unwrapped(value);
  return Is(value, "constant") && TypeOf(value) == xla::PRED && Rank(value) == 0 &&
         InstructionOf(value).literal().preds(0);
}

std::vector<XlaOp> EmitCall(Context& context, const CustomCall& call, bool has_side_effect) {
  std::vector<XlaOp> operands;
  std::vector<xla::Shape> operand_shapes, result_shapes;
  for (XlaOp operand : call.operands) {
    operands.push_back(Padded(operand));
    operand_shapes.push_back(RowMajor(TypeOf(operand), Bounds(operand)));
  }
  for (const Spec& result : call.results) {
    TensorShapeOf(result.shape);  // Throws where XLA would abort.
    result_shapes.push_back(RowMajor(TypeOf(result.dtype), result.shape));
  }
  // XLA passes nested buffers one by one, and a lone result needs no tuple.
  const bool lone = result_shapes.size() == 1;
  std::vector<std::pair<xla::ShapeIndex, std::pair<int64_t, xla::ShapeIndex>>> aliases;
  const auto reuse = [&](int64_t operand, int64_t result) {
    aliases.push_back({lone ? xla::ShapeIndex{} : xla::ShapeIndex{result}, {operand, {}}});
  };
  if (call.operand_reused_as_result >= 0)
    reuse(call.operand_reused_as_result, call.results.size() - 1);
  std::string name = call.target, staging;
  if (OnAccelerator(context)) {
    reuse(0, 0);
    name += target::kStagedSuffix;
    const bool synchronize = HasUnreportedChecks(context) ||
                             !std::all_of(operands.begin() + 1, operands.end(), IsEmptyOrTrue);
    staging = synchronize ? ", synchronize = true" : ", synchronize = false";
  }
  // An empty array attribute would have no element type.
  const std::string options = call.options.empty() ? "0" : absl::StrJoin(call.options, ", ");
  const XlaOp result = xla::CustomCallWithLayout(
      context.builder(), name, operands,
      lone ? result_shapes[0] : xla::ShapeUtil::MakeTupleShape(result_shapes), operand_shapes,
      Concat("{options = array<i64: ", options, ">, key = ", Quoted(call.key),
             ", origin = ", Quoted(ErrorOrigin(NodeOf(context))), staging, "}"),
      has_side_effect, aliases, nullptr, xla::SCHEDULE_NONE, xla::API_VERSION_TYPED_FFI);
  if (lone) return {result};
  std::vector<XlaOp> results;
  for (size_t i = 0; i < result_shapes.size(); ++i)
    results.push_back(xla::GetTupleElement(result, i));
  return results;
}

}  // namespace

std::string ErrorOrigin(const tf::NodeDef& node) {
  std::string op = node.op();
  tf::TryGetNodeAttr(node, "_txo_stock_op", &op);
  const std::string origin = Concat("\n\t [[{{node ", node.name(), "}}]]");
  const auto is = [&](const char* prefix) { return absl::StartsWith(op, prefix); };
  if (!absl::c_any_of(std::array{"UnsortedSegment", "Arg", "Assert", "CheckNumerics"}, is))
    return origin;
  return Concat(origin, "\nStock XLA does not check this; TF_XLA_OPS_KEEP_STOCK=", op,
                " restores it.");
}

std::vector<XlaOp> CustomCall::Emit(Context& context) const {
  return EmitCall(context, *this, false);
}

std::vector<XlaOp> CustomCall::EmitWithToken(Context& context, bool has_side_effect) const {
  tf::XlaResource& token = TokenOf(context);
  CustomCall call = *this;
  call.operands.insert(call.operands.begin(), token.value());
  call.results.insert(call.results.begin(), {DType::kInt64, Bounds(token.value())});
  if (call.operand_reused_as_result >= 0) ++call.operand_reused_as_result;
  std::vector<XlaOp> results = EmitCall(context, call, has_side_effect);
  ThrowIfError(token.SetValue(results[0]));
  results.erase(results.begin());
  return results;
}

}  // namespace txo
