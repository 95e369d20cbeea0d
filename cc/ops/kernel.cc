#include "cc/ops/kernel.h"

#include "cc/runtime/threads.h"
#include "cc/runtime/workspace.h"

namespace txo {
namespace {

class WorkspaceBuffer : public tf::TensorBuffer {
 public:
  WorkspaceBuffer(std::shared_ptr<Recycler> recycler, std::unique_ptr<Workspace> memory,
                  size_t bytes)
      : TensorBuffer(memory->data()),
        recycler_(std::move(recycler)),
        memory_(std::move(memory)),
        bytes_(bytes) {}

  size_t size() const override { return bytes_; }
  TensorBuffer* root_buffer() override { return this; }
  void FillAllocationDescription(tf::AllocationDescription*) const override {}

 private:
  const std::shared_ptr<Recycler> recycler_;
  const std::unique_ptr<Workspace> memory_;
  const size_t bytes_;
};

}  // namespace

Recycler::~Recycler() { Workspace::Forget(0, largest); }

std::vector<Array> OpCall::Inputs(int first, int last) const {
  std::vector<Array> inputs;
  for (int i = first; i < last && i < context->num_inputs(); ++i) inputs.push_back(Input(i));
  return inputs;
}

Message OpCall::SharedInputs(int first, int last) const {
  std::vector<tf::Tensor> inputs;
  for (int i = first; i < last && i < context->num_inputs(); ++i)
    inputs.push_back(context->input(i));
  return MessageOf(std::move(inputs));
}

static Array Scalar(Array input, std::string_view name) {
  if (!input.shape.empty()) {
    throw InvalidArgument(name, " must be a scalar, not of shape ", ShapeText(input.shape));
  }
  return input;
}

int64_t OpCall::IntegerInput(int index, std::string_view name) const {
  return Scalar(Input(index), name).IndexAt(0);
}

bool OpCall::FlagInput(int index, std::string_view name) const {
  return *Scalar(Input(index), name).as<bool>();
}

Array OpCall::Output(int index, const Shape& shape) const {
  return ArrayOf(OutputTensor(index, shape));
}

tf::Tensor& OpCall::OutputTensor(int index, const Shape& shape) const {
  const tf::TensorShape sizes = TensorShapeOf(shape);
  const tf::DataType dtype = context->expected_output_dtype(index);
  size_t bytes;
  if (recycler && !__builtin_mul_overflow(sizes.num_elements(), tf::DataTypeSize(dtype), &bytes) &&
      bytes >= Workspace::kLargeBlock) {
    recycler->largest = std::max<size_t>(recycler->largest, 2 * bytes);
    // The tensor may be a result that its user keeps, so it gets no block that is far too large.
    tf::core::RefCountPtr<tf::TensorBuffer> buffer(
        new WorkspaceBuffer(recycler, std::make_unique<Workspace>(bytes, 2 * bytes), bytes));
    context->set_output(index, tf::Tensor(dtype, sizes, std::move(buffer)));
    return *context->mutable_output(index);
  }
  tf::Tensor* output;
  ThrowIfError(context->allocate_output(index, sizes, &output));
  return *output;
}

int64_t OpCall::count() const {
  return context->device()->tensorflow_cpu_worker_threads()->num_threads;
}

void OpCall::Schedule(std::function<void()> helper) {
  context->device()->tensorflow_cpu_worker_threads()->workers->Schedule(std::move(helper));
}

void OutputSink::Write(const std::vector<Array>& values) {
  CheckSpecs(specs_, values, what_);
  for (size_t i = 0; i < values.size(); ++i) {
    CopyElements(values[i], call_.OutputTensor(i, values[i].shape));
  }
}

static Caller CallerOf(tf::OpKernelContext* context) {
  return Caller([manager = context->cancellation_manager()] {
    return manager && (manager->IsCancelling() || manager->IsCancelled());
  });
}

bool WaitingKernelBase::TryRun(tf::OpKernelContext* context, const Caller& caller, bool may_block) {
  const CallerScope scope(caller, may_block);
  bool done = true;
  context->SetStatus(StatusOf(Attempt([&] { done = Run(context, caller); })));
  return done;
}

// Eager calls and the single-threaded executor come here, on a thread that expects to wait.
void WaitingKernelBase::Compute(tf::OpKernelContext* context) {
  const Caller caller = CallerOf(context);
  if (TryRun(context, caller, !CallingWithHandler())) return;
  const auto raised = Attempt([&] { RunBesideHandler([&] { TryRun(context, caller, true); }); });
  // SetStatus would keep the first error, which only says that the call was interrupted.
  if (raised) const_cast<absl::Status&>(context->status()) = StatusOf(raised);
}

void WaitingKernelBase::ComputeAsync(tf::OpKernelContext* context, DoneCallback done) {
  const Caller caller = CallerOf(context);
  if (TryRun(context, caller, false)) return done();
  RunOnOwnThread([this, context, caller, done = std::move(done)] {
    TryRun(context, caller, true);
    done();
  });
}

}  // namespace txo
