// Keeps sizes that are known only at run time away from XLA's own lowerings.
//
// Many of those read the padding, take the bound for the size, or assume that two sizes are equal.
// So a node that such a size reaches is lowered by a rule of this folder, which works on the padded
// buffers and the live sizes, or else the program is refused and planned anew. The planner only
// predicts where this happens; a wrong prediction costs time, never a result.
#ifndef TXO_LOWERING_PADDING_GUARD_H_
#define TXO_LOWERING_PADDING_GUARD_H_

#include "cc/lowering/lowering.h"

namespace txo {

// Marks the BroadcastGradientArgs and the Reshape between which a gradient sums over broadcast
// axes.
inline constexpr char kUnbroadcastsAttr[] = "_txo_unbroadcasts";

// On a guarded node: the ops of the masks that come before it.
inline constexpr char kMasksAttr[] = "_txo_masks";

// Registers a rule under its name in the table of traits. Use at namespace scope.
struct PaddingRule {
  PaddingRule(const char* name, Lower lower);
};

// Whether all operands have static sizes, and all inputs that XLA wants at compile time are known.
bool HasExactSizes(Context& context);

// Returns false, having done nothing, if the stock lowering is right for the node. Otherwise lowers
// it by its rule, or throws.
bool LowerIfPadded(Context& context);

// For a rule that does not cover the node.
Error NeedsExactSizes();

}  // namespace txo

#endif  // TXO_LOWERING_PADDING_GUARD_H_
