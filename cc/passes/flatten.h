#ifndef TXO_PASSES_FLATTEN_H_
#define TXO_PASSES_FLATTEN_H_

#include "cc/passes/functions.h"

namespace txo {

// The form in which the planner and the token pass read a function:
//  - calls are inlined, and each loop, branch and outside call has functions of its own;
//  - nodes are listed in program order, each after its inputs, with no control edges;
//  - no two nodes share a name, even in different functions, so an error names just one;
//  - every other function that is used follows unchanged.
struct Flattened {
  Functions functions;
  tf::StackTracesMap traces;  // By node name.
};

// The stack traces come from the functions of the same names in `traced`, by default `library`.
Flattened Flatten(const tf::FunctionLibraryDefinition& library, const std::string& name,
                  const tf::FunctionLibraryDefinition* traced = nullptr);

}  // namespace txo

#endif  // TXO_PASSES_FLATTEN_H_
