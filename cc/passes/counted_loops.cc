#include "cc/passes/counted_loops.h"

#include "cc/lowering/lowering.h"

namespace txo {
namespace {

bool KeepsStockLowering(const tf::NodeDef& node) {
  return AcceleratorKeepsStock(node) && !node.attr().contains(kGuardedAttr);
}

// Tracks which values are steady: the same whether or not something has failed.
class LoopCounter {
 public:
  explicit LoopCounter(Functions& flat) : flat_(flat) {}

  // Which results are steady, given which arguments are. A function's last visit is the one that
  // counts.
  std::vector<bool> Visit(const std::string& name, const std::vector<bool>& args) {
    tf::FunctionDef& function = FindFunction(flat_, name);
    absl::flat_hash_map<std::string, bool> steady;
    for (size_t i = 0; i < args.size(); ++i)
      steady[function.signature().input_arg(i).name()] = args[i];
    for (tf::NodeDef& node : *function.mutable_node_def()) {
      std::vector<bool> inputs;
      for (const std::string& input : node.input()) inputs.push_back(steady[NodeName(input)]);
      const Lowering* lowering = FindLowering(node);
      if (IsLoop(node)) {
        VisitLoop(node, inputs);
      } else if (IsBranch(node)) {
        for (const auto* branch : FunctionAttrs(node))
          Visit(branch->name(), {inputs.begin() + 1, inputs.end()});
      } else if (!OpDefOf(node).is_stateful() &&
                 (!lowering || lowering->role < Role::kChecked || KeepsStockLowering(node))) {
        steady[node.name()] =
            OpTraits::Of(node).Has("shape_query") || !absl::c_linear_search(inputs, false);
      }
    }
    std::vector<bool> results;
    for (const auto& result : function.signature().output_arg()) {
      results.push_back(steady[NodeName(function.ret().at(result.name()))]);
    }
    return results;
  }

  std::set<std::string> counting;

 private:
  void VisitLoop(const tf::NodeDef& loop, std::vector<bool> variables) {
    for (std::vector<bool> before; before != variables;) {
      before = variables;
      const std::vector<bool> after = Visit(loop.attr().at("body").func().name(), variables);
      for (size_t i = 0; i < after.size(); ++i) variables[i] = variables[i] && after[i];
    }
    const std::string& condition = loop.attr().at("cond").func().name();
    counting.erase(condition);
    if (Visit(condition, variables).at(0)) counting.insert(condition);
  }

  Functions& flat_;
};

}  // namespace

std::set<std::string> CountingConditions(Functions& flat) {
  LoopCounter counter(flat);
  const tf::OpDef& entry = flat.function(0).signature();
  counter.Visit(entry.name(), std::vector<bool>(entry.input_arg_size(), true));
  return counter.counting;
}

}  // namespace txo
