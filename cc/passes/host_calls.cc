#include "cc/passes/host_calls.h"

#include "cc/lowering/lowering.h"

namespace txo {
namespace {

void NumberIn(Functions& flat, tf::FunctionDef& function, std::vector<HostCallSite>& sites) {
  std::map<std::string, tf::NodeDef*> constants;
  std::set<tf::NodeDef*> keys;
  for (tf::NodeDef& node : *function.mutable_node_def()) {
    if (node.op() == "Const") constants[node.name()] = &node;
    for (tf::FunctionDef* body : BodiesOf(flat, node)) NumberIn(flat, *body, sites);
    const OpTraits& traits = OpTraits::Of(node);
    if (!(traits.Has("python") || traits["control"] == "call") || !FindLowering(node)) continue;
    HostCallSite site{node.name()};
    SetAttr(node, "skip_if_first", IsHostCheck(node));
    if (traits.Has("python")) {
      const auto key = constants.find(NodeName(node.input(0)));
      if (key == constants.end()) continue;
      site.python_key = Attr<tf::Tensor>(*key->second, "value").flat<int64_t>()(0);
      node.mutable_input()->DeleteSubrange(0, 1);
      keys.insert(key->second);
    } else {
      site.function = node.attr().at("f").func().name();
      site.may_keep_arguments =
          AnyNodeIn(flat, FindFunction(flat, site.function), [](const tf::NodeDef& inner) {
            const OpTraits& traits = OpTraits::Of(inner);
            // The in-place ops would even write to them.
            return traits.Has("unlisted") || traits.Has("foreign") || traits.Has("change") ||
                   traits.Has("control") || (traits.Has("effect") && traits["effect"] != "random");
          });
      node.mutable_attr()->erase("f");
      ChainHostFunction(flat, site.function);
    }
    site.arguments = node.input_size();
    node.set_op(traits.Has("effect") ? "_TxoHostCall" : "_TxoPureHostCall");
    SetAttr(node, "calls_python", site.function.empty());
    SetAttr(node, "site", int64_t(sites.size()));
    sites.push_back(site);
  }
  for (tf::NodeDef* key : keys) SetAttr(*key, "value", tf::Tensor(int64_t{0}));
}

}  // namespace

std::vector<HostCallSite> NumberHostCalls(Functions& flat) {
  std::vector<HostCallSite> sites;
  NumberIn(flat, *flat.mutable_function(0), sites);
  return sites;
}

bool IsHostCheck(const tf::NodeDef& node) {
  bool skips = false;
  return tf::TryGetNodeAttr(node, "skip_if_first", &skips) && skips;
}

}  // namespace txo
