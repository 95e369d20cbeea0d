// Gives products, and the elementwise ops and reductions of large float arrays, to the plugin's
// kernels. It rewrites HLO, where a layer norm or an attention block is the same few instructions
// whichever ops a program wrote it with.
#ifndef TXO_FUSION_FUSE_H_
#define TXO_FUSION_FUSE_H_

#include "cc/ops/tensorflow.h"

namespace xla {
class HloModule;
}

namespace txo {

// For a CPU. Returns whether it has gained anything. The module keeps its meaning in either case.
bool Fuse(xla::HloModule& module);

}  // namespace txo

#endif  // TXO_FUSION_FUSE_H_
