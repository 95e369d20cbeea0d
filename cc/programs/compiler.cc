#include "cc/programs/compiler.h"

#include "cc/fusion/fuse.h"
#include "cc/fusion/view.h"
#include "cc/ops/op_traits.h"
#include "cc/programs/jit_headers.h"
#include "xla/backends/cpu/target_machine_options.h"
#include "xla/debug_options_flags.h"
#include "xla/hlo/ir/hlo_module.h"

// The cache's headers log these types. TensorFlow exports the instances under the names that Clang
// gives them, and GCC looks for others.
template absl::log_internal::LogMessage& absl::log_internal::LogMessage::operator<<(const char&);
template absl::log_internal::LogMessage& absl::log_internal::LogMessage::operator<<(const int&);
template absl::log_internal::LogMessage& absl::log_internal::LogMessage::operator<<(const int64_t&);
template absl::log_internal::LogMessage& absl::log_internal::LogMessage::operator<<(const size_t&);

namespace txo {
namespace {

using StockCompiler = tf::DeviceCompiler<xla::LocalExecutable, xla::LocalClient>;

// These, and the names of the resources below, must be as in TensorFlow's launch kernel.
constexpr bool kHasRefVariables = false, kUpdatesInPlace = true;

template <typename Resource, typename Create>
tf::core::RefCountPtr<Resource> SharedResource(tf::OpKernelContext* context, const char* name,
                                               const Create& create) {
  tf::ResourceMgr* manager = context->resource_manager();
  Resource* resource;
  ThrowIfError(
      manager->LookupOrCreate<Resource>(manager->default_container(), name, &resource, create));
  return tf::core::RefCountPtr<Resource>(resource);
}

tf::core::RefCountPtr<StockCompiler> StockCompilerOf(tf::OpKernelContext* context) {
  const tf::XlaPlatformInfo platform = tf::XlaPlatformInfoFromDevice(context->device());
  return SharedResource<StockCompiler>(context, "xla_device_compiler", [&](StockCompiler** made) {
    return tf::BuildXlaDeviceCompiler(
        context->device(), context->function_library(), platform,
        ValueOrThrow(tf::GetCompilationDeviceType(platform.device_type())), made);
  });
}

tf::XlaCompiler::Options LoweringOptions(tf::OpKernelContext* context) {
  auto* stream = context->op_device_context() ? context->op_device_context()->stream() : nullptr;
  return tf::GenerateCompilerOptions(
      *StockCompilerOf(context), *context->function_library(), context->device(), stream,
      tf::XlaPlatformInfoFromDevice(context->device()), kHasRefVariables);
}

// XLA's newer way to make kernels gives faster code for large arrays, and for updates of slices.
// This says whether a program spends any time to speak of in XLA's kernels.
bool HasLongLoop(const xla::HloModule& module) {
  using Op = xla::HloOpcode;
  constexpr int64_t kLong = 1 << 16;
  const auto is_long = [](const xla::HloInstruction* loop) {
    if (loop->opcode() == Op::kWhile) return true;
    const bool computes = loop->IsElementwise() && !loop->IsConstant() && !fusion::ViewOf(loop);
    const bool moves = xla::HloPredicateIsOp<Op::kTranspose, Op::kPad, Op::kGather, Op::kIota,
                                             Op::kReverse, Op::kDynamicUpdateSlice>(loop);
    return (computes || moves) && loop->shape().IsArray() && fusion::ElementsOf(loop) >= kLong;
  };
  return absl::c_any_of(module.computations(), [&](const xla::HloComputation* computation) {
    return absl::c_any_of(computation->instructions(), is_long);
  });
}

void SetOptions(xla::DebugOptions& options, const xla::HloModule& module) {
  // Otherwise a maximum or a minimum drops NaNs, in reductions and activations too.
  if (!KeepsStock("Maximum")) options.set_xla_cpu_enable_fast_min_max(false);
  // A loop becomes one kernel if it touches fewer bytes. The checks in it add to XLA's 1024.
  auto& extra = *options.mutable_xla_backend_extra_options();
  if (!KeepsStock("While")) extra.insert({"xla_cpu_small_while_loop_byte_threshold", "8192"});
  // XLA's newer way to make loops, through MLIR, compiles for longer and in twice the memory.
  if (!KeepsStock("all") && !HasLongLoop(module))
    extra.insert({"xla_cpu_disable_new_fusion_emitters", ""});
  // XLA's default starts all that can run at once, and so keeps far more values alive.
  if (options.xla_cpu_scheduler_type() == xla::DebugOptions::CPU_SCHEDULER_TYPE_DEFAULT)
    options.set_xla_cpu_scheduler_type(xla::DebugOptions::CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED);
}

// What CpuProgram reads of a lowered function, as attributes.
tf::NameAttrList Described(const tf::XlaCompilationResult& lowered) {
  tf::NameAttrList message;
  const auto list = [&](const char* name) {
    return (*message.mutable_attr())[name].mutable_list();
  };
  for (int input : lowered.input_mapping) list("parameters")->add_i(input);
  for (const tf::XlaOutputDescription& output : lowered.outputs) {
    list("outputs")->add_type(output.type);
    list("outputs")->add_i(output.type == tf::DT_RESOURCE ? output.input_index : -1);
    list("outputs")->add_b(output.is_constant);
    output.constant_value.AsProtoTensorContent(list("outputs")->add_tensor());
  }
  for (const tf::XlaResourceUpdate& update : lowered.resource_updates) {
    list("updates")->add_type(update.type);
    list("updates")->add_i(update.input_index);
  }
  return message;
}

tf::XlaCompilationResult FromDescription(tf::NameAttrList& message) {
  const auto list = [&](const char* name) { return (*message.mutable_attr())[name].list(); };
  const auto parameters = list("parameters"), outputs = list("outputs"), updates = list("updates");
  tf::XlaCompilationResult lowered;
  lowered.input_mapping.assign(parameters.i().begin(), parameters.i().end());
  for (int i = 0; i < outputs.type_size(); ++i) {
    tf::XlaOutputDescription& output = lowered.outputs.emplace_back();
    output.type = outputs.type(i);
    output.input_index = outputs.i(i);
    output.is_constant = outputs.b(i);
    if (!output.constant_value.FromProto(outputs.tensor(i)))
      throw Error(Code::kInternal, "A stored constant cannot be read");
  }
  for (int i = 0; i < updates.type_size(); ++i)
    lowered.resource_updates.push_back({int(updates.i(i)), updates.type(i)});
  return lowered;
}

// XLA's generator has its state in the executable, and its seed from the order of compilations.
// Another library's custom call may hold an address, or rely on what its lowering set up.
bool MakesProgramUnique(const xla::HloInstructionProto& instruction) {
  return instruction.opcode() == "rng" || instruction.opcode() == "rng-get-and-update-state" ||
         (instruction.opcode() == "custom-call" &&
          !absl::StartsWith(instruction.custom_call_target(), "txo_") &&
          instruction.custom_call_target() != "TopK");
}

}  // namespace

std::vector<tf::XlaArgument> CompilerArguments(tf::OpKernelContext* context,
                                               const std::vector<const tf::Tensor*>& inputs,
                                               const std::vector<int>& constants,
                                               const std::vector<int>& resources,
                                               const std::function<void()>& locked) {
  const std::set<int> none_written;
  std::vector<tf::VariableInfo> variables;
  ThrowIfError(tf::GetVariableInfosFromInputs(context->resource_manager(), context->device(),
                                              inputs, resources, &none_written, &variables));
  ThrowIfError(tf::LockVariables(absl::MakeSpan(variables)));
  locked();
  return ValueOrThrow(tf::XlaComputationLaunchContext::BuildXlaCompilerArguments(
      constants, inputs, variables, static_cast<tf::Device*>(context->device())));
}

void CompileForStockKernel(const CompilerTask& task) {
  tf::OpKernelContext* context = task.context;
  const tf::XlaPlatformInfo platform = tf::XlaPlatformInfoFromDevice(context->device());
  const tf::XlaCompilationResult* result;
  if (tf::GetXlaOpsCommonFlags()->tf_xla_use_device_api.IsEnabledInXlaLaunchForDevice(
          platform.device_type())) {
    xla::PjRtClient* client;
    xla::PjRtLoadedExecutable* executable;
    return ThrowIfError(tf::CompileToPjRtLoadedExecutable(
        *context, platform, task.function, task.args, tf::DeviceCompileMode::kStrict,
        kHasRefVariables, kUpdatesInPlace, &result, &client, &executable));
  }
  using Profiler = tf::DeviceCompilationProfiler;
  const auto profiler =
      SharedResource<Profiler>(context, "device_compilation_profiler", [](Profiler** made) {
        *made = new Profiler;
        return absl::OkStatus();
      });
  xla::LocalExecutable* executable;
  ThrowIfError(StockCompilerOf(context)->CompileIfNeeded(
      LoweringOptions(context), task.function, task.args,
      tf::GenerateCompileOptions(kHasRefVariables, kUpdatesInPlace), tf::DeviceCompileMode::kStrict,
      profiler.get(), &result, &executable));
}

CpuCompiler::CpuCompiler(const CompilerTask& task)
    : task_(task), options_(LoweringOptions(task.context)) {}

static xla::LocalClient& ClientOf(const tf::XlaCompiler::Options& options) {
  return *static_cast<xla::LocalClient*>(options.client);
}

void CpuCompiler::AddSettings(Digest& digest) const {
  const xla::DebugOptions flags = xla::GetDebugOptionsFromFlags();
  digest.Add(flags).Add(xla::cpu::TargetMachineOptions(flags).ToProto());
  digest.Add(Concat(options_.graph_def_version, " ",
                    ClientOf(options_).backend().eigen_intra_op_thread_pool()->NumThreads(), " ",
                    task_.context->device()->tensorflow_cpu_worker_threads()->num_threads));
}

bool CpuCompiler::dumps() const { return !xla::GetDebugOptionsFromFlags().xla_dump_to().empty(); }

CpuCompiler::Binary CpuCompiler::Compile() const {
  Binary binary;
  tf::XlaCompilationResult& lowered = binary.lowered;
  ThrowIfError(tf::XlaCompiler(options_).CompileFunction(
      tf::GenerateCompileOptions(kHasRefVariables, kUpdatesInPlace), task_.function, task_.args,
      &lowered));
  // TensorFlow's launch kernel fails on these two, but only once it runs.
  if (lowered.collective_info) throw Error(Code::kUnimplemented, "XLA has no collectives on a CPU");
  if (absl::c_any_of(lowered.outputs, [](auto& output) { return output.type == tf::DT_VARIANT; }))
    throw Error(Code::kUnimplemented, "A TensorList cannot leave compiled code");
  for (const auto& computation : lowered.computation->proto().computations())
    binary.is_unique |= absl::c_any_of(computation.instructions(), MakesProgramUnique);
  binary.hlo_bytes = lowered.computation->proto().ByteSizeLong();

  xla::LocalClient& client = ClientOf(options_);
  xla::ExecutableBuildOptions build =
      tf::GetExecutableBuildOptions(options_, lowered, client.default_device_ordinal());
  std::vector<const xla::Shape*> shapes;
  for (const xla::Shape& shape : lowered.xla_input_shapes) shapes.push_back(&shape);
  {
    const xla::HloModuleProto& proto = lowered.computation->proto();
    const auto module = ValueOrThrow(xla::HloModule::CreateFromProto(
        proto, ValueOrThrow(xla::HloModule::CreateModuleConfigFromProto(proto, {}))));
    binary.shared = TakeSharedResults(*module, lowered, task_.args);
    if (!binary.shared.empty()) build.set_result_layout(module->result_shape());
    if (Fuse(*module) || !binary.shared.empty())
      *lowered.computation = xla::XlaComputation(module->ToProto());
    SetOptions(*build.mutable_debug_options(), *module);
  }
  binary.executable =
      std::move(ValueOrThrow(client.Compile(*lowered.computation, shapes, build)).front());
  lowered.computation.reset();
  binary.objects =
      static_cast<xla::cpu::CpuExecutable&>(*binary.executable->executable()).obj_files().size();
  return binary;
}

std::string CpuCompiler::Serialize(const Binary& binary) const {
  tf::NameAttrList message = Described(binary.lowered);
  (*message.mutable_attr())["objects"].set_i(binary.objects);
  auto& shared = *(*message.mutable_attr())["shared"].mutable_list();
  for (const auto& [output, input, offset, shape] : binary.shared) {
    for (int64_t number : Shape{output, input, offset}) shared.add_i(number);
    shape.AsProto(shared.add_shape());
  }
  xla::Compiler& compiler = *ClientOf(options_).backend().compiler();
  (*message.mutable_attr())["code"].set_s(ValueOrThrow(
      ValueOrThrow(compiler.Export(binary.executable->executable()))->SerializeAsString()));
  return message.SerializeAsString();
}

CpuCompiler::Binary CpuCompiler::Load(std::string serialized) const {
  tf::NameAttrList message;
  if (!message.ParseFromString(std::exchange(serialized, {})))
    throw Error(Code::kInternal, "A stored program cannot be read");
  Binary binary{FromDescription(message)};
  binary.objects = (*message.mutable_attr())["objects"].i();
  const auto& shared = (*message.mutable_attr())["shared"].list();
  for (int i = 0; i < shared.shape_size(); ++i) {
    binary.shared.push_back({int(shared.i(3 * i)), int(shared.i(3 * i + 1)), shared.i(3 * i + 2),
                             tf::TensorShape(shared.shape(i))});
  }
  binary.executable =
      ValueOrThrow(ClientOf(options_).Load((*message.mutable_attr())["code"].s(), {}));
  return binary;
}

}  // namespace txo
