// Sending and receiving: the plugin's ops, and both ends of TensorFlow's TPU ops.
#include "cc/ops/channels.h"
#include "cc/ops/kernel.h"

namespace txo {
namespace {

using tf::shape_inference::InferenceContext;
using tf::shape_inference::ShapeHandle;

REGISTER_OP("TxoSend")
    .Input("channel: resource")
    .Input("values: dtypes")
    .Attr("dtypes: list(type)")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);

// Sends to the open channel named `key`, and does nothing if there is none.
REGISTER_OP("TxoSendIfOpen")
    .Input("values: dtypes")
    .Attr("dtypes: list(type)")
    .Attr("key: string")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);

// Gives zeros unless `wanted`, and in the cases that `need` allows. For 'same_shape', `like` holds
// values of the shapes to take.
REGISTER_OP("TxoReceive")
    .Input("channel: resource")
    .Input("wanted: bool")
    .Input("like: Tlike")
    .Output("received: bool")
    .Output("values: dtypes")
    .Attr("dtypes: list(type)")
    .Attr("shapes: list(shape)")
    .Attr("Tlike: list(type) >= 0")
    .Attr("need: {'value', 'value_or_end', 'same_shape'}")
    .SetIsStateful()
    .SetShapeFn([](InferenceContext* c) {
      std::vector<tf::PartialTensorShape> shapes;
      TF_RETURN_IF_ERROR(c->GetAttr("shapes", &shapes));
      c->set_output(0, c->Scalar());
      for (int i = 1; i < c->num_outputs(); ++i) {
        ShapeHandle shape = c->UnknownShape();
        if (size_t(i) <= shapes.size()) {
          TF_RETURN_IF_ERROR(c->MakeShapeFromPartialTensorShape(shapes[i - 1], &shape));
        }
        c->set_output(i, shape);
      }
      return absl::OkStatus();
    });

bool HasInput(const tf::NodeDef& node, const std::string& name) {
  return absl::c_any_of(OpDefOf(node).input_arg(),
                        [&](const auto& input) { return input.name() == name; });
}

class TransferOp : public Transfer {
 public:
  explicit TransferOp(const tf::NodeDef& node)
      : Transfer(node),
        ordinal_is_input_(HasInput(node, "device_ordinal")),
        ordinal_(node.attr().contains("device_ordinal") ? Attr<int>(node, "device_ordinal") : -1) {}

 protected:
  // Null only for a send that has no listener.
  std::shared_ptr<Queue> QueueOf(const OpCall& call) const {
    if (route == Route::kByHandle) return ChannelResource::QueueOf(call.context->input(0));
    const int64_t ordinal =
        ordinal_is_input_ ? call.IntegerInput(call.context->num_inputs() - 1, "device_ordinal")
                          : ordinal_;
    return FindQueue(route, ordinal < 0 ? DeviceOrdinal(call.context) : ordinal, key);
  }

  const bool ordinal_is_input_;

 private:
  const int64_t ordinal_;
};

// The inputs from `first` up to `last`, for `queue`. A variable's later update could change the
// tensors themselves, and a slice would keep a larger one alive.
Message CopyOfInputs(const OpCall& call, int first, int last, const Queue& queue) {
  Message inputs = call.SharedInputs(first, last);
  if (AreNumeric(inputs.values)) return queue.CopyOf(std::move(inputs.values));
  std::vector<tf::Tensor> copies;
  for (const Array& value : inputs.values) copies.push_back(CopyToTensor(value));
  return MessageOf(std::move(copies));
}

struct SendOp : TransferOp {
  using TransferOp::TransferOp;

  bool Run(OpCall& call, const Caller& caller) const {
    const auto queue = QueueOf(call);
    if (!queue) return true;
    caller.CheckStillWanted();
    // The values of _XlaSendFromHost are followed by a dynamic key, which only TPUs need.
    const int end =
        call.context->num_inputs() - ordinal_is_input_ - (route == Route::kFromHostCompute);
    Message message = CopyOfInputs(call, route == Route::kByHandle, end, *queue);
    return SendByRoute(route, *queue, message, caller);
  }
};

struct ReceiveOp : TransferOp {
  using TransferOp::TransferOp;

  bool Run(OpCall& call, const Caller& caller) const {
    const bool own_op = route == Route::kByHandle;
    const auto expected = need == Need::kSameShape ? SpecsOf(call.SharedInputs(2).values) : specs;
    if (expected.size() != specs.size()) throw InvalidArgument("`like` needs a value per dtype");
    caller.CheckStillWanted();
    Message message;
    Outcome outcome = Outcome::kNothing;
    if (!own_op || call.FlagInput(1, "wanted")) {
      outcome = QueueOf(call)->Pop(expected, need, caller, message);
    } else {
      caller.EndTurn();
    }
    if (outcome == Outcome::kWouldBlock) return false;
    if (own_op) *call.Output(0, {}).as<bool>() = outcome == Outcome::kDone;
    for (size_t i = 0; i < specs.size(); ++i) {
      const bool received = outcome == Outcome::kDone;
      const Shape shape = received ? message.values[i].shape : expected[i].SmallestShape();
      tf::Tensor& output = call.OutputTensor(own_op + i, shape);
      if (expected[i].dtype != specs[i].dtype) throw InvalidArgument("`like` has other dtypes");
      if (!IsNumeric(specs[i].dtype)) {
        if (received) CopyElements(message.values[i], output);
      } else if (received) {
        call.Copy(output.data(), message.values[i].data, output.TotalBytes());
      } else {
        ZeroBytes(output.data(), output.TotalBytes());
      }
    }
    return true;
  }
};

// Some builds of TensorFlow have CPU kernels for the TPU ops, and two of equal priority would make
// the op unusable. At this one, any other kernel wins, whether it is registered before or after.
constexpr int kLastResort = -1;

template <typename Op>
bool RegisterFor(std::initializer_list<const char*> ops) {
  for (const char* op : ops) {
    tf::kernel_factory::OpKernelRegistrar(
        tf::KernelDefBuilder(op).Device("CPU").Priority(kLastResort).Build(), op,
        [](tf::OpKernelConstruction* c) -> tf::OpKernel* { return new WaitingKernel<Op>(c); });
  }
  return true;
}

[[maybe_unused]] const bool kRegistered =
    RegisterFor<SendOp>({"TxoSend", "TxoSendIfOpen", "InfeedEnqueue", "InfeedEnqueueTuple",
                         "OutfeedEnqueue", "OutfeedEnqueueTuple", "XlaSendToHost",
                         "_XlaSendFromHost", "_XlaSendFromHostV2"}) &&
    RegisterFor<ReceiveOp>({"TxoReceive", "InfeedDequeue", "InfeedDequeueTuple", "OutfeedDequeue",
                            "OutfeedDequeueTuple", "OutfeedDequeueV2", "OutfeedDequeueTupleV2",
                            "XlaRecvFromHost", "_XlaRecvAtHost", "_XlaRecvAtHostV2"});

// The device's end of a host compute, uncompiled: a send and then a receive.
class XlaHostComputeOp {
 public:
  explicit XlaHostComputeOp(const tf::NodeDef& node) : transfer_(node) {}

  bool Run(OpCall& call, const Caller& caller) const {
    if (!ThreadMayBlock()) return false;
    const int64_t ordinal = DeviceOrdinal(call.context);
    Message message;
    if (call.context->num_inputs() > 0) {
      const auto queue = FindQueue(Route::kToHostCompute, ordinal, transfer_.send_key);
      message = CopyOfInputs(call, 0, INT_MAX, *queue);
      queue->Push(message, caller);
    }
    if (transfer_.results.empty()) return true;
    FindQueue(Route::kFromHostCompute, ordinal, transfer_.receive_key)
        ->Pop(transfer_.results, Need::kValue, caller, message);
    OutputSink(call, transfer_.results, "XlaHostCompute").Write(message.values);
    return true;
  }

 private:
  const HostComputeTransfer transfer_;
};
[[maybe_unused]] const bool kHostComputeRegistered =
    RegisterFor<XlaHostComputeOp>({"XlaHostCompute"});

}  // namespace
}  // namespace txo
