// What the library knows about ops, for the bridge, which cannot include TensorFlow's headers.
#ifndef TXO_LAUNCH_OP_DESCRIPTIONS_H_
#define TXO_LAUNCH_OP_DESCRIPTIONS_H_

#include <string>
#include <vector>

#include "cc/kernels/dtype.h"

namespace txo {

// The op's words in the table of traits, and three more: `lowered` if the plugin has a lowering in
// use for it, `kept` if TF_XLA_OPS_KEEP_STOCK names it, and `constant=a,b` for the inputs that XLA
// wants at compile time.
TXO_EXPORT std::vector<std::string> DescribeOp(const std::string& op);

TXO_EXPORT std::vector<std::string> OpsWithTraits();

}  // namespace txo

#endif  // TXO_LAUNCH_OP_DESCRIPTIONS_H_
