// Channels, feeds, and the device's ends of TensorFlow's TPU ops.
#include "cc/lowering/custom_call.h"
#include "cc/lowering/resources.h"
#include "cc/ops/channels.h"

namespace txo {
namespace {

using Address = target::QueueAddress;

// The result points into `transfer`.
Address AddressOf(Context& context, const Transfer& transfer) {
  const bool by_handle = transfer.route == Route::kByHandle;
  return {transfer.route, transfer.key, by_handle ? FunctionInputOf(context, 0) : -1};
}

std::vector<XlaOp> InputsFrom(Context& context, int first) {
  std::vector<XlaOp> inputs;
  for (int i = first; i < context.num_inputs(); ++i) inputs.push_back(context.Input(i));
  return inputs;
}

void Send(Context& context, const Address& address, std::vector<XlaOp> values) {
  values.insert(values.begin(), LiveShapes(context.builder(), values));
  CustomCall(target::Send{address}, values).EmitEffect(context);
}

// Returns whether it received, and then the values. `like` may give their shapes.
std::vector<XlaOp> Receive(Context& context, const Address& address, std::vector<Spec> specs,
                           Need need, XlaOp wanted, const std::vector<XlaOp>& like = {}) {
  for (size_t i = 0; i < like.size(); ++i) specs.at(i) = {specs.at(i).dtype, Bounds(like[i])};
  RequireStatic(specs);
  specs.insert(specs.begin(), {DType::kBool, {}});
  std::vector<XlaOp> results = CustomCall(target::Receive{address, need},
                                          {LiveShapes(context.builder(), like), wanted}, specs)
                                   .EmitEffect(context);
  for (size_t i = 0; i < like.size(); ++i)
    results[i + 1] = WithSizesOf(results[i + 1], 0, like[i], 0);
  return results;
}

void ReceiveOutputs(Context& context, const Address& address, const std::vector<Spec>& specs) {
  const XlaOp wanted = xla::ConstantR0<bool>(context.builder(), true);
  const std::vector<XlaOp> results = Receive(context, address, specs, Need::kValue, wanted);
  for (int i = 0; i < context.num_outputs(); ++i) context.SetOutput(i, results[i + 1]);
}

void LowerSend(Context& context) {
  const Transfer transfer(NodeOf(context));
  Send(context, AddressOf(context, transfer),
       InputsFrom(context, transfer.route == Route::kByHandle));
}
const Register kSend({"TxoSend", "TxoSendIfOpen", "OutfeedEnqueue", "OutfeedEnqueueTuple",
                      "XlaSendToHost"},
                     LowerSend, Role::kWaits);

void LowerReceive(Context& context) {
  const Transfer transfer(NodeOf(context));
  if (Rank(context.Input(1)) != 0) throw InvalidArgument("wanted must be a scalar");
  const std::vector<XlaOp> results =
      Receive(context, AddressOf(context, transfer), transfer.specs, transfer.need,
              context.Input(1), InputsFrom(context, 2));
  for (int i = 0; i < context.num_outputs(); ++i) context.SetOutput(i, results[i]);
}
const Register kReceive({"TxoReceive"}, LowerReceive, Role::kWaits);

void LowerDequeue(Context& context) {
  const Transfer transfer(NodeOf(context));
  ReceiveOutputs(context, AddressOf(context, transfer), transfer.specs);
}
const Register kDequeue({"InfeedDequeue", "InfeedDequeueTuple", "XlaRecvFromHost"}, LowerDequeue,
                        Role::kWaits);

void LowerClose(Context& context) {
  CustomCall(target::Close{{Route::kByHandle, "", FunctionInputOf(context, 0)}}, {})
      .EmitEffect(context);
}
const Register kClose({"TxoClose"}, LowerClose, Role::kChecked);

// The shapes that the graph's _XlaSendFromHost gets when its _XlaRecvAtHost gives our inputs.
void InferResults(Context& context, const tf::NameAttrList& function, std::vector<Spec>& results) {
  const tf::FunctionBody* body;
  ThrowIfError(context.compiler()->FindFunctionBody(function, &body));
  tf::ShapeRefiner refiner(body->graph->versions(), body->graph->op_registry());
  refiner.set_require_shape_inference_fns(false);
  std::vector<tf::Node*> order;
  tf::GetReversePostOrder(*body->graph, &order);
  for (const tf::Node* node : order) {
    ThrowIfError(refiner.AddNode(node));
    tf::shape_inference::InferenceContext* shapes = refiner.GetContext(node);
    const std::string& route = OpTraits::Of(node->def())["route"];
    if (route == "to_host_compute") {
      for (int i = 0; i < node->num_outputs() && i < context.num_inputs(); ++i) {
        const XlaOp input = context.Input(i);
        if (!IsStatic(input)) continue;
        shapes->set_output(
            i, ValueOrThrow(shapes->MakeShapeFromShapeTensor(TensorShapeOf(Bounds(input)))));
      }
    }
    if (route != "from_host_compute") continue;
    for (int i = 0; i < int(results.size()) && i < node->num_inputs(); ++i) {
      const tf::shape_inference::ShapeHandle shape = shapes->input(i);
      results[i] = {results[i].dtype, {}, !shapes->RankKnown(shape)};
      for (int axis = 0; axis < shapes->Rank(shape); ++axis) {
        results[i].shape.push_back(shapes->Value(shapes->Dim(shape, axis)));
      }
    }
  }
}

void LowerHostCompute(Context& context) {
  HostComputeTransfer transfer(NodeOf(context));
  const auto inference = Attr<tf::NameAttrList>(NodeOf(context), "shape_inference_graph");
  if (!inference.name().empty() &&
      !absl::c_all_of(transfer.results, std::mem_fn(&Spec::IsStatic))) {
    InferResults(context, inference, transfer.results);
  }
  if (context.num_inputs() > 0) {
    Send(context, {Route::kToHostCompute, transfer.send_key}, InputsFrom(context, 0));
  }
  if (context.num_outputs() > 0) {
    ReceiveOutputs(context, {Route::kFromHostCompute, transfer.receive_key}, transfer.results);
  }
}
const Register kHostCompute({"XlaHostCompute"}, LowerHostCompute, Role::kWaits);

}  // namespace
}  // namespace txo
