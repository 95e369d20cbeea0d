#include "cc/programs/cpu_program.h"

#include "cc/programs/jit_headers.h"
#include "cc/runtime/workspace.h"
#include "tensorflow/compiler/tf2xla/tf2xla_util.h"
#include "tsl/platform/denormal.h"
#include "tsl/platform/setround.h"

namespace txo {
namespace {

using Address = stream_executor::DeviceAddressBase;

xla::cpu::CpuExecutable& AsCpuExecutable(xla::Executable& executable) {
  return static_cast<xla::cpu::CpuExecutable&>(executable);
}

// Holds a call's variables: alone those that it writes, and the others shared with readers.
class VariableLocks {
 public:
  VariableLocks(const InputVariables& variables, const absl::flat_hash_set<int>& written) {
    for (size_t i = 0; i < variables.size(); ++i) {
      if (variables[i]) locks_.emplace_back(variables[i]->mu(), written.contains(i));
    }
    absl::c_sort(locks_);  // All of TensorFlow locks variables in this order.
    for (const auto& [mutex, alone] : locks_) alone ? mutex->lock() : mutex->lock_shared();
  }
  ~VariableLocks() {
    for (const auto& [mutex, alone] : locks_) alone ? mutex->unlock() : mutex->unlock_shared();
  }

 private:
  absl::InlinedVector<std::pair<tf::mutex*, bool>, 8> locks_;
};

const tf::Tensor& ValueOfInput(int input, tf::OpKernelContext* context,
                               const InputVariables& variables) {
  return variables[input] ? *variables[input]->tensor() : context->input(input);
}

// XLA packs the live elements at the start of a dynamic result, and its sizes after the bound.
tf::Tensor LivePart(const tf::Tensor& buffer, const tf::TensorShape& bounds) {
  const char* sizes =
      buffer.tensor_data().data() + bounds.num_elements() * tf::DataTypeSize(buffer.dtype());
  tf::TensorShape shape;
  for (int axis = 0; axis < bounds.dims(); ++axis) {
    int32_t size;
    std::memcpy(&size, sizes + axis * sizeof size, sizeof size);
    if (size < 0 || size > bounds.dim_size(axis))
      throw InvalidArgument("A result has the size ", size, ", outside ", bounds.DebugString());
    shape.AddDim(size);
  }
  tf::Tensor live;
  ThrowIfError(live.BitcastFrom(buffer.Slice(0, shape.num_elements()), buffer.dtype(), shape));
  return live;
}

}  // namespace

CpuProgram::CpuProgram(const tf::XlaCompilationResult& lowered, std::vector<SharedResult> shared,
                       std::unique_ptr<xla::LocalExecutable> local)
    : executable_(std::move(local)),
      outputs_(lowered.outputs),
      updates_(lowered.resource_updates),
      shared_(std::move(shared)) {
  xla::cpu::CpuExecutable& cpu = AsCpuExecutable(executable());
  const xla::HloModule& module = cpu.module();
  const xla::HloInstruction* root = module.entry_computation()->root_instruction();
  const auto bounds_of = [](const xla::Shape& shape) {
    return TensorShapeOf({shape.dimensions().begin(), shape.dimensions().end()});
  };

  absl::flat_hash_set<int> result_buffers;
  const auto add_result = [&](tf::DataType dtype) {
    xla::ShapeIndex index;
    if (root->shape().IsTuple()) index.push_back(results_.size());
    const xla::Shape& shape = xla::ShapeUtil::GetSubshape(root->shape(), index);
    const auto alias = module.input_output_alias_config().GetAliasedParameter(index);
    const int buffer = ValueOrThrow(cpu.buffer_assignment().GetUniqueSlice(root, index)).index();
    const xla::BufferAllocation& allocation = *cpu.GetAllocations()[buffer];
    const bool is_shared = !result_buffers.insert(buffer).second || allocation.is_constant() ||
                           (allocation.is_entry_computation_parameter() && !alias);
    if (!shape.IsArray() || (is_shared && allocation.size() > 0) ||
        (shape.is_static() &&
         allocation.size() > xla::ShapeUtil::ElementsIn(shape) * tf::DataTypeSize(dtype)))
      throw Error(Code::kUnimplemented, "XLA's result ", shape.ToString(), " is no tensor");
    results_.push_back({buffer, dtype, bounds_of(shape), shape.is_dynamic(),
                        alias ? lowered.input_mapping[alias->parameter_number] : -1});
  };
  for (const tf::XlaOutputDescription& output : outputs_) {
    if (!output.is_constant && output.type != tf::DT_RESOURCE) add_result(output.type);
  }
  for (const tf::XlaResourceUpdate& update : updates_) {
    add_result(update.type);
    written_.insert(update.input_index);
  }

  for (const xla::BufferAllocation* allocation : cpu.GetAllocations()) {
    const int buffer = buffers_.size();
    buffers_.emplace_back(nullptr, allocation->size());
    if (allocation->is_entry_computation_parameter()) {
      const int number = allocation->parameter_number();
      const xla::Shape& shape = module.entry_computation()->parameter_instruction(number)->shape();
      parameters_.push_back({lowered.input_mapping[number], buffer, bounds_of(shape)});
    } else if (allocation->is_constant()) {
      if (size_t(buffer) < cpu.constants().size())
        buffers_.back() = cpu.constants()[buffer].AsDeviceAddress();
    } else if (!allocation->is_thread_local() && !result_buffers.contains(buffer)) {
      temporaries_.push_back({buffer, workspace_bytes_});
      workspace_bytes_ += xla::RoundUpTo<size_t>(allocation->size(), Workspace::kAlignment);
    }
  }
  // Only the compiler and the disk needed these: its analyses, and copies of the code and
  // constants.
  cpu.Finalize();
  cpu.set_obj_files({});
  cpu.set_hlo_proto(nullptr);
}

CpuProgram::~CpuProgram() { Workspace::Forget(workspace_bytes_, workspace_bytes_); }

tf::Tensor CpuProgram::TensorFor(const Result& result, tf::OpKernelContext* context,
                                 const InputVariables& variables) const {
  const tf::Tensor* old =
      result.overwrites < 0 ? nullptr : &ValueOfInput(result.overwrites, context, variables);
  // Whoever else refers to a variable's buffer must go on seeing the old value.
  if (old && written_.contains(result.overwrites) && old->RefCountIsOne()) return *old;
  const int64_t elements =
      xla::CeilOfRatio<int64_t>(buffers_[result.buffer].size(), tf::DataTypeSize(result.dtype));
  tf::Tensor tensor(context->device()->GetAllocator({}), result.dtype,
                    result.is_dynamic ? tf::TensorShape({elements}) : result.shape);
  if (!tensor.IsInitialized()) throw std::bad_alloc();
  if (old) CopyBytes(tensor.data(), old->data(), old->TotalBytes());
  return tensor;
}

bool CpuProgram::Run(tf::OpKernelContext* context, const InputVariables& variables) const {
  const VariableLocks locks(variables, written_);
  absl::FixedArray<xla::MaybeOwningDeviceAddress, 16> table(buffers_.begin(), buffers_.end());
  const auto place = [&](int buffer, void* data) {
    table[buffer] = Address(data, buffers_[buffer].size());
  };
  for (const Parameter& parameter : parameters_) {
    const tf::Tensor& value = ValueOfInput(parameter.input, context, variables);
    if (variables[parameter.input] && value.shape() != parameter.shape) return false;
    if (value.TotalBytes() < buffers_[parameter.buffer].size())
      throw InvalidArgument("Input ", parameter.input, " is not of the type that XLA expects");
    place(parameter.buffer, value.data());
  }
  absl::InlinedVector<tf::Tensor, 4> results;
  results.reserve(results_.size());
  for (const Result& result : results_)
    place(result.buffer, results.emplace_back(TensorFor(result, context, variables)).data());
  const Workspace workspace(workspace_bytes_);
  for (const Temporary& temporary : temporaries_)
    place(temporary.buffer, workspace.data() + temporary.offset);

  xla::ExecutableRunOptions options;
  options.set_device_ordinal(0);
  options.set_intra_op_thread_pool(&context->eigen_cpu_device());
  options.set_rng_seed(tf::GetXLARandomSeed());
  {
    // As on TensorFlow's own threads, where the rest of the program may run.
    const tsl::port::ScopedFlushDenormal flush;
    const tsl::port::ScopedSetRound round(FE_TONEAREST);
    ThrowIfError(AsCpuExecutable(executable()).ExecuteThunks(&options, table));
  }
  Deliver(absl::MakeSpan(results), context, variables);
  return true;
}

void CpuProgram::Deliver(absl::Span<tf::Tensor> results, tf::OpKernelContext* context,
                         const InputVariables& variables) const {
  for (size_t i = 0; i < results.size(); ++i) {
    if (results_[i].is_dynamic) results[i] = LivePart(results[i], results_[i].shape);
  }
  auto result = results.begin();
  auto shared = shared_.begin();
  for (int i = 0; i < int(outputs_.size()); ++i) {
    if (shared != shared_.end() && shared->output == i) {
      context->set_output(i, shared->In(context->input(shared->input)));
      ++shared, ++result;
    } else if (outputs_[i].is_constant) {
      context->set_output(i, outputs_[i].constant_value);
    } else if (outputs_[i].type == tf::DT_RESOURCE) {
      context->set_output(i, context->input(outputs_[i].input_index));
    } else {
      context->set_output(i, std::move(*result++));
    }
  }
  for (const tf::XlaResourceUpdate& update : updates_) {
    tf::Var& variable = *variables[update.input_index];
    *variable.tensor() = std::move(*result++);
    variable.is_initialized = true;
  }
}

}  // namespace txo
