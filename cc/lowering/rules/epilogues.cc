// The elementwise ops that fuse into a convolution before them.
#include "cc/lowering/rules/rules.h"

namespace txo {
namespace {

using target::Slide;

// `value` as a vector, if it varies only along the image's channels.
std::optional<XlaOp> PerChannel(XlaOp value, const Shape& image) {
  const Shape bounds = Bounds(value);
  if (bounds.size() > image.size() || Volume(bounds, 0, std::max<int>(bounds.size() - 1, 0)) != 1)
    return std::nullopt;
  if (Volume(bounds) == 1) return xla::Broadcast(xla::Reshape(value, {}), {image.back()});
  return Volume(bounds) == image.back() ? std::optional(xla::Reshape(value, {image.back()}))
                                        : std::nullopt;
}

// Emits the convolution again with this op in its epilogue. XLA drops the earlier call.
bool LowerEpilogue(Context& context) {
  const tf::NodeDef& node = NodeOf(context);
  int followed;
  if (!tf::TryGetNodeAttr(node, kFollowsAttr, &followed)) return false;
  const XlaOp call = Unwrapped(context.Input(followed));
  if (!IsCallOf<Slide>(call)) return false;
  const auto has = [&](int operand) { return Volume(Bounds(OperandOf(call, operand))) > 0; };
  if (has(Slide::kLimits)) return false;

  std::map<int, XlaOp> changes;
  const std::string& step = TraitsOf(context)["step"];
  if (context.num_inputs() == 1) {
    const float limit = step == "relu6" ? 6 : INFINITY;
    changes[Slide::kLimits] = xla::ConstantR1<float>(context.builder(), {0, limit});
  } else {
    std::string layout = "NHWC";
    tf::TryGetNodeAttr(node, "data_format", &layout);
    const XlaOp other = context.Input(1 - followed);
    const std::optional<XlaOp> vector = PerChannel(other, Bounds(call));
    if (layout != "NHWC") return false;
    if (step == "add" && vector) {
      changes[Slide::kShift] =
          has(Slide::kShift) ? OperandOf(call, Slide::kShift) + *vector : *vector;
    } else if (step == "add" && Bounds(other) == Bounds(call) && !has(Slide::kAddend)) {
      changes[Slide::kAddend] = other;
    } else if (step == "multiply" && vector && !has(Slide::kAddend)) {
      changes[Slide::kScale] =
          has(Slide::kScale) ? OperandOf(call, Slide::kScale) * *vector : *vector;
      if (has(Slide::kShift)) changes[Slide::kShift] = OperandOf(call, Slide::kShift) * *vector;
    } else {
      return false;
    }
  }
  context.SetOutput(0, WithOperands(call, changes));
  return true;
}
const BetterRule kEpilogueRule("epilogue", LowerEpilogue);

}  // namespace
}  // namespace txo
