#ifndef TXO_PASSES_HOST_CALLS_H_
#define TXO_PASSES_HOST_CALLS_H_

#include "cc/passes/functions.h"

namespace txo {

struct HostCallSite {
  std::string node;
  int64_t python_key = -1;
  std::string function;  // Empty for a Python callable.
  int arguments = 0;
  bool may_keep_arguments = true;  // Otherwise it can read XLA's own buffers.
};

// Replaces what each host call calls by its place in the list that this returns. That keeps it out
// of the HLO, so that retraced functions share an executable.
std::vector<HostCallSite> NumberHostCalls(Functions& flat);

// Whether the node is a check that reaches the host only when it fails.
bool IsHostCheck(const tf::NodeDef& node);

}  // namespace txo

#endif  // TXO_PASSES_HOST_CALLS_H_
