// After a failure, a write leaves its variable as it was.
#include "cc/lowering/custom_call.h"
#include "cc/lowering/hlo_view.h"
#include "cc/lowering/scatter_add.h"
#include "cc/lowering/token.h"

namespace txo {
namespace {

// If `updated` is `old` with some parts changed, the same with the changes made only if `healthy`.
// Selecting between the two would copy the whole variable.
std::optional<XlaOp> GuardParts(XlaOp updated, XlaOp old, XlaOp healthy) {
  updated = Unwrapped(updated);
  if (updated.IsIdenticalTo(Unwrapped(old))) return old;
  const auto guarded = [&](XlaOp value, XlaOp otherwise) {
    return xla::Select(healthy, value, otherwise);
  };
  const auto all = [](XlaOp like, int64_t number) {
    return WithSizesOf(xla::Broadcast(xla::ScalarLike(like, number), Bounds(like)), 0, like, 0);
  };

  if (Is(updated, "scatter") && InstructionOf(updated).operand_ids_size() == 3) {
    const auto base = GuardParts(OperandOf(updated, 0), old, healthy);
    const XlaOp indices = OperandOf(updated, 1);
    if (!base || !xla::primitive_util::IsSignedIntegralType(TypeOf(indices))) return std::nullopt;
    // A scatter leaves out indices that are out of range.
    return WithOperands(updated, {{0, *base}, {1, guarded(indices, all(indices, -1))}});
  }
  if (Is(updated, "dynamic-update-slice")) {
    const auto base = GuardParts(OperandOf(updated, 0), old, healthy);
    const XlaOp slice = OperandOf(updated, 1);
    if (!base || !IsStatic(slice)) return std::nullopt;
    std::vector<XlaOp> starts;
    for (int axis = 0; axis < Rank(updated); ++axis) starts.push_back(OperandOf(updated, 2 + axis));
    const XlaOp before = xla::DynamicSlice(*base, starts, Bounds(slice));
    return xla::DynamicUpdateSlice(*base, guarded(slice, before), starts);
  }
  if (IsCallOf<target::ChangeRows>(updated) || IsCallOf<target::AddRows>(updated)) {
    const auto base = GuardParts(OperandOf(updated, 1), old, healthy);
    const XlaOp sizes = OperandOf(updated, 0);
    if (base) return WithOperands(updated, {{0, guarded(sizes, all(sizes, 0))}, {1, *base}});
  }
  return std::nullopt;
}

void LowerGuarded(Context& context) {
  std::vector<std::pair<tf::XlaResource*, XlaOp>> before;
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (context.input_type(i) != tf::DT_RESOURCE) continue;
    tf::XlaResource* variable;
    ThrowIfError(context.GetResourceInput(i, &variable));
    if (variable->initialized()) before.emplace_back(variable, variable->value());
  }
  if (!FuseScatterAdd(context)) LowerAsStock(context);
  if (KnownHealthy(context)) return;
  const XlaOp healthy = Healthy(context);
  for (const auto& [variable, old] : before) {
    const XlaOp updated = variable->value();
    const auto parts = GuardParts(updated, old, healthy);
    ThrowIfError(variable->SetValue(parts ? *parts : xla::Select(healthy, updated, old)));
  }
}

[[maybe_unused]] const bool kWritesRegistered = [] {
  for (const std::string& op : OpTraits::ListedOps()) {
    if (OpTraits::Of(op)["effect"] == "writes" && tf::GetResourceOpInfoForOp(op))
      Register({op}, LowerGuarded, Role::kCompanion);
  }
  return true;
}();

}  // namespace
}  // namespace txo
