// Bases for the uncompiled kernels.
#ifndef TXO_OPS_KERNEL_H_
#define TXO_OPS_KERNEL_H_

#include "cc/ops/tensors.h"
#include "cc/runtime/caller.h"
#include "cc/runtime/work_queue.h"

namespace txo {

// A kernel and its outputs share this. When all are gone, it frees the blocks that they have left.
struct Recycler {
  ~Recycler();

  std::atomic<size_t> largest = 0;
};

// One execution of a kernel.
class OpCall : public WorkQueue {
 public:
  explicit OpCall(tf::OpKernelContext* context) : context(context) {}

  const tf::NodeDef& node() const { return context->op_kernel().def(); }
  Array Input(int index) const { return ArrayOf(context->input(index)); }
  std::vector<Array> Inputs(int first, int last = INT_MAX) const;
  // The same for inputs that may also be strings or variants.
  Message SharedInputs(int first, int last = INT_MAX) const;
  int64_t IntegerInput(int index, std::string_view name) const;
  bool FlagInput(int index, std::string_view name) const;
  Array Output(int index, const Shape& shape) const;
  tf::Tensor& OutputTensor(int index, const Shape& shape) const;

  int64_t count() const override;

  tf::OpKernelContext* const context;
  // If set, a large output takes a Workspace.
  std::shared_ptr<Recycler> recycler;

 private:
  void Schedule(std::function<void()> helper) override;
};

// Writes a kernel's outputs.
class OutputSink : public Sink {
 public:
  OutputSink(OpCall& call, const std::vector<Spec>& specs, std::string_view what)
      : call_(call), specs_(specs), what_(what) {}

  void Write(const std::vector<Array>& values) override;

 private:
  OpCall& call_;
  const std::vector<Spec>& specs_;
  const std::string_view what_;
};

// Runs `Op`, which is built from its node and has `void Run(OpCall&) const`. Both may throw.
template <typename Op>
class Kernel : public tf::OpKernel {
 public:
  explicit Kernel(tf::OpKernelConstruction* construction) : OpKernel(construction) {
    construction->SetStatus(StatusOf(Attempt([&] { op_.emplace(def()); })));
  }

  void Compute(tf::OpKernelContext* context) override {
    OpCall call(context);
    context->SetStatus(StatusOf(Attempt([&] { op_->Run(call); })));
  }

 private:
  std::optional<Op> op_;
};

// A kernel that may wait, but never on a thread of TensorFlow's executor.
class WaitingKernelBase : public tf::AsyncOpKernel {
 public:
  using AsyncOpKernel::AsyncOpKernel;

  void Compute(tf::OpKernelContext* context) final;
  void ComputeAsync(tf::OpKernelContext* context, DoneCallback done) final;

 private:
  // Returns false, having done nothing, if it has to wait and ThreadMayBlock() is false.
  virtual bool Run(tf::OpKernelContext* context, const Caller& caller) = 0;

  bool TryRun(tf::OpKernelContext* context, const Caller& caller, bool may_block);
};

// As Kernel, for an `Op` with `bool Run(OpCall&, const Caller&)`.
template <typename Op>
class WaitingKernel : public WaitingKernelBase {
 public:
  explicit WaitingKernel(tf::OpKernelConstruction* construction) : WaitingKernelBase(construction) {
    construction->SetStatus(StatusOf(Attempt([&] { op_.emplace(def()); })));
  }

 private:
  bool Run(tf::OpKernelContext* context, const Caller& caller) override {
    OpCall call(context);
    return op_->Run(call, caller);
  }

  std::optional<Op> op_;
};

// For ops without attributes to read.
struct NoAttrs {
  explicit NoAttrs(const tf::NodeDef&) {}
};

#define TXO_CPU_KERNEL(name, ...) REGISTER_KERNEL_BUILDER(Name(name).Device("CPU"), __VA_ARGS__)

}  // namespace txo

#endif  // TXO_OPS_KERNEL_H_
