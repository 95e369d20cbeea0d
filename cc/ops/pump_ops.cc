// Ops that start a thread which fills a channel.
#include "cc/ops/channels.h"
#include "cc/ops/host_function.h"
#include "cc/ops/kernel.h"
#include "cc/runtime/python.h"
#include "cc/runtime/queue/dealer.h"
#include "tensorflow/core/data/finalization_utils.h"
#include "tensorflow/core/data/unbounded_thread_pool.h"
#include "tensorflow/core/framework/dataset.h"
#include "tensorflow/core/framework/function_handle_cache.h"

namespace txo {
namespace {

namespace data = tf::data;

// An iterator that outlives the op which made it, and so owns what an op would lend it.
class DatasetReader {
 public:
  DatasetReader(tf::OpKernelContext* context, data::DatasetBase* dataset)
      : dataset_(tsl::core::GetNewRef(dataset)),
        runtime_(*context->function_library()),
        handles_(runtime_.get()),
        threads_(context->env(), "txo_infeed") {
    ThrowIfError(runtime_.library().AddLibrary(
        *context->function_library()->GetFunctionLibraryDefinition()));
    data::IteratorContext::Params params(context);
    params.flr = runtime_.get();
    params.function_handle_cache = &handles_;
    params.resource_mgr = &resources_;
    params.thread_factory = threads_.get_thread_factory();
    params.thread_pool = &threads_;
    params.cancellation_manager = &cancellation_;
    params.collective_executor = nullptr;
    params.runner = *runtime_.get()->runner();
    context_.emplace(std::move(params));
    ThrowIfError(ValueOrThrow(data::GetFinalizedDataset(context, dataset))
                     ->MakeIterator(&*context_, nullptr, "TxoInfeed", &iterator_));
  }

  ~DatasetReader() { cancellation_.StartCancel(); }

  std::optional<Message> Next() {
    std::vector<tf::Tensor> tensors;
    bool ended = false;
    ThrowIfError(iterator_->GetNext(&*context_, &tensors, &ended));
    if (ended) return std::nullopt;
    return MessageOf(std::move(tensors));
  }

 private:
  tf::core::RefCountPtr<data::DatasetBase> dataset_;
  PrivateRuntime runtime_;
  tf::FunctionHandleCache handles_;
  tf::ResourceMgr resources_;
  tf::CancellationManager cancellation_;
  data::UnboundedThreadPool threads_;
  std::optional<data::IteratorContext> context_;
  std::unique_ptr<data::IteratorBase> iterator_;
};

Source ReaderOf(tf::OpKernelContext* context, int input) {
  data::DatasetBase* dataset;
  ThrowIfError(data::GetDatasetFromVariantTensor(context->input(input), &dataset));
  return [reader = std::make_shared<DatasetReader>(context, dataset)] { return reader->Next(); };
}

REGISTER_OP("TxoPumpDataset")
    .Input("channel: resource")
    .Input("dataset: variant")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);

struct PumpDatasetOp : NoAttrs {
  using NoAttrs::NoAttrs;

  void Run(OpCall& call) const {
    Pump(ChannelResource::QueueOf(call.context->input(0)), ReaderOf(call.context, 1));
  }
};
TXO_CPU_KERNEL("TxoPumpDataset", Kernel<PumpDatasetOp>);

// See cc/runtime/queue/dealer.h. `numbers` are those of this process's replicas, among `count`.
REGISTER_OP("TxoDealDataset")
    .Input("dataset: variant")
    .Input("channels: N * resource")
    .Input("leftovers: N * resource")
    .Input("filler: Tfiller")
    .Attr("N: int")
    .Attr("Tfiller: list(type) >= 0")
    .Attr("numbers: list(int)")
    .Attr("count: int >= 1")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);

struct DealDatasetOp : NoAttrs {
  using NoAttrs::NoAttrs;

  void Run(OpCall& call) const {
    const auto numbers = Attr<std::vector<int64_t>>(call.node(), "numbers");
    const int local = Attr<int>(call.node(), "N");
    if (int(numbers.size()) != local || *absl::c_min_element(numbers) < 0)
      throw InvalidArgument("Each channel needs the number of its replica");
    std::vector<Replica> replicas;
    for (int i = 0; i < local; ++i) {
      replicas.push_back({numbers[i], ChannelResource::QueueOf(call.context->input(1 + i)),
                          ChannelResource::QueueOf(call.context->input(1 + local + i))});
    }
    Message filler = call.SharedInputs(1 + 2 * local);
    Deal(ReaderOf(call.context, 0), Attr<int64_t>(call.node(), "count"), std::move(replicas),
         filler.values.empty() ? std::nullopt : std::optional(filler));
  }
};
TXO_CPU_KERNEL("TxoDealDataset", Kernel<DealDatasetOp>);

struct TensorSink : Sink {
  void Write(const std::vector<Array>& values) override {
    for (const Array& value : values) tensors.push_back(CopyToTensor(value));
  }

  std::vector<tf::Tensor> tensors;
};

// The callable under `key` returns the next values, or none at the end.
REGISTER_OP("TxoPumpPython")
    .Input("channel: resource")
    .Input("key: int64")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);

struct PumpPythonOp : NoAttrs {
  using NoAttrs::NoAttrs;

  void Run(OpCall& call) const {
    if (!Python()) throw Error(Code::kFailedPrecondition, "This needs `import tf_xla_ops`");
    Pump(ChannelResource::QueueOf(call.context->input(0)), [key = call.IntegerInput(1, "key")] {
      TensorSink sink;
      Python()->call(key, {}, sink);
      return sink.tensors.empty() ? std::nullopt
                                  : std::optional(MessageOf(std::move(sink.tensors)));
    });
  }
};
TXO_CPU_KERNEL("TxoPumpPython", Kernel<PumpPythonOp>);

}  // namespace
}  // namespace txo
