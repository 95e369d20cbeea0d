// Creating, closing and draining channels.
#include "cc/ops/channels.h"
#include "cc/ops/kernel.h"

namespace txo {
namespace {

using tf::shape_inference::InferenceContext;
using tf::shape_inference::ShapeHandle;

// With no dtypes, the channel takes any values. An `anonymous` op opens a channel each time it
// runs; any other keeps one, for graphs that run the op in every step.
REGISTER_OP("TxoChannel")
    .Output("channel: resource")
    .Attr("dtypes: list(type) >= 0")
    .Attr("shapes: list(shape) >= 0")
    .Attr("key: string")
    .Attr("label: string")
    .Attr("capacity: int >= 0")
    .Attr("drop_oldest: bool")
    .Attr("timeout: float")
    .Attr("anonymous: bool")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::ScalarShape);

class ChannelOp {
 public:
  explicit ChannelOp(const tf::NodeDef& node) : key_(Attr<std::string>(node, "key")) {
    options_.label = Attr<std::string>(node, "label");
    if (auto specs = SpecsFromAttrs(node, "dtypes", "shapes"); !specs.empty())
      options_.specs = specs;
    options_.capacity = Attr<int64_t>(node, "capacity");
    options_.drop_oldest = Attr<bool>(node, "drop_oldest");
    options_.timeout_seconds = Attr<float>(node, "timeout");
    if (!Attr<bool>(node, "anonymous")) kept_ = Channel::Open(key_, options_);
  }

  void Run(OpCall& call) const {
    auto* resource = new ChannelResource(kept_ ? kept_ : Channel::Open(key_, options_));
    tf::Tensor handle(tf::DT_RESOURCE, {});
    handle.scalar<tf::ResourceHandle>()() =
        tf::ResourceHandle::MakeRefCountingHandle(resource, call.context->device()->name());
    call.context->set_output(0, handle);
  }

 private:
  const std::string key_;
  QueueOptions options_;
  std::shared_ptr<Channel> kept_;
};
TXO_CPU_KERNEL("TxoChannel", Kernel<ChannelOp>);

REGISTER_OP("TxoClose")
    .Input("channel: resource")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);

struct CloseOp : NoAttrs {
  using NoAttrs::NoAttrs;
  void Run(OpCall& call) const { ChannelResource::QueueOf(call.context->input(0))->Close(); }
};
TXO_CPU_KERNEL("TxoClose", Kernel<CloseOp>);

// Stacks the waiting values. Those at the places that `serialized` lists may differ in shape, so
// each comes as a string for tf.io.parse_tensor, and `dtypes` and `shapes` say so.
REGISTER_OP("TxoDrain")
    .Input("channel: resource")
    .Output("values: dtypes")
    .Attr("dtypes: list(type)")
    .Attr("shapes: list(shape)")
    .Attr("serialized: list(int) = []")
    .SetIsStateful()
    .SetShapeFn([](InferenceContext* c) {
      TF_RETURN_IF_ERROR(tf::shape_inference::ExplicitShapes(c));
      for (int i = 0; i < c->num_outputs(); ++i) {
        ShapeHandle stacked;
        TF_RETURN_IF_ERROR(c->Concatenate(c->Vector(c->UnknownDim()), c->output(i), &stacked));
        c->set_output(i, stacked);
      }
      return absl::OkStatus();
    });

class DrainOp {
 public:
  explicit DrainOp(const tf::NodeDef& node) {
    const auto serialized = Attr<std::vector<int>>(node, "serialized");
    for (const Spec& spec : SpecsFromAttrs(node, "dtypes", "shapes")) {
      const bool is_serialized = absl::c_linear_search(serialized, int(specs_.size()));
      if (is_serialized && spec.dtype != kString)
        throw InvalidArgument("A serialized value must be a string");
      specs_.push_back(is_serialized ? std::nullopt : std::optional(spec));
    }
  }

  void Run(OpCall& call) const {
    const auto messages = ChannelResource::QueueOf(call.context->input(0))->Drain(specs_);
    for (size_t i = 0; i < specs_.size(); ++i) {
      Shape shape;
      if (specs_[i])
        shape = messages.empty() ? specs_[i]->SmallestShape() : messages[0].values[i].shape;
      shape.insert(shape.begin(), messages.size());
      tf::Tensor& stack = call.OutputTensor(i, shape);
      for (size_t row = 0; row < messages.size(); ++row) {
        const Array& value = messages[row].values[i];
        if (specs_[i]) {
          CopyElements(value, stack, row * value.size());
        } else {
          tf::TensorProto proto;
          CopyToTensor(value).AsProtoTensorContent(&proto);
          stack.flat<tf::tstring>()(row) = proto.SerializeAsString();
        }
      }
    }
  }

 private:
  std::vector<std::optional<Spec>> specs_;
};
TXO_CPU_KERNEL("TxoDrain", Kernel<DrainOp>);

}  // namespace
}  // namespace txo
