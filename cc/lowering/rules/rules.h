// Where XLA's own lowering is wrong or slow on a CPU.
//
// An op's row in the table of traits names its rules, which are tried in this order:
//   checks=...  adds the checks of values that the CPU kernel makes;
//   better=...  has a kernel of the plugin's own, or other HLO, for some dtypes and shapes;
//   kernel=...  runs TensorFlow's CPU kernel in place, always or above a size.
// Whatever is left keeps XLA's lowering. A rule looks at ops, dtypes and shapes, never at a clock.
#ifndef TXO_LOWERING_RULES_RULES_H_
#define TXO_LOWERING_RULES_RULES_H_

#include "cc/lowering/custom_call.h"

namespace txo {

// Marks a node that has rules, with the number of uses of each of its outputs.
inline constexpr char kUsesAttr[] = "_txo_uses";
// On an elementwise op: the input that comes from a convolution, and that nothing else uses.
inline constexpr char kFollowsAttr[] = "_txo_follows";

// These register a rule under its name in the table. Use them at namespace scope.
struct CheckRule {
  // Operands may have dynamic sizes.
  CheckRule(const char* name, Lower check);
};
struct BetterRule {
  // Sizes are static. `lower` returns false, having set no output, if it does not cover the node.
  BetterRule(const char* name, bool (*lower)(Context&));
};

// For the pass that marks nodes, and for those after it.
bool RulesApply(const tf::NodeDef& node);
bool IsPlain(const tf::NodeDef& node);
inline bool HasRules(const tf::NodeDef& node) { return node.attr().contains(kUsesAttr); }
bool RulesNeedToken(const tf::NodeDef& node);

void CheckByRule(Context& context);

// For a node with exact sizes. Returns false if XLA's lowering is the one to use.
bool LowerByRule(Context& context);

int UsesOf(Context& context, int output);

// The value of a small input that is known at compile time.
std::optional<tf::Tensor> KnownTensor(Context& context, int input);

// Whether an input of integers is known at compile time, and every element passes the test.
bool KnownToPass(Context& context, int input, const std::function<bool(int64_t)>& test);

// Whether a kernel of the plugin's own is worth its call, for work on so many elements.
bool IsWorthOwnKernel(Context& context, int64_t elements, int64_t least);

// `covers` says what the kernel is for.
std::vector<XlaOp> EmitOwnKernel(Context& context, CustomCall call, std::string_view covers);

// Tells `explain` which kernel the call is, and why.
CustomCall& Explained(CustomCall&& call, Context& context, std::string_view choice);

}  // namespace txo

#endif  // TXO_LOWERING_RULES_RULES_H_
