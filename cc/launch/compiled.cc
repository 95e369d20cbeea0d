#include "cc/launch/compiled.h"

#include "cc/launch/gpu.h"
#include "cc/lowering/resources.h"
#include "cc/ops/channels.h"
#include "cc/runtime/device_token.h"
#include "cc/runtime/python.h"
#include "cc/runtime/slow_wait.h"

namespace txo {
namespace {

tf::Tensor Unpadded(const tf::Tensor& padded, const Shape& live) {
  const Array from = ArrayOf(padded);
  // A slice keeps the whole buffer alive, which is worth it only if much of it is used.
  if (Volume(live, 1) == Volume(from.shape, 1) && Volume(live) > 0 &&
      4 * live[0] >= from.shape[0]) {
    return padded.Slice(0, live[0]);
  }
  tf::Tensor result = NewTensor(from.dtype, live);
  CopyCorner(from, ArrayOf(result), live);
  return result;
}

}  // namespace

class Compiled::Call : public txo::Run {
 public:
  Call(const Compiled& compiled, tf::OpKernelContext* context, const Caller& caller)
      : Run(caller, DeviceOrdinal(context)), compiled_(compiled), context_(context) {}

  std::shared_ptr<Queue> QueueOfInput(int64_t input) override {
    return ChannelResource::QueueOf(context_->input(input));
  }

  void CallHost(int64_t index, const int64_t* inputs, const std::vector<Array>& values,
                Sink& results) override {
    const HostCallSite& site = compiled_.program_.sites[index];

    const CallerScope scope(caller);
    if (site.function.empty())
      return CallPython(site.python_key, site.node, values, results, caller);

    const auto tensor_for = site.may_keep_arguments ? CopyToTensor : BorrowedTensor;
    std::vector<tf::Tensor> args;
    args.reserve(site.arguments);
    auto value = values.begin();
    for (int i = 0; i < site.arguments; ++i) {
      args.push_back(inputs[i] < 0 ? tensor_for(*value++) : context_->input(inputs[i]));
    }
    const SlowWait note([&site] { return "a call waits for the host ops of " + site.node; });
    results.Write(ArraysOf(compiled_.host_functions_[index]->Run(context_, args)));
  }

  bool CallKernel(int64_t key, std::string_view node, const std::vector<Array>& args,
                  const std::vector<Array>& results, KernelThreads threads) override {
    return compiled_.kernels_.Call(context_, key, node, args, results, threads);
  }

  void WithDeviceUnlocked(const std::function<void()>& wait) override {
    WithGpuUnlocked(*context_->device(), wait);
  }

 private:
  const Compiled& compiled_;
  tf::OpKernelContext* const context_;
};

Compiled::Compiled(tf::FunctionLibraryRuntime& runtime, Program program,
                   const tf::StackTracesMap& traces, StockKernels& kernels)
    : program_(std::move(program)), kernels_(kernels), runtime_(runtime) {
  const tf::OpDef signature = program_.functions.function(0).signature();
  AddFunctions(std::move(program_.functions), traces, runtime_.library());
  for (const HostCallSite& site : program_.sites) {
    host_functions_.emplace_back();
    if (!site.function.empty()) host_functions_.back().emplace(runtime_.host(), site.function);
  }
  tf::NodeDef node;
  node.set_name(signature.name());
  node.set_op(signature.name());
  SetAttr(node, "_XlaMustCompile", true);
  CallNode call;
  ThrowIfError(tf::NodeProperties::CreateFromNodeDef(node, &runtime_.library(), &call));
  const bool may_skip_writes = program_.has_token || program_.has_control_flow;
  executable_.emplace(*runtime_.get(), call,
                      Executable::Options{may_skip_writes, program_.lends_variables});
}

bool NeedsPlaceholder(const tf::Tensor& tensor) {
  static const uint64_t kVariable = tf::TypeIndex::Make<tf::Var>().hash_code();
  return tensor.dtype() == tf::DT_RESOURCE && tensor.NumElements() == 1 &&
         tensor.flat<tf::ResourceHandle>()(0).hash_code() != kVariable;
}

tf::Tensor MakePlaceholder(tf::OpKernelContext* context, int input) {
  const auto handle = tf::MakeResourceHandle<tf::Var>(context, "txo", PlaceholderName(input));
  tf::core::RefCountPtr<tf::Var> variable;
  ThrowIfError(
      tf::LookupOrCreateResource<tf::Var>(context, handle, &variable, [](tf::Var** created) {
        *created = new tf::Var(tf::DT_FLOAT);
        (*created)->is_initialized = true;
        return absl::OkStatus();
      }));
  tf::Tensor placeholder(tf::DT_RESOURCE, {});
  placeholder.scalar<tf::ResourceHandle>()() = handle;
  return placeholder;
}

const tf::Tensor& RealHandle(tf::OpKernelContext* context, const tf::Tensor& result) {
  if (result.dtype() != tf::DT_RESOURCE || result.NumElements() != 1) return result;
  const std::string& name = result.flat<tf::ResourceHandle>()(0).name();
  const auto input = InputNamedBy(name);
  // A part may have been given a private variable by its driver.
  const auto was_given = [&](const tf::TensorValue& given) {
    return given->dtype() == tf::DT_RESOURCE && given->flat<tf::ResourceHandle>()(0).name() == name;
  };
  return input && absl::c_none_of(context->params()->inputs, was_given) ? context->input(*input)
                                                                        : result;
}

void Compiled::PassPlaceholders(tf::OpKernelContext* context, Operands& inputs) {
  for (int i = 0; i < inputs.size(); ++i) {
    if (!NeedsPlaceholder(inputs[i])) continue;
    std::lock_guard lock(mutex_);
    if (!placeholders_.count(i)) placeholders_[i] = MakePlaceholder(context, i);
    inputs.Set(i, placeholders_[i]);
  }
}

void Compiled::PassToken(Operands& inputs, int64_t token) {
  const int last = inputs.size();
  inputs.Set(last, tf::Tensor(token));
  if (!program_.on_accelerator) return;
  std::lock_guard lock(mutex_);
  if (!tokens_on_device_.count(token))
    tokens_on_device_[token] = inputs.MoveTo(last, tf::DEVICE_MEMORY);
  inputs.Set(last, tokens_on_device_[token], tf::DEVICE_MEMORY);
}

std::optional<Refusal> Compiled::Run(tf::OpKernelContext* context, Operands& inputs,
                                     const Caller& caller, Compilation* report) {
  Call call(*this, context, caller);
  PassPlaceholders(context, inputs);
  if (program_.has_token) PassToken(inputs, call.token());
  if (auto refusal = executable_->Compile(context, inputs, report)) return refusal;

  HeldVariables::Pool::Hold held;
  if (program_.lends_variables) held = holds_.Take(context, inputs, nullptr);
  call.lender = held.get();
  const Call::OnThread on_thread(call);
  InnerCall inner(executable_->kernel(), runtime_.get(), inputs);
  if (program_.has_token && program_.on_accelerator && inner.status().ok()) {
    // After this no handler is left to use the run.
    const tf::Tensor token = inner.OutputOnHost(executable_->kernel().num_outputs() - 1);
    static_cast<const DeviceToken*>(token.data())->Report();
  }
  held.reset();

  if (call.error) throw *call.error;
  ThrowIfError(inner.status());
  SetOutputs(inner, context);
  return std::nullopt;
}

void Compiled::SetOutputs(InnerCall& inner, tf::OpKernelContext* context) const {
  const int count = context->num_outputs();
  if (!program_.padded_results.empty() && inner.output(count).NumElements() > 0) {
    const tf::Tensor all_sizes = inner.OutputOnHost(count);
    const int64_t* sizes = all_sizes.flat<int64_t>().data();
    for (int i : program_.padded_results) {
      const Shape live(sizes, sizes + inner.output(i).dims());
      sizes += live.size();
      if (live != ShapeOf(inner.output(i)))
        SetOutput(context, i, Unpadded(inner.OutputOnHost(i), live), tf::HOST_MEMORY);
    }
  }
  for (int i = 0; i < count; ++i) {
    if (context->mutable_output(i)) continue;
    if (inner.output(i).dtype() == tf::DT_RESOURCE)
      inner.output(i) = RealHandle(context, inner.output(i));
    inner.Forward(i);
  }
}

}  // namespace txo
