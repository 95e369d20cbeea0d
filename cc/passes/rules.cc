#include "cc/passes/rules.h"

#include "cc/lowering/rules/rules.h"

namespace txo {

// Every `for` over a `tf.range` divides by its step, and should not need a token for that.
static bool DividesByConstant(const tf::NodeDef& node, const std::set<std::string>& without_zeros) {
  return OpTraits::Of(node)["checks"] == "divisor" && without_zeros.count(NodeName(node.input(1)));
}

static bool IsNonZeroInteger(const tf::NodeDef& node) {
  if (node.op() != "Const") return false;
  const tf::TensorProto& value = node.attr().at("value").tensor();
  return (value.int_val_size() == 1 && value.int_val(0) != 0) ||
         (value.int64_val_size() == 1 && value.int64_val(0) != 0);
}

void MarkRules(Functions& flat, tf::FunctionDef& function) {
  absl::flat_hash_map<std::string, int> uses = UsesOfValues(function);

  // Values that a convolution's kernel can go on to change before it stores them.
  absl::flat_hash_set<std::string> open;
  std::set<std::string> without_zeros;
  const auto is_open = [&](const std::string& value) {
    return open.contains(value) && uses[value] == 1;
  };
  for (tf::NodeDef& node : *function.mutable_node_def()) {
    for (tf::FunctionDef* body : BodiesOf(flat, node)) MarkRules(flat, *body);
    if (IsNonZeroInteger(node)) without_zeros.insert(node.name());
    if (node.op() == "Identity" && is_open(node.input(0))) open.insert(OutputNames(node)[0]);
    const std::string& better = OpTraits::Of(node)["better"];
    const auto followed = absl::c_find_if(node.input(), is_open);
    const bool follows = better == "epilogue" && followed != node.input().end();
    if (better == "epilogue" && !follows && !IsPlain(node)) continue;
    if (!RulesApply(node) || DividesByConstant(node, without_zeros)) continue;
    if (follows) SetAttr(node, kFollowsAttr, int64_t(followed - node.input().begin()));
    if (follows || better == "convolve") open.insert(OutputNames(node)[0]);
    std::vector<int> counts;
    for (const std::string& output : OutputNames(node)) counts.push_back(uses[output]);
    SetAttr(node, kUsesAttr, counts);
  }
}

}  // namespace txo
