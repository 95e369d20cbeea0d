// Small tools for FunctionDefs.
#ifndef TXO_PASSES_FUNCTIONS_H_
#define TXO_PASSES_FUNCTIONS_H_

#include "cc/ops/tensors.h"

namespace txo {

// Attributes that the planner puts on a function; see tf_xla_ops/_planner/graph.py.
inline constexpr char kDriverAttr[] = "_txo_driver";
inline constexpr char kPartAttr[] = "_txo_part";
inline constexpr char kVaryingAttr[] = "_txo_varying";
inline constexpr char kSavedPlanAttr[] = "_txo_plan";
inline constexpr char kOriginAttr[] = "_txo_origin";
inline constexpr char kOutsideAttr[] = "_txo_outside";

// A function, first, and all that it calls.
using Functions = tf::FunctionDefLibrary;

tf::FunctionDef& FindFunction(Functions& functions, const std::string& name);
const tf::OpDef& OpDefOf(const tf::NodeDef& node);

// "node" for "^node" and "node:output:0".
std::string NodeName(absl::string_view input);

void AddFunctions(Functions functions, const tf::StackTracesMap& traces,
                  tf::FunctionLibraryDefinition& library);

bool IsLoop(const tf::NodeDef& node);
bool IsBranch(const tf::NodeDef& node);

// Whether flattening gives the node functions of its own.
bool OwnsFunctions(const tf::NodeDef& node);

// Every function attribute of a node.
std::vector<tf::NameAttrList*> FunctionAttrs(tf::NodeDef& node);

// Appends a node whose data inputs are `inputs`.
tf::NodeDef& AddNode(tf::FunctionDef& function, const std::string& name, const std::string& op,
                     const std::vector<std::string>& inputs = {});

// Keeps the control inputs last.
void AddDataInput(tf::NodeDef& node, const std::string& input);

void AddArgument(tf::FunctionDef& function, const std::string& name, tf::DataType type);
void AddResult(tf::FunctionDef& function, const std::string& name, tf::DataType type,
               const std::string& value);

// Lowering follows edges alone. This chains the stateful nodes in the order of their list.
void ChainStatefulNodes(tf::FunctionDef& function);

// The same for a flat function that runs uncompiled, and for those of its loops and branches.
void ChainHostFunction(Functions& functions, const std::string& name);

}  // namespace txo

#endif  // TXO_PASSES_FUNCTIONS_H_
