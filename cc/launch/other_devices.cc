#include "cc/launch/other_devices.h"

#include "cc/launch/inner_call.h"

namespace txo {
namespace {

const tf::ResourceHandle* HandleIn(const tf::Tensor& tensor) {
  const bool is_handle = tensor.dtype() == tf::DT_RESOURCE && tensor.NumElements() == 1;
  return is_handle ? static_cast<const tf::ResourceHandle*>(tensor.data()) : nullptr;
}

// Null unless the input is the handle of a resource on another device.
const tf::ResourceHandle* HandleElsewhere(tf::OpKernelContext* context, int input) {
  const tf::ResourceHandle* handle = HandleIn(*context->params()->inputs[input].tensor);
  return handle && handle->device() != context->device()->name() ? handle : nullptr;
}

bool NamesVariable(const tf::ResourceHandle& handle) {
  return handle.hash_code() == tf::TypeIndex::Make<tf::Var>().hash_code();
}

tf::core::RefCountPtr<tf::ResourceBase> ResourceOn(tf::Device& device,
                                                   const tf::ResourceHandle& handle) {
  if (handle.IsRefCounting()) return tsl::core::GetNewRef(handle.resource().get());
  tf::ResourceBase* resource = nullptr;
  if (!NamesVariable(handle)) {
    // The op that uses a missing one will say so.
    device.resource_manager()->Lookup(handle, &resource).IgnoreError();
    return tf::core::RefCountPtr<tf::ResourceBase>(resource);
  }
  tf::Var* variable;
  ThrowIfError(device.resource_manager()->LookupOrCreate<tf::Var>(
      handle.container(), handle.name(), &variable, [](tf::Var** created) {
        *created = new tf::Var(tf::DT_INVALID);
        return absl::OkStatus();
      }));
  return tf::core::RefCountPtr<tf::ResourceBase>(variable);
}

// XLA finds a variable by its name alone. The entry goes when the variable does.
void ListVariable(tf::ResourceMgr& resources, const tf::ResourceHandle& local) {
  auto* variable = static_cast<tf::Var*>(local.resource().get());
  tf::Var* listed = nullptr;
  if (resources.Lookup(local.container(), local.name(), &listed).ok()) {
    listed->Unref();
    if (listed == variable) return;
    resources.Delete<tf::Var>(local.container(), local.name()).IgnoreError();
  }
  // Another call may have been faster.
  resources.CreateUnowned(local.container(), local.name(), variable).IgnoreError();
}

std::optional<tf::Tensor> LocalHandle(tf::OpKernelContext* context,
                                      const tf::ResourceHandle& handle) {
  tf::Device* device;
  if (!context->function_library()->device_mgr()->LookupDevice(handle.device(), &device).ok() ||
      IsAccelerator(*device) || IsAccelerator(*context->device())) {
    return std::nullopt;
  }
  tf::core::RefCountPtr<tf::ResourceBase> resource = ResourceOn(*device, handle);
  if (!resource) return std::nullopt;
  tf::Tensor tensor(tf::DT_RESOURCE, {});
  tf::ResourceHandle& local = tensor.scalar<tf::ResourceHandle>()();
  local = tf::ResourceHandle::MakeRefCountingHandle(resource.release(), context->device()->name(),
                                                    handle.dtypes_and_shapes());
  local.set_hash_code(handle.hash_code());
  local.set_maybe_type_name(handle.maybe_type_name());
  local.set_container(handle.device() + "/" + handle.container());
  local.set_name(handle.name());
  if (NamesVariable(handle)) ListVariable(*context->resource_manager(), local);
  return tensor;
}

}  // namespace

bool HasResourcesElsewhere(tf::OpKernelContext* context) {
  for (int i = 0; i < context->num_inputs(); ++i) {
    if (HandleElsewhere(context, i)) return true;
  }
  return false;
}

CallWithLocalHandles::CallWithLocalHandles(tf::OpKernelContext* outer)
    : outer_(outer),
      params_(*outer->params()),
      inputs_(params_.inputs.begin(), params_.inputs.end()) {
  for (int i = 0; i < outer->num_inputs(); ++i) {
    const tf::ResourceHandle* handle = HandleElsewhere(outer, i);
    if (auto local = handle ? LocalHandle(outer, *handle) : std::nullopt)
      inputs_[i] = tf::TensorValue(&(local_handles_[i] = *std::move(local)));
  }
  params_.eigen_gpu_device = nullptr;  // The original owns it.
  params_.track_allocations = false;
  params_.inputs = inputs_;
  inner_.emplace(&params_, outer->num_outputs());
}

void CallWithLocalHandles::Finish() {
  ThrowIfError(inner_->status());
  for (int i = 0; i < outer_->num_outputs(); ++i) {
    const tf::Tensor* result = inner_->mutable_output(i);
    if (const tf::ResourceHandle* handle = HandleIn(*result)) {
      for (const auto& [input, tensor] : local_handles_) {
        const tf::ResourceHandle& local = *HandleIn(tensor);
        if (handle->container() == local.container() && handle->name() == local.name())
          result = &outer_->input(input);
      }
    }
    outer_->set_output(i, *result);
  }
}

std::optional<Refusal> RefusalOfVariablesElsewhere(tf::OpKernelContext* context) {
  Refusal refusal{Refusal::Kind::kUnusableVariable, {}};
  for (int i = 0; i < context->num_inputs(); ++i) {
    const tf::ResourceHandle* handle = HandleElsewhere(context, i);
    if (!handle || !NamesVariable(*handle)) continue;
    refusal.inputs.push_back(i);
    refusal.status = absl::InvalidArgumentError(Concat(
        "XLA on ", context->device()->name(), " cannot use a variable on ", handle->device()));
  }
  return refusal.inputs.empty() ? std::nullopt : std::optional(refusal);
}

void CheckCollectives(tf::OpKernelContext* context, const CallNode& call) {
  tf::FunctionLibraryRuntime& runtime = *context->function_library();
  if (runtime.device_mgr()->NumDevices() == 1) return;
  tf::NameAttrList function;
  ThrowIfError(tf::NameAndAttrsFromFunctionCall(call->node_def, &function));
  const tf::FunctionLibraryDefinition& library = *runtime.GetFunctionLibraryDefinition();
  const tf::FunctionDef& entry = *library.Find(function.name());
  std::vector<std::string> names = library.ReachableDefinitions(entry).ListFunctionNames();
  names.push_back(function.name());

  std::set<std::string> devices;
  for (const std::string& name : names) {
    for (const tf::NodeDef& node : library.Find(name)->node_def()) {
      if (absl::StartsWith(node.op(), "Collective") && !node.device().empty())
        devices.insert(node.device());
    }
  }
  if (devices.size() < 2) return;
  throw Error(Code::kUnimplemented, "One compiled function cannot hold the collectives of ",
              absl::StrJoin(devices, " and "), ". Compile what each replica runs instead");
}

}  // namespace txo
