#include "cc/ops/channels.h"

#include "cc/ops/op_traits.h"

namespace txo {

const std::shared_ptr<Queue>& ChannelResource::QueueOf(const tf::Tensor& handle) {
  if (handle.dtype() != tf::DT_RESOURCE || handle.NumElements() != 1) {
    throw InvalidArgument("Expected the handle of one channel");
  }
  const auto& resource = handle.flat<tf::ResourceHandle>()(0);
  if (!resource.IsRefCounting()) throw InvalidArgument(resource.name(), " is not a local channel");
  return ValueOrThrow(resource.GetResource<ChannelResource>())->channel_->queue();
}

static Route RouteOf(const tf::NodeDef& node) {
  static const auto* routes =
      new std::map<std::string, Route>{{"handle", Route::kByHandle},
                                       {"name", Route::kByName},
                                       {"name_if_open", Route::kByNameIfOpen},
                                       {"infeed", Route::kInfeed},
                                       {"outfeed", Route::kOutfeed},
                                       {"to_host_compute", Route::kToHostCompute},
                                       {"from_host_compute", Route::kFromHostCompute}};
  return routes->at(OpTraits::Of(node)["route"]);
}

static std::vector<Spec> OutputsOfAnyShape(const tf::NodeDef& node) {
  std::vector<Spec> specs;
  for (tf::DataType type : Attr<std::vector<tf::DataType>>(node, "Toutputs")) {
    specs.push_back({CarriedDTypeOf(type), {}, true});
  }
  return specs;
}

Transfer::Transfer(const tf::NodeDef& node) : route(RouteOf(node)) {
  const auto has = [&](const char* attr) { return node.attr().contains(attr); };
  if (has("key")) key = Attr<std::string>(node, "key");
  if (has("need")) {
    const std::string name = Attr<std::string>(node, "need");
    need = name == "value"        ? Need::kValue
           : name == "same_shape" ? Need::kSameShape
                                  : Need::kValueOrEnd;
  }
  if (OpTraits::Of(node).Has("sends")) return;
  if (has("shapes")) specs = SpecsFromAttrs(node, "dtypes", "shapes");
  if (has("shape")) specs = SpecsFromAttrs(node, has("dtype") ? "dtype" : "Toutput", "shape");
  if (route == Route::kToHostCompute) specs = OutputsOfAnyShape(node);
}

HostComputeTransfer::HostComputeTransfer(const tf::NodeDef& node)
    : send_key(Attr<std::string>(node, "send_key")),
      receive_key(Attr<std::string>(node, "recv_key")),
      results(node.attr().at("shapes").list().shape().empty()
                  ? OutputsOfAnyShape(node)
                  : SpecsFromAttrs(node, "Toutputs", "shapes")) {
  if (send_key.empty()) send_key = Attr<std::string>(node, "key");
  if (receive_key.empty()) receive_key = Attr<std::string>(node, "key");
}

}  // namespace txo
