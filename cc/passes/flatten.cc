#include "cc/passes/flatten.h"

namespace txo {
namespace {

// Python lists nodes as it creates them, but a gradient may give an old node a new input. Visiting
// inputs first pulls that input forward, and keeps everything else in place.
std::vector<const tf::NodeDef*> ProgramOrder(const tf::FunctionDef& function) {
  absl::flat_hash_map<std::string, const tf::NodeDef*> unvisited;
  for (const tf::NodeDef& node : function.node_def()) unvisited[node.name()] = &node;
  std::vector<const tf::NodeDef*> order;
  std::vector<std::pair<const tf::NodeDef*, int>> path;
  const auto visit = [&](const std::string& name) {
    if (auto found = unvisited.extract(name)) path.emplace_back(found.mapped(), 0);
  };
  for (const tf::NodeDef& root : function.node_def()) {
    for (visit(root.name()); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < node->input_size()) {
        visit(NodeName(node->input(next++)));
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

class Flattener {
 public:
  Flattener(const tf::FunctionLibraryDefinition& library,
            const tf::FunctionLibraryDefinition& traced)
      : library_(library), traced_(traced) {}

  // Returns the name of the flat copy.
  std::string AddFlat(const std::string& name) {
    const tf::FunctionDef& source = Find(name);
    // Name functions by position, not by TensorFlow's trace counter, so that two traces of one
    // function give the same program.
    const int index = result.functions.function_size();
    tf::FunctionDef& flat = *result.functions.add_function();
    *flat.mutable_signature() = source.signature();
    flat.mutable_signature()->clear_control_output();
    if (index > 0) flat.mutable_signature()->set_name(Concat("txo_function_", index));
    *flat.mutable_attr() = source.attr();
    flat.mutable_attr()->erase("_input_shapes");
    (*flat.mutable_attr())[kFlatAttr].set_b(true);
    *flat.mutable_arg_attr() = source.arg_attr();
    *flat.mutable_resource_arg_unique_id() = source.resource_arg_unique_id();

    std::vector<std::string> args;
    for (const auto& arg : source.signature().input_arg()) {
      args.push_back(arg.name());
      names_.insert(arg.name());
    }
    const std::vector<std::string> results = Inline(source, args, "", false, flat);
    for (size_t i = 0; i < results.size(); ++i) {
      (*flat.mutable_ret())[source.signature().output_arg(i).name()] = results[i];
    }
    return flat.signature().name();
  }

  Flattened result;

 private:
  const tf::FunctionDef& Find(const std::string& name) const {
    if (const tf::FunctionDef* function = library_.Find(name)) return *function;
    throw Error(Code::kNotFound, "Function ", name, " is not defined");
  }

  void AddUnchanged(const std::string& name) {
    if (!library_.Find(name) || !unchanged_.insert(name).second) return;
    *result.functions.add_function() = Find(name);
    for (tf::NodeDef node : Find(name).node_def()) {
      AddUnchanged(node.op());
      for (const tf::NameAttrList* callee : FunctionAttrs(node)) AddUnchanged(callee->name());
    }
  }

  // Appends the nodes of `source`, and returns its results.
  std::vector<std::string> Inline(const tf::FunctionDef& source,
                                  const std::vector<std::string>& args, const std::string& prefix,
                                  bool outside, tf::FunctionDef& target) {
    if (++depth_ > 1000)
      throw InvalidArgument("Function ", source.signature().name(), " calls itself");
    absl::flat_hash_map<std::string, std::string> values, node_names;
    for (size_t i = 0; i < args.size(); ++i)
      values[source.signature().input_arg(i).name()] = args[i];
    const auto resolve = [&](const std::string& input) {
      if (const auto value = values.find(input); value != values.end()) return value->second;
      const std::string node = NodeName(input);
      return node_names[node] + input.substr(node.size());
    };
    const tf::StackTracesMap* traces = traced_.GetStackTraces(source.signature().name());

    for (const tf::NodeDef* node : ProgramOrder(source)) {
      for (const char* attr : {kSavedAnswerAttr, kSavedPlanOfVersion1Attr}) {
        if (depth_ == 1 && node->attr().contains(attr))
          (*target.mutable_attr())[attr] = node->attr().at(attr);
      }
      std::vector<std::string> inputs;
      for (const std::string& input : node->input()) {
        if (input[0] != '^') inputs.push_back(resolve(input));
      }
      const bool partitioned = OpTraits::Of(*node)["control"] == "call" && !OwnsFunctions(*node);
      if (partitioned || library_.Find(node->op())) {
        const tf::FunctionDef& callee =
            Find(partitioned ? node->attr().at("f").func().name() : node->op());
        const auto results = Inline(callee, inputs, prefix + node->name() + "/",
                                    outside || node->attr().contains(kOutsideAttr), target);
        for (size_t i = 0; i < results.size(); ++i) {
          const std::string output =
              partitioned ? Concat("output:", i) : callee.signature().output_arg(i).name() + ":0";
          values[node->name() + ":" + output] = results[i];
        }
        continue;
      }
      if (node->op() == "NoOp") continue;

      std::string name = prefix + node->name();
      while (!names_.insert(name).second) name = Concat(prefix, node->name(), "_", ++clashes_);
      node_names[node->name()] = name;
      if (traces && traces->count(node->name()))
        result.traces.emplace(name, traces->at(node->name()));
      tf::NodeDef& copy = AddNode(target, name, node->op(), inputs);
      copy.set_device(node->device());
      *copy.mutable_attr() = node->attr();
      for (const char* attr : {"_class", kSavedAnswerAttr, kSavedPlanOfVersion1Attr})
        copy.mutable_attr()->erase(attr);
      if (outside) SetAttr(copy, kOutsideAttr, true);
      tf::AddDefaultsToNodeDef(OpDefOf(copy), &copy);
      for (tf::NameAttrList* callee : FunctionAttrs(copy)) {
        if (OwnsFunctions(copy)) {
          callee->set_name(AddFlat(callee->name()));
        } else {
          AddUnchanged(callee->name());
        }
      }
    }

    std::vector<std::string> results;
    for (const auto& output : source.signature().output_arg()) {
      results.push_back(resolve(source.ret().at(output.name())));
    }
    --depth_;
    return results;
  }

  const tf::FunctionLibraryDefinition &library_, &traced_;
  absl::flat_hash_set<std::string> names_;
  int clashes_ = 0;
  std::set<std::string> unchanged_;
  int depth_ = 0;
};

}  // namespace

Flattened Flatten(const tf::FunctionLibraryDefinition& library, const std::string& name,
                  const tf::FunctionLibraryDefinition* traced) {
  Flattener flattener(library, traced ? *traced : library);
  flattener.AddFlat(name);
  return std::move(flattener.result);
}

}  // namespace txo
