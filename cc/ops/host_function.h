#ifndef TXO_OPS_HOST_FUNCTION_H_
#define TXO_OPS_HOST_FUNCTION_H_

#include "cc/ops/tensors.h"

namespace txo {

// A function library of one's own, and a runtime for it on the same device. Functions that the
// plugin makes live here, so that they go with their owner and never reach a SavedModel.
class PrivateRuntime {
 public:
  explicit PrivateRuntime(tf::FunctionLibraryRuntime& like);

  tf::FunctionLibraryDefinition& library() const { return *library_; }
  tf::FunctionLibraryRuntime* get() const { return runtime_; }

  // The runtime for the host's CPU, which is get() unless that is on an accelerator.
  tf::FunctionLibraryRuntime* host() const;

 private:
  std::unique_ptr<tf::FunctionLibraryDefinition> library_;
  std::unique_ptr<tf::ProcessFunctionLibraryRuntime> process_runtime_;
  tf::FunctionLibraryRuntime* runtime_;
};

// Lends a function the kernel's step, cancellation and collectives.
tf::FunctionLibraryRuntime::Options RunOptionsOf(tf::OpKernelContext* context);

// A TensorFlow function that runs uncompiled, one node at a time, on the calling thread.
class HostFunction {
 public:
  HostFunction(tf::FunctionLibraryRuntime* runtime, const std::string& name);
  HostFunction(const HostFunction&) = delete;
  // Left to the runtime's destructor, each of its loops and branches would log a line.
  ~HostFunction();

  std::vector<tf::Tensor> Run(tf::OpKernelContext* context,
                              absl::Span<const tf::Tensor> args) const;

  // Takes the context's inputs and sets its outputs.
  void RunAsKernel(tf::OpKernelContext* context) const;

 private:
  tf::FunctionLibraryRuntime* runtime_;
  tsl::core::WeakPtr<tf::FunctionLibraryRuntime> runtime_if_alive_{runtime_};
  tf::FunctionLibraryRuntime::Handle handle_;
};

}  // namespace txo

#endif  // TXO_OPS_HOST_FUNCTION_H_
