#include "cc/launch/inner_call.h"

namespace txo {

tf::Tensor Moved(tf::OpKernelContext* context, tf::Tensor tensor, tf::MemoryType from,
                 tf::MemoryType to) {
  if (from == to || !IsAccelerator(*context->device()) || tf::DataTypeAlwaysOnHost(tensor.dtype()))
    return tensor;
  auto* device = static_cast<tf::Device*>(context->device());
  tf::AllocatorAttributes attrs;
  attrs.set_on_host(to == tf::HOST_MEMORY);
  attrs.set_gpu_compatible(attrs.on_host());
  tf::Tensor moved(device->GetAllocator(attrs), tensor.dtype(), tensor.shape());
  if (!moved.IsInitialized()) throw std::bad_alloc();
  tf::DeviceContext* copier = context->op_device_context();
  ThrowIfError(attrs.on_host() ? copier->CopyDeviceTensorToCPUSync(&tensor, "", device, &moved)
                               : copier->CopyCPUTensorToDeviceSync(&tensor, device, &moved));
  return moved;
}

bool IsAccelerator(const tf::DeviceBase& device) { return device.device_type() != tf::DEVICE_CPU; }

tf::MemoryTypeVector WithStringsOnHost(tf::MemoryTypeSlice memories, tf::DataTypeSlice dtypes) {
  tf::MemoryTypeVector result(memories.begin(), memories.end());
  for (size_t i = 0; i < dtypes.size(); ++i) {
    if (tf::DataTypeAlwaysOnHost(dtypes[i])) result[i] = tf::HOST_MEMORY;
  }
  return result;
}

void SetOutput(tf::OpKernelContext* context, int i, tf::Tensor tensor, tf::MemoryType memory) {
  context->set_output(i, Moved(context, std::move(tensor), memory, context->output_memory_type(i)));
}

Operands::Operands(tf::OpKernelContext* context)
    : context_(context),
      values_(context->params()->inputs.begin(), context->params()->inputs.end()),
      memories_(context->op_kernel().input_memory_types()) {}

void Operands::Set(int i, tf::Tensor tensor, tf::MemoryType memory) {
  values_.resize(std::max(size(), i + 1));
  memories_.resize(size());
  values_[i] = tf::TensorValue(&owned_.emplace_front(std::move(tensor)));
  memories_[i] = memory;
}

const tf::Tensor& Operands::MoveTo(int i, tf::MemoryType memory) {
  if (memories_[i] != memory) Set(i, Moved(context_, (*this)[i], memories_[i], memory), memory);
  return (*this)[i];
}

void Operands::MoveFor(const tf::OpKernel& kernel) {
  if (!IsAccelerator(*context_->device())) return;
  for (int i = 0; i < size(); ++i) MoveTo(i, kernel.input_memory_types()[i]);
}

InnerCall::InnerCall(tf::OpKernel& kernel, tf::FunctionLibraryRuntime* runtime, Operands& operands)
    : outer_(operands.context_), params_(*outer_->params()), output_attrs_(kernel.num_outputs()) {
  params_.eigen_gpu_device = nullptr;  // The original owns it.
  operands.MoveFor(kernel);
  if (IsAccelerator(*outer_->device())) {
    for (int i = 0; i < operands.size(); ++i) {
      input_attrs_.emplace_back().set_on_host(kernel.input_memory_types()[i] == tf::HOST_MEMORY);
    }
    for (int i = 0; i < kernel.num_outputs(); ++i) {
      output_attrs_[i].set_on_host(kernel.output_memory_types()[i] == tf::HOST_MEMORY);
    }
  }
  params_.op_kernel = &kernel;
  params_.function_library = runtime;
  params_.inputs = operands.values_;
  params_.input_alloc_attrs = input_attrs_;
  params_.output_attr_array = output_attrs_.data();
  params_.forward_from_array = nullptr;
  params_.outputs_required_array = nullptr;
  params_.track_allocations = false;
  kernel.Compute(&inner_.emplace(&params_, kernel.num_outputs()));
}

tf::Tensor InnerCall::OutputOnHost(int i) {
  return Moved(outer_, output(i), inner_->output_memory_type(i), tf::HOST_MEMORY);
}

void InnerCall::Forward(int i) {
  SetOutput(outer_, i, std::move(output(i)), inner_->output_memory_type(i));
}

}  // namespace txo
