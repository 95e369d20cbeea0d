#include "cc/passes/program.h"

#include "cc/launch/dynamic_nodes.h"
#include "cc/lowering/token.h"
#include "cc/passes/counted_loops.h"
#include "xla/tsl/lib/strings/proto_serialization.h"

namespace txo {
namespace {

constexpr char kTokenArgument[] = "txo_token";

// A failure ends a loop, unless it is a counted one.
enum class Place { kEntry, kLoopBody, kLoopCondition, kCountedBody, kCountedCondition, kBranch };

class ProgramMaker {
 public:
  ProgramMaker(const Functions& flat, bool on_accelerator)
      : is_part_(flat.function(0).attr().contains(kPartAttr)) {
    program_.on_accelerator = on_accelerator;
    program_.functions = flat;
    for (tf::FunctionDef& function : *program_.functions.mutable_function()) {
      by_name_[function.signature().name()] = &function;
      for (const char* attr : {kSavedPlanAttr, kOriginAttr}) function.mutable_attr()->erase(attr);
      for (tf::NodeDef& node : *function.mutable_node_def())
        node.mutable_attr()->erase(kOriginAttr);
    }
  }

  Program Make(const std::vector<DynamicAxis>& dynamic_axes) && {
    tf::FunctionDef& entry = *program_.functions.mutable_function(0);
    for (const DynamicAxis& dynamic : dynamic_axes) MakeDynamic(entry, dynamic);
    if (program_.on_accelerator) MarkDynamicNodes(program_.functions);
    program_.has_token = Survey(entry) || !dynamic_axes.empty();
    program_.changed |= program_.has_token;
    if (program_.on_accelerator && program_.has_token)
      counting_ = CountingConditions(program_.functions);
    if (has_dynamic_values_) PadResults(entry);
    Rewrite(entry, Place::kEntry, false);
    for (const HostCallSite& site : program_.sites) {
      if (!site.function.empty()) ChainHostFunction(program_.functions, site.function);
    }
    NameByContent(entry);
    return std::move(program_);
  }

 private:
  // Returns whether the function needs a token.
  bool Survey(tf::FunctionDef& function) {
    bool needs_token = false;
    for (tf::NodeDef& node : *function.mutable_node_def()) {
      if (IsLoop(node) || IsBranch(node)) {
        for (const auto* callee : FunctionAttrs(node))
          needs_token |= Survey(*by_name_.at(callee->name()));
      }
      program_.may_wait |= absl::StartsWith(node.op(), "Collective");
      const Lowering* lowering = LoweringOf(node);
      has_dynamic_values_ |= HasDynamicResult(node) && (lowering || is_part_);
      if (!lowering) {
        draws_random_numbers_ |= OpDefOf(node).is_stateful() && node.attr().contains("seed");
        continue;
      }
      program_.changed |= lowering->role == Role::kPure;
      program_.may_wait |= Waits(node);
      needs_token |= lowering->role == Role::kChecked || lowering->role == Role::kWaits;
      // Lowerings tell an accelerator by its token.
      needs_token |= lowering->role == Role::kPure && program_.on_accelerator;
    }
    return needs_token;
  }

  const Lowering* LoweringOf(const tf::NodeDef& node) const {
    return FindLowering(node, program_.on_accelerator);
  }

  bool Waits(tf::NodeDef& node) const {
    if (IsLoop(node) || IsBranch(node)) {
      for (const auto* callee : FunctionAttrs(node)) {
        for (tf::NodeDef& inner : *by_name_.at(callee->name())->mutable_node_def()) {
          if (Waits(inner)) return true;
        }
      }
    }
    const Lowering* lowering = LoweringOf(node);
    return lowering && lowering->role == Role::kWaits && !SkipsIfFirst(node);
  }

  static bool SkipsIfFirst(const tf::NodeDef& node) {
    return node.op() == "TxoOutsideCall" && Attr<bool>(node, "skip_if_first");
  }

  // XLA caches executables by function name, so equal programs get equal names. A program that
  // draws random numbers keeps its own, and with it a stream of its own.
  void NameByContent(tf::FunctionDef& entry) {
    for (tf::NodeDef* key : keys_) SetAttr(*key, "value", tf::Tensor(int64_t{0}));
    std::string& name = *entry.mutable_signature()->mutable_name();
    if (!draws_random_numbers_)
      name.erase(std::remove_if(name.begin(), name.end(), absl::ascii_isdigit), name.end());
    name = Concat(name, "_txo_", tsl::DeterministicProtoHash64(program_.functions));
  }

  static void MakeDynamic(tf::FunctionDef& entry, const DynamicAxis& dynamic) {
    const tf::OpDef::ArgDef argument = entry.signature().input_arg(dynamic.argument);
    const std::string size = Concat("txo_size_", dynamic.argument, "_", dynamic.axis);
    const std::string sized = size + "_applied:output:0";
    for (tf::NodeDef& node : *entry.mutable_node_def()) {
      absl::c_replace(*node.mutable_input(), argument.name(), sized);
    }
    for (auto& [name, value] : *entry.mutable_ret()) {
      if (value == argument.name()) value = sized;
    }
    entry.mutable_arg_attr()->erase(dynamic.argument);
    AddArgument(entry, size, tf::DT_INT32);
    tf::NodeDef& node = AddNode(entry, size + "_applied", "_TxoWithSize", {argument.name(), size});
    SetAttr(node, "T", argument.type());
    SetAttr(node, "axis", dynamic.axis);
  }

  void PadResults(tf::FunctionDef& entry) {
    std::vector<std::string> values;
    std::vector<tf::DataType> types;
    for (int i = 0; i < entry.signature().output_arg_size(); ++i) {
      const tf::OpDef::ArgDef& result = entry.signature().output_arg(i);
      if (!FindDType(result.type())) continue;
      const std::string padded = Concat("txo_results:padded:", values.size());
      values.push_back(std::exchange(entry.mutable_ret()->at(result.name()), padded));
      types.push_back(result.type());
      program_.padded_results.push_back(i);
    }
    if (values.empty()) return;
    SetAttr(AddNode(entry, "txo_results", "_TxoPadResults", values), "T", types);
    AddResult(entry, "txo_result_sizes", tf::DT_INT64, "txo_results:sizes:0");
  }

  void Rewrite(tf::FunctionDef& function, Place place, bool ends_with_poll) {
    google::protobuf::RepeatedPtrField<tf::NodeDef> nodes;
    nodes.Swap(function.mutable_node_def());
    const bool threads_token = program_.has_token;
    std::string token = kTokenArgument;
    if (threads_token)
      AddArgument(function, token, place == Place::kEntry ? tf::DT_INT64 : tf::DT_RESOURCE);
    if (threads_token && place == Place::kEntry) {
      SetAttr(AddNode(function, "txo_begin", "_TxoBegin", {token}), "on_accelerator",
              program_.on_accelerator);
      AddNode(function, "txo_handle", "_TxoToken");
      token = "txo_handle:token:0";
    }

    for (const tf::NodeDef& original : nodes) {
      tf::NodeDef& node = *function.add_node_def() = original;
      if (IsLoop(node) || IsBranch(node)) RewriteControlFlow(function, node, token);
      if (absl::EndsWith(node.op(), "HostCompute") || node.op() == "TxoOutsideCall") {
        NumberHostCall(function, node);
      }
    }

    if (ends_with_poll) AddNode(function, "txo_poll", "_TxoPoll");
    if (threads_token && place == Place::kEntry && program_.on_accelerator) {
      // Stateless nodes can change the token too.
      std::vector<std::string> earlier;
      for (const tf::NodeDef& node : function.node_def()) {
        if (LoweringOf(node) || IsLoop(node) || IsBranch(node))
          earlier.push_back("^" + node.name());
      }
      AddNode(function, "txo_end", "_TxoEnd", earlier);
      AddResult(function, "txo_token_out", tf::DT_INT64, "txo_end:token:0");
    }
    if (threads_token && (place == Place::kLoopBody || place == Place::kCountedBody)) {
      AddResult(function, "txo_token_out", tf::DT_RESOURCE, token);
    }
    if (threads_token && place == Place::kLoopCondition) {
      std::string& proceed = function.mutable_ret()->begin()->second;
      AddNode(function, "txo_proceed", "_TxoIfHealthy", {proceed});
      proceed = "txo_proceed:output:0";
    }
    for (tf::NodeDef& node : *function.mutable_node_def()) Label(node, place);
    ChainStatefulNodes(function);
  }

  void Label(tf::NodeDef& node, Place place) const {
    const Lowering* lowering = LoweringOf(node);
    if (!lowering || (!program_.has_token && lowering->role != Role::kPure)) return;
    SetAttr(node, "_kernel", kKernelLabel);
    if (place == Place::kEntry || place == Place::kLoopBody)
      SetAttr(node, kEnteredHealthyAttr, true);
    // Stateless nodes are not in the chain, but need the token to exist.
    if (program_.has_token && place == Place::kEntry && node.op() != "_TxoBegin" &&
        node.op() != "_TxoToken") {
      node.add_input("^txo_begin");
    }
  }

  void RewriteControlFlow(tf::FunctionDef& function, tf::NodeDef& node, const std::string& token) {
    auto& attrs = *node.mutable_attr();
    bool condition_has_effects = false;
    if (IsLoop(node)) {
      tf::FunctionDef& condition = *by_name_.at(attrs.at("cond").func().name());
      condition_has_effects = Survey(condition);
      // An accelerator runs a loop without the host only if XLA can count its turns.
      const bool counted =
          counting_.count(condition.signature().name()) && !condition_has_effects && !Waits(node);
      Rewrite(condition, counted ? Place::kCountedCondition : Place::kLoopCondition, false);
      Rewrite(*by_name_.at(attrs.at("body").func().name()),
              counted ? Place::kCountedBody : Place::kLoopBody, condition_has_effects);
    } else {
      for (const auto* branch : FunctionAttrs(node))
        Rewrite(*by_name_.at(branch->name()), Place::kBranch, false);
    }
    if (!program_.has_token) return;

    AddDataInput(node, token);
    attrs.at(IsLoop(node) ? "T" : "Tin").mutable_list()->add_type(tf::DT_RESOURCE);
    for (const char* shapes : {"output_shapes", "_output_shapes"}) {
      if (IsLoop(node) && attrs.contains(shapes) && attrs.at(shapes).list().shape_size() > 0) {
        attrs.at(shapes).mutable_list()->add_shape();
      }
    }
    if (condition_has_effects) {
      node.set_op(std::string(absl::StripPrefix(node.op(), "Stateless")));
      AddNode(function, node.name() + "/txo_poll", "_TxoPoll");
    }
  }

  // What a host call calls stays out of the HLO, so that retraced functions share an executable.
  void NumberHostCall(tf::FunctionDef& function, tf::NodeDef& node) {
    if (node.op() == "XlaHostCompute" || !LoweringOf(node)) return;
    HostCallSite site{node.name()};
    SetAttr(node, "skip_if_first", SkipsIfFirst(node));
    if (node.op() == "TxoOutsideCall") {
      site.function = node.attr().at("f").func().name();
      node.mutable_attr()->erase("f");
    } else {
      const auto key = absl::c_find_if(*function.mutable_node_def(), [&](const tf::NodeDef& other) {
        return other.op() == "Const" && other.name() + ":output:0" == node.input(0);
      });
      if (key == function.mutable_node_def()->end()) return;
      site.python_key = Attr<tf::Tensor>(*key, "value").flat<int64_t>()(0);
      node.mutable_input()->DeleteSubrange(0, 1);
      keys_.push_back(&*key);
    }
    site.arguments = node.input_size();
    node.set_op(node.op() == "TxoPureHostCompute" ? "_TxoPureHostCall" : "_TxoHostCall");
    SetAttr(node, "site", int64_t(program_.sites.size()));
    program_.sites.push_back(site);
  }

  const bool is_part_;
  Program program_;
  std::map<std::string, tf::FunctionDef*> by_name_;
  std::set<std::string> counting_;
  std::vector<tf::NodeDef*> keys_;
  bool has_dynamic_values_ = false;
  bool draws_random_numbers_ = false;
};

}  // namespace

Program MakeProgram(const Functions& flat, const std::vector<DynamicAxis>& dynamic_axes,
                    bool on_accelerator) {
  return ProgramMaker(flat, on_accelerator).Make(dynamic_axes);
}

}  // namespace txo
