#include "cc/passes/functions.h"

namespace txo {

tf::FunctionDef& FindFunction(Functions& functions, const std::string& name) {
  for (tf::FunctionDef& function : *functions.mutable_function()) {
    if (function.signature().name() == name) return function;
  }
  throw Error(Code::kNotFound, "Function ", name, " is not defined");
}

std::string NodeName(absl::string_view input) {
  absl::ConsumePrefix(&input, "^");
  return std::string(input.substr(0, input.find(':')));
}

const tf::OpDef& OpDefOf(const tf::NodeDef& node) {
  const tf::OpDef* op;
  ThrowIfError(tf::OpRegistry::Global()->LookUpOpDef(node.op(), &op));
  return *op;
}

void AddFunctions(Functions functions, const tf::StackTracesMap& traces,
                  tf::FunctionLibraryDefinition& library) {
  for (tf::FunctionDef& function : *functions.mutable_function()) {
    tf::StackTracesMap own_traces;
    for (const tf::NodeDef& node : function.node_def()) {
      if (const auto trace = traces.find(node.name()); trace != traces.end())
        own_traces.insert(*trace);
    }
    ThrowIfError(library.AddFunctionDef(std::move(function), std::move(own_traces)));
  }
}

bool IsLoop(const tf::NodeDef& node) {
  return node.op() == "While" || node.op() == "StatelessWhile" || node.op() == "XlaWhile";
}

bool IsBranch(const tf::NodeDef& node) {
  const absl::string_view op = absl::StripPrefix(node.op(), "Stateless");
  return op == "If" || op == "Case" || op == "XlaIf";
}

bool OwnsFunctions(const tf::NodeDef& node) {
  return IsLoop(node) || IsBranch(node) || node.op() == "TxoOutsideCall";
}

std::vector<tf::NameAttrList*> FunctionAttrs(tf::NodeDef& node) {
  std::map<std::string, tf::AttrValue*> in_order;
  for (auto& [name, value] : *node.mutable_attr()) in_order[name] = &value;
  std::vector<tf::NameAttrList*> functions;
  for (auto& [name, value] : in_order) {
    if (!value->func().name().empty()) functions.push_back(value->mutable_func());
    for (int i = 0; i < value->list().func_size(); ++i) {
      functions.push_back(value->mutable_list()->mutable_func(i));
    }
  }
  return functions;
}

tf::NodeDef& AddNode(tf::FunctionDef& function, const std::string& name, const std::string& op,
                     const std::vector<std::string>& inputs) {
  tf::NodeDef& node = *function.add_node_def();
  node.set_name(name);
  node.set_op(op);
  for (const std::string& input : inputs) node.add_input(input);
  return node;
}

void AddDataInput(tf::NodeDef& node, const std::string& input) {
  node.add_input(input);
  for (int i = node.input_size() - 1; i > 0 && node.input(i - 1)[0] == '^'; --i) {
    node.mutable_input()->SwapElements(i, i - 1);
  }
}

void AddArgument(tf::FunctionDef& function, const std::string& name, tf::DataType type) {
  tf::OpDef::ArgDef& argument = *function.mutable_signature()->add_input_arg();
  argument.set_name(name);
  argument.set_type(type);
}

void AddResult(tf::FunctionDef& function, const std::string& name, tf::DataType type,
               const std::string& value) {
  tf::OpDef::ArgDef& result = *function.mutable_signature()->add_output_arg();
  result.set_name(name);
  result.set_type(type);
  (*function.mutable_ret())[name] = value;
}

void ChainStatefulNodes(tf::FunctionDef& function) {
  std::string last;
  for (tf::NodeDef& node : *function.mutable_node_def()) {
    if (!OpDefOf(node).is_stateful()) continue;
    if (!last.empty()) node.add_input("^" + last);
    last = node.name();
  }
  if (last.empty()) return;
  function.mutable_signature()->set_is_stateful(true);
  function.mutable_signature()->add_control_output("txo_last");
  (*function.mutable_control_ret())["txo_last"] = last;
}

void ChainHostFunction(Functions& functions, const std::string& name) {
  tf::FunctionDef& function = FindFunction(functions, name);
  ChainStatefulNodes(function);
  for (tf::NodeDef& node : *function.mutable_node_def()) {
    if (!OwnsFunctions(node)) continue;
    for (const tf::NameAttrList* callee : FunctionAttrs(node))
      ChainHostFunction(functions, callee->name());
  }
}

}  // namespace txo
