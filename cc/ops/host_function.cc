#include "cc/ops/host_function.h"

namespace txo {

PrivateRuntime::PrivateRuntime(tf::FunctionLibraryRuntime& like) {
  ThrowIfError(like.Clone(&library_, &process_runtime_, &runtime_, /*skip_flib_def=*/true));
}

tf::FunctionLibraryRuntime* PrivateRuntime::host() const {
  if (runtime_->device()->device_type() == tf::DEVICE_CPU) return runtime_;
  return process_runtime_->GetFLR(runtime_->device_mgr()->HostCPU()->name());
}

tf::FunctionLibraryRuntime::Options RunOptionsOf(tf::OpKernelContext* context) {
  tf::FunctionLibraryRuntime::Options options(context->step_id());
  options.rendezvous = context->rendezvous();
  options.cancellation_manager = context->cancellation_manager();
  options.collective_executor = context->collective_executor();
  options.step_container = context->step_container();
  return options;
}

HostFunction::HostFunction(tf::FunctionLibraryRuntime* runtime, const std::string& name)
    : runtime_(runtime) {
  tf::FunctionLibraryRuntime::InstantiateOptions options;
  options.executor_type = "SINGLE_THREADED_EXECUTOR";
  ThrowIfError(runtime->Instantiate(name, {}, options, &handle_));
}

HostFunction::~HostFunction() {
  if (const auto runtime = runtime_if_alive_.GetNewRef())
    runtime->ReleaseHandle(handle_).IgnoreError();
}

std::vector<tf::Tensor> HostFunction::Run(tf::OpKernelContext* context,
                                          absl::Span<const tf::Tensor> args) const {
  static auto* run_inline =
      new std::function<void(std::function<void()>)>([](std::function<void()> work) { work(); });
  tf::FunctionLibraryRuntime::Options options = RunOptionsOf(context);
  options.runner = run_inline;
  options.run_all_kernels_inline = true;
  std::vector<tf::Tensor> results;
  ThrowIfError(runtime_->RunSync(std::move(options), handle_, args, &results));
  return results;
}

void HostFunction::RunAsKernel(tf::OpKernelContext* context) const {
  std::vector<tf::Tensor> args;
  args.reserve(context->num_inputs());
  for (int i = 0; i < context->num_inputs(); ++i) args.push_back(context->input(i));
  std::vector<tf::Tensor> results = Run(context, args);
  if (int(results.size()) != context->num_outputs()) {
    throw InvalidArgument("Expected ", context->num_outputs(), " results but got ", results.size());
  }
  for (size_t i = 0; i < results.size(); ++i) context->set_output(i, std::move(results[i]));
}

}  // namespace txo
