#ifndef TXO_PASSES_PROGRAM_H_
#define TXO_PASSES_PROGRAM_H_

#include "cc/passes/functions.h"

namespace txo {

struct HostCallSite {
  std::string node;
  int64_t python_key = -1;
  std::string function;  // Empty for a Python callable.
  int arguments = 0;
};

// An axis of an argument that is passed padded, with its live size beside it.
struct DynamicAxis {
  int argument;
  int axis;

  bool operator<(const DynamicAxis& other) const {
    return std::tie(argument, axis) < std::tie(other.argument, other.axis);
  }
};

// A flat function made ready for XLA: its nodes are labelled for the plugin's lowerings, and if any
// of them can fail, a token reaches every loop and branch.
//
// After its own arguments it takes a size per dynamic axis, and then the token. After its own
// results it gives the sizes of those that `padded_results` lists, and on an accelerator the token.
struct Program {
  Functions functions;
  bool on_accelerator = false;
  bool changed = false;
  bool has_token = false;
  bool may_wait = false;
  std::vector<HostCallSite> sites;
  std::vector<int> padded_results;
};

Program MakeProgram(const Functions& flat, const std::vector<DynamicAxis>& dynamic_axes,
                    bool on_accelerator);

}  // namespace txo

#endif  // TXO_PASSES_PROGRAM_H_
