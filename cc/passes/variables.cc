#include "cc/passes/variables.h"

#include "cc/lowering/resources.h"

namespace txo {
namespace {

bool UsesVariables(const tf::NodeDef& node) {
  const std::string& effect = OpTraits::Of(node)["effect"];
  return effect == "reads" || effect == "writes";
}

// The function that a driver's part, or an outside call, runs. Null for another node.
tf::FunctionDef* CalleeOf(Functions& flat, const tf::NodeDef& node) {
  if (OpTraits::Of(node)["control"] != "call") return nullptr;
  return &FindFunction(flat, node.attr().at("f").func().name());
}

// For each resource in a function, the argument that it is.
class ResourceArguments {
 public:
  ResourceArguments(Functions& flat, const tf::FunctionDef& function) {
    for (int i = 0; i < function.signature().input_arg_size(); ++i) {
      const auto& argument = function.signature().input_arg(i);
      if (argument.type() == tf::DT_RESOURCE) arguments_[argument.name()] = i;
    }
    for (const tf::NodeDef& node : function.node_def()) {
      if (!absl::c_any_of(node.input(), [&](const std::string& input) { return Find(input); }))
        continue;
      const std::vector<std::string> outputs = OutputNames(node);
      const std::vector<int> sources = InputsPassedOn(flat, node, outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (sources[i] < 0) continue;
        if (const auto argument = Find(node.input(sources[i]))) arguments_[outputs[i]] = *argument;
      }
    }
  }

  std::optional<int> Find(const std::string& value) const {
    const auto found = arguments_.find(value);
    return found == arguments_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  // For each output that may be a resource, the input that it is, or -1.
  static std::vector<int> InputsPassedOn(Functions& flat, const tf::NodeDef& node, int outputs) {
    std::vector<int> sources(outputs, -1);
    const tf::FunctionDef* callee = IsBranch(node) ? BodiesOf(flat, node)[0] : CalleeOf(flat, node);
    if (callee) {
      const ResourceArguments inner(flat, *callee);
      for (int i = 0; i < outputs; ++i) {
        if (const auto argument = inner.Find(ResultOf(*callee, i)))
          sources[i] = *argument + IsBranch(node);
      }
    } else if (IsLoop(node) || node.op() == "Identity" || node.op() == "IdentityN") {
      std::iota(sources.begin(), sources.end(), 0);
    }
    return sources;
  }

  std::map<std::string, int> arguments_;
};

class VariableLender {
 public:
  explicit VariableLender(Functions& flat) : flat_(flat) {}

  // Where the function is entered, its variables are `current`, or the host may have written them.
  // What a loop's condition does to a variable is not `lasting`.
  void Rewrite(tf::FunctionDef& function, bool current, bool lasting) {
    const ResourceArguments resources(flat_, function);
    std::map<int, Variable> variables;
    for (int i = 0; i < function.signature().input_arg_size(); ++i) {
      if (function.signature().input_arg(i).type() == tf::DT_RESOURCE)
        variables[i].current = current;
    }
    std::map<std::string, int> values_read;
    for (tf::NodeDef& node : TakeNodes(function)) {
      const bool lends = LetsHostTouchVariables(flat_, node);
      std::set<int> handles, read;
      for (const std::string& input : node.input()) {
        if (const auto argument = resources.Find(input)) handles.insert(*argument);
        if (values_read.count(input)) read.insert(values_read[input]);
      }
      if (lends) {
        Lend(function, node, handles, lasting);
        for (auto& [argument, variable] : variables) variable.current = false;
      } else if (AnyNodeIn(flat_, node, UsesVariables)) {
        for (int argument : handles) Refresh(function, argument, variables[argument], lasting);
        if (node.op() == "ReadVariableOp" && !handles.empty()) {
          values_read[OutputNames(node)[0]] = *handles.begin();
        } else {
          read.insert(handles.begin(), handles.end());
        }
      }
      for (int argument : read) variables[argument].AddReader(node);
      *function.add_node_def() = std::move(node);
    }
  }

 private:
  struct Variable {
    bool current;
    // The results of the nodes that have read it since its last refresh.
    std::vector<std::string> readers;
    std::vector<tf::DataType> reader_types;

    void AddReader(const tf::NodeDef& node) {
      const tf::DataTypeVector types = OutputTypes(node);
      const auto first = absl::c_find_if(types, FindDType);
      if (first == types.end() || OpTraits::Of(node).Has("shape_query")) return;
      readers.push_back(OutputNames(node)[first - types.begin()]);
      reader_types.push_back(*first);
    }
  };

  void Refresh(tf::FunctionDef& function, int argument, Variable& variable, bool lasting) {
    if (variable.current) return;
    variable.readers.insert(variable.readers.begin(),
                            function.signature().input_arg(argument).name());
    tf::NodeDef& refresh =
        AddNode(function, Concat("txo_refresh_", ++added_), "_TxoRefresh", variable.readers);
    SetAttr(refresh, "T", variable.reader_types);
    SetAttr(refresh, "lasting", lasting);
    variable = {true};
  }

  // A loop or a branch needs every variable, even those that it does not use itself.
  void Lend(const tf::FunctionDef& function, tf::NodeDef& node, const std::set<int>& passed,
            bool lasting) {
    if (!IsControlFlow(node)) return SetAttr(node, kLendsAttr, true);
    const std::vector<tf::FunctionDef*> bodies = BodiesOf(flat_, node);
    for (int i = 0; i < function.signature().input_arg_size(); ++i) {
      const auto& argument = function.signature().input_arg(i);
      if (argument.type() != tf::DT_RESOURCE || passed.count(i)) continue;
      const std::string name = Concat("txo_lent_", ++added_);
      PassResource(node, argument.name());
      for (tf::FunctionDef* body : bodies) AddArgument(*body, name, tf::DT_RESOURCE);
      if (IsLoop(node)) AddResult(*bodies[0], name + "_out", tf::DT_RESOURCE, name);
    }
    for (tf::FunctionDef* body : bodies)
      Rewrite(*body, false, lasting && (IsBranch(node) || body == bodies[0]));
  }

  Functions& flat_;
  int added_ = 0;
};

std::vector<VariableUse> UsesIn(Functions& flat, const tf::FunctionDef& function, bool on_host) {
  std::vector<VariableUse> uses(function.signature().input_arg_size());
  const ResourceArguments resources(flat, function);
  const auto note = [&](const std::string& value, VariableUse use) {
    if (const auto argument = resources.Find(value)) {
      uses[*argument].written |= use.written;
      uses[*argument].gathered_on_host |= use.gathered_on_host;
    }
  };
  for (const tf::NodeDef& node : function.node_def()) {
    std::vector<tf::FunctionDef*> callees = BodiesOf(flat, node);
    if (tf::FunctionDef* callee = CalleeOf(flat, node)) callees.push_back(callee);
    for (const tf::FunctionDef* callee : callees) {
      const auto inner = UsesIn(flat, *callee, on_host && !callee->attr().contains(kPartAttr));
      for (size_t i = 0; i < inner.size(); ++i) note(node.input(i + IsBranch(node)), inner[i]);
    }
    const OpTraits& traits = OpTraits::Of(node);
    if (!callees.empty()) continue;
    for (const std::string& input : node.input())
      note(input, {traits["effect"] == "writes", on_host && traits.Has("gathers")});
  }
  return uses;
}

}  // namespace

bool LetsHostTouchVariables(Functions& flat, const tf::NodeDef& node) {
  return AnyNodeIn(flat, node, [&](const tf::NodeDef& inner) {
    if (const tf::FunctionDef* callee = CalleeOf(flat, inner)) {
      return absl::c_any_of(callee->node_def(), [&](const auto& called) {
        return LetsHostTouchVariables(flat, called);
      });
    }
    return OpTraits::Of(inner).Has("foreign") || OpTraits::Of(inner).Has("waits");
  });
}

bool LendVariables(Functions& flat) {
  tf::FunctionDef& entry = *flat.mutable_function(0);
  const auto lends = [&](const tf::NodeDef& node) {
    return FindLowering(node) && LetsHostTouchVariables(flat, node);
  };
  if (!AnyNodeIn(flat, entry, lends) || !AnyNodeIn(flat, entry, UsesVariables)) return false;
  VariableLender(flat).Rewrite(entry, true, true);
  return true;
}

std::vector<VariableUse> VariableUses(Functions& driver) {
  return UsesIn(driver, driver.function(0), true);
}

}  // namespace txo
