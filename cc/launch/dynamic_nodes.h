#ifndef TXO_LAUNCH_DYNAMIC_NODES_H_
#define TXO_LAUNCH_DYNAMIC_NODES_H_

#include "cc/passes/functions.h"

namespace txo {

// Whether the op's result can have a size that XLA knows only at run time.
bool HasDynamicResult(const tf::NodeDef& node);

// Puts kMaybeDynamicAttr on the nodes of a flat function that such a result reaches.
void MarkDynamicNodes(Functions& flat);

}  // namespace txo

#endif  // TXO_LAUNCH_DYNAMIC_NODES_H_
