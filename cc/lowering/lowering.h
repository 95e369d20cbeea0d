// How a lowering is registered.
//
// All lowerings carry the kernel label "txo", which the launch puts on the nodes of a function that
// must be compiled. So they work however late the library loads, auto-clustering never sees them,
// and the stock lowering stays at hand.
#ifndef TXO_LOWERING_LOWERING_H_
#define TXO_LOWERING_LOWERING_H_

#include "cc/ops/op_traits.h"
#include "cc/ops/tensors.h"

namespace txo {

using Context = tf::XlaOpKernelContext;
using Lower = void (*)(Context&);  // May throw.

// Marks a node whose operands may have sizes that are known only at run time.
inline constexpr char kGuardedAttr[] = "_txo_guarded";
inline constexpr char kOnAcceleratorAttr[] = "_txo_on_accelerator";
// Marks a node in a loop's body, from where the token is sure to reach the end of the program.
inline constexpr char kInLoopAttr[] = "_txo_in_loop";

enum class Role {
  kPure,
  kCompanion,  // Replaces the stock lowering only in a function that has a token.
  kChecked,    // Can fail, or gives a dynamic size that another lowering checks. Needs a token.
  kWaits,      // Also waits for the host.
};

struct Lowering {
  Lower lower;
  Role role;
};

// Use at namespace scope. `constant_inputs` must be known at compile time; an op with a stock
// lowering has declared its own.
struct Register {
  Register(std::initializer_list<std::string> ops, Lower lower, Role role,
           std::initializer_list<const char*> constant_inputs = {});
};

// Null if the plugin has no lowering for the node's op or dtypes, or TF_XLA_OPS_KEEP_STOCK names
// it.
const Lowering* FindLowering(const tf::NodeDef& node);
bool HasLowering(const std::string& op);
bool HasStockLowering(const tf::NodeDef& node);

// Whether an accelerator keeps XLA's lowering of this node, as long as its sizes are static.
bool AcceleratorKeepsStock(const tf::NodeDef& node);

// Makes the node go through the plugin when it is lowered.
void Label(tf::NodeDef& node, bool on_accelerator);

inline bool IsOnAccelerator(const tf::NodeDef& node) {
  return node.attr().contains(kOnAcceleratorAttr);
}

const tf::NodeDef& NodeOf(const Context& context);
const OpTraits& TraitsOf(const Context& context);

// XLA's own lowering. It sees only static sizes: see padding/guard.h.
void LowerAsStock(Context& context);

// What the node's rules, or else XLA's own lowering, give for it with some operands replaced. Sets
// no output.
std::vector<xla::XlaOp> StockResults(Context& context, const std::map<int, xla::XlaOp>& replaced,
                                     bool by_rule = true);

// XLA cannot see through a custom call, so it could not work out a shape that depends on one. If
// the inputs are small constants and the results are integers, this runs the CPU kernel instead.
bool FoldIfConstant(Context& context);

int64_t ConstantScalar(Context& context, int input);

}  // namespace txo

#endif  // TXO_LOWERING_LOWERING_H_
