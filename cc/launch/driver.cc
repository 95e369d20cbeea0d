#include "cc/launch/driver.h"

#include "cc/launch/compiled.h"
#include "tensorflow/core/common_runtime/rendezvous_mgr.h"

namespace txo {
namespace {

class Driver : public Plan {
 public:
  bool may_wait() const override { return true; }

  // XLA would have run the function under the locks of its variables, so no other thread's update
  // gets between a read in one part and a write in the next. The same goes for a driver, unless it
  // may have to let others in.
  void HoldVariablesOf(Functions& flat) {
    const auto lets_others_in = [&](const tf::NodeDef& node) {
      return LetsHostTouchVariables(flat, node);
    };
    if (absl::c_any_of(flat.function(0).node_def(), lets_others_in)) return;
    uses_ = VariableUses(flat);
    if (absl::c_none_of(uses_, std::mem_fn(&VariableUse::written))) uses_.clear();
  }

  std::optional<Refusal> Run(tf::OpKernelContext* context, const Caller&) override {
    Operands inputs(context);
    HeldVariables::Pool::Hold held;
    if (!uses_.empty()) held = holds_.Take(context, inputs, &uses_);
    const bool on_accelerator = IsAccelerator(*context->device());
    const auto memory_for = [&](tf::DataType dtype) {
      return on_accelerator ? tf::MTypeFromDType(dtype) : tf::HOST_MEMORY;
    };
    std::vector<tf::Tensor> args;
    for (int i = 0; i < inputs.size(); ++i)
      args.push_back(inputs.MoveTo(i, memory_for(inputs[i].dtype())));
    const std::vector<tf::Tensor> results = Call(context, args);
    for (size_t i = 0; i < results.size(); ++i)
      SetOutput(context, i, RealHandle(context, results[i]), memory_for(results[i].dtype()));
    return std::nullopt;
  }

  virtual void Load(Flattened flat) = 0;

 protected:
  explicit Driver(tf::FunctionLibraryRuntime& runtime) : runtime_(runtime) {}

  PrivateRuntime runtime_;

 private:
  virtual std::vector<tf::Tensor> Call(tf::OpKernelContext* context,
                                       const std::vector<tf::Tensor>& args) = 0;

  std::vector<VariableUse> uses_;
  HeldVariables::Pool holds_;
};

class HostDriver : public Driver {
 public:
  explicit HostDriver(tf::FunctionLibraryRuntime& runtime) : Driver(runtime) {}

  void Load(Flattened flat) override {
    const std::string name = flat.functions.function(0).signature().name();
    AddFunctions(std::move(flat.functions), flat.traces, runtime_.library());
    function_.emplace(runtime_.get(), name);
  }

 private:
  std::vector<tf::Tensor> Call(tf::OpKernelContext* context,
                               const std::vector<tf::Tensor>& args) override {
    return function_->Run(context, args);
  }

  std::optional<HostFunction> function_;
};

// Spreads the driver over several devices, as TensorFlow does any uncompiled function.
class PartitionedDriver : public Driver {
 public:
  explicit PartitionedDriver(tf::FunctionLibraryRuntime& runtime) : Driver(runtime) {}

  void Load(Flattened flat) override {
    tf::FunctionDef& driver = *flat.functions.mutable_function(0);
    name_ = driver.signature().name();
    driver.mutable_attr()->erase("_XlaMustCompile");
    Place(flat.functions, driver);
    AddFunctions(std::move(flat.functions), flat.traces, runtime_.library());
  }

 private:
  std::vector<tf::Tensor> Call(tf::OpKernelContext* context,
                               const std::vector<tf::Tensor>& args) override {
    std::call_once(instantiated_, [&] { Instantiate(context); });
    tf::FunctionLibraryRuntime::Options options = RunOptionsOf(context);
    // Calls that shared a rendezvous would take each other's tensors, and errors.
    const tf::core::RefCountPtr<tf::Rendezvous> rendezvous(
        new tf::RefCountedIntraProcessRendezvous(runtime_.get()->device_mgr()));
    options.rendezvous = rendezvous.get();
    options.runner = context->runner();
    std::vector<tf::Tensor> results;
    ThrowIfError(runtime_.get()->RunSync(std::move(options), handle_, args, &results));
    return results;
  }

  void Place(Functions& functions, tf::FunctionDef& function) const {
    for (tf::NodeDef& node : *function.mutable_node_def()) {
      if (node.attr().contains("_XlaMustCompile")) {
        node.set_device(runtime_.get()->device()->name());
        SetAttr(node, "_noinline", true);
      } else if (IsControlFlow(node)) {
        // Otherwise a body would run on one device.
        SetAttr(node, "_lower_using_switch_merge", true);
        if (IsLoop(node)) SetAttr(node, "parallel_iterations", 1);
        for (const auto* body : FunctionAttrs(node))
          Place(functions, FindFunction(functions, body->name()));
      } else if (node.attr().contains(kOutsideAttr) && node.device().empty()) {
        node.set_device(runtime_.host()->device()->name());
      }
    }
  }

  void Instantiate(tf::OpKernelContext* context) {
    tf::FunctionLibraryRuntime::InstantiateOptions options;
    options.target = runtime_.get()->device()->name();
    options.is_multi_device_function = true;
    options.config_proto.set_allow_soft_placement(true);
    const auto device_for = [&](tf::DataType dtype) {
      return tf::MTypeFromDType(dtype) == tf::HOST_MEMORY ? runtime_.host()->device()->name()
                                                          : options.target;
    };
    for (int i = 0; i < context->num_inputs(); ++i) {
      const tf::Tensor& input = context->input(i);
      options.input_devices.push_back(input.dtype() == tf::DT_RESOURCE
                                          ? input.flat<tf::ResourceHandle>()(0).device()
                                          : device_for(input.dtype()));
    }
    for (tf::DataType dtype : context->op_kernel().output_types())
      options.output_devices.push_back(device_for(dtype));
    ThrowIfError(runtime_.get()->Instantiate(name_, {}, options, &handle_));
  }

  std::string name_;
  std::once_flag instantiated_;
  tf::FunctionLibraryRuntime::Handle handle_;
};

}  // namespace

std::unique_ptr<Plan> MakeDriverPlan(tf::FunctionLibraryRuntime& runtime, Flattened functions,
                                     bool is_flat, bool spans_devices) {
  std::unique_ptr<Driver> driver;
  if (spans_devices || IsAccelerator(*runtime.device())) {
    driver = std::make_unique<PartitionedDriver>(runtime);
  } else {
    driver = std::make_unique<HostDriver>(runtime);
  }
  if (is_flat) {
    driver->HoldVariablesOf(functions.functions);
    ChainHostFunction(functions.functions, functions.functions.function(0).signature().name());
  }
  driver->Load(std::move(functions));
  return driver;
}

}  // namespace txo
