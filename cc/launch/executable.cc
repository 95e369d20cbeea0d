#include "cc/launch/executable.h"

#include "cc/launch/held_variables.h"
#include "cc/lowering/resources.h"
#include "cc/ops/host_function.h"
#include "tensorflow/compiler/jit/xla_kernel_creator.h"

namespace txo {
namespace {

// Of one function. The one that was used longest ago makes room.
constexpr size_t kMostKnown = 128;

// TensorFlow logs a refusal several times, with stack traces, although the launch goes on to plan
// around it. One that stands reaches the caller as an exception. The level is the process's.
class QuietLog {
 public:
  QuietLog() {
    std::lock_guard lock(mutex_);
    if (users_++ > 0) return;
    level_ = absl::MinLogLevel();
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  }
  ~QuietLog() {
    std::lock_guard lock(mutex_);
    if (--users_ == 0) absl::SetMinLogLevel(level_);
  }

 private:
  static inline std::mutex mutex_;
  static inline int users_ = 0;
  static inline absl::LogSeverityAtLeast level_;
};

template <typename T>
void Append(std::string& signature, const T& value) {
  signature.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void AppendType(std::string& signature, const tf::Tensor& tensor) {
  const int rank = tensor.dims();
  Append(signature, uint8_t(tensor.dtype()));
  Append(signature, uint8_t(rank));
  for (int axis = 0; axis < rank; ++axis) Append(signature, tensor.dim_size(axis));
}

void AppendValue(std::string& signature, const tf::Tensor& tensor) {
  Digest digest;
  if (tf::DataTypeCanUseMemcpy(tensor.dtype())) digest.Add(tensor.tensor_data());
  for (int64_t i = 0; tensor.dtype() == tf::DT_STRING && i < tensor.NumElements(); ++i)
    digest.Add(absl::string_view(tensor.unaligned_flat<tf::tstring>()(i)));
  signature.append(digest.bytes());
}

}  // namespace

const tf::CustomKernelCreator& StockKernelCreator() {
  static const auto* creator = new tf::XlaKernelCreator;
  return *creator;
}

class Executable::CpuKernel : public tf::OpKernel {
 public:
  CpuKernel(tf::OpKernelConstruction* construction, Executable& executable)
      : OpKernel(construction), executable_(executable) {}

  void Compute(tf::OpKernelContext* context) override {
    context->SetStatus(StatusOf(Attempt([&] { executable_.RunOnCpu(context); })));
  }

 private:
  Executable& executable_;
};

Executable::Executable(tf::FunctionLibraryRuntime& runtime, const CallNode& call, Options options)
    : runtime_(runtime),
      options_(options),
      is_stock_(IsAccelerator(*runtime.device()) || KeepsStock("all")) {
  const QuietLog quiet;
  ThrowIfError(tf::NameAndAttrsFromFunctionCall(call->node_def, &function_));
  if (is_stock_) {
    creation_ = StockKernelCreator().CreateKernel(&runtime, call, &kernel_);
  } else {
    tf::Device* device = runtime.device();
    const tf::MemoryTypeVector inputs(call->input_types.size(), tf::HOST_MEMORY);
    const tf::MemoryTypeVector outputs(call->output_types.size(), tf::HOST_MEMORY);
    tf::OpKernelConstruction construction(tf::DEVICE_CPU, device, device->GetAllocator({}),
                                          &runtime, device->resource_manager(), call, inputs,
                                          outputs, runtime.graph_def_version(), &creation_);
    kernel_ = std::make_unique<CpuKernel>(&construction, *this);
  }
  if (!creation_.ok()) return;
  // A runtime keeps the graphs that the analysis makes, so it gets one that is thrown away.
  const PrivateRuntime analysis(runtime);
  const tf::FunctionLibraryDefinition& library = *runtime.GetFunctionLibraryDefinition();
  ThrowIfError(
      analysis.library().AddLibrary(library.ReachableDefinitions(*library.Find(function_.name()))));
  ThrowIfError(analysis.library().CopyFunctionDefFrom(function_.name(), library));
  tf::XlaOpRegistry::RegisterCompilationKernels();
  const tf::FunctionBody* body;
  creation_ = tf::GetBodyAndConstantsAndResources(analysis.get(), function_, &body, &constants_,
                                                  &resources_);
}

std::optional<Refusal> Executable::Compile(tf::OpKernelContext* context, Operands& operands,
                                           Compilation* report) {
  if (!creation_.ok()) return Refusal::From(creation_);
  operands.MoveFor(*kernel_);
  return FindOrCompile(context, operands, VariablesOf(context, operands), report).refusal;
}

std::optional<Refusal> Executable::CompileAndRun(tf::OpKernelContext* context,
                                                 Compilation* report) {
  Operands inputs(context);
  if (auto refusal = Compile(context, inputs, report)) return refusal;
  InnerCall inner(*kernel_, &runtime_, inputs);
  ThrowIfError(inner.status());
  for (int i = 0; i < context->num_outputs(); ++i) inner.Forward(i);
  return std::nullopt;
}

// Since Compile, another thread may have reshaped a variable or pushed the program out of memory.
void Executable::RunOnCpu(tf::OpKernelContext* context) {
  const Operands operands(context);
  const InputVariables variables = VariablesOf(context, operands);
  for (bool has_run = false; !has_run;) {
    const Outcome outcome = FindOrCompile(context, operands, variables, nullptr);
    if (outcome.refusal) ThrowIfError(outcome.refusal->status);
    has_run = outcome.program->Run(context, variables);
  }
}

InputVariables Executable::VariablesOf(tf::OpKernelContext* context,
                                       const Operands& operands) const {
  InputVariables variables(operands.size());
  for (int i : resources_) variables[i] = VariableOf(context, operands[i]);
  return variables;
}

// All that a program depends on in a call.
std::string Executable::SignatureOf(const Operands& operands, const InputVariables& variables,
                                    bool are_locked) const {
  std::string signature;
  signature.reserve(20 * operands.size());
  absl::flat_hash_set<tf::Var*> seen;
  seen.reserve(resources_.size());
  auto constant = constants_.begin();
  for (int i = 0; i < operands.size(); ++i) {
    std::optional<tf::tf_shared_lock> lock;
    tf::Var* variable = variables[i].get();
    if (variable && !are_locked) lock.emplace(*variable->mu());
    // Whether it is a variable, has a value, and is new in this call.
    Append(signature,
           uint8_t(variable ? 4 + 2 * variable->is_initialized + seen.insert(variable).second : 0));
    const tf::Tensor& value = variable ? *variable->tensor() : operands[i];
    AppendType(signature, value);
    if (constant != constants_.end() && *constant == i) {
      AppendValue(signature, value);
      ++constant;
    }
  }
  return signature;
}

std::optional<Executable::Outcome> Executable::Find(const std::string& signature) {
  std::lock_guard lock(mutex_);
  const auto found = known_.find(signature);
  if (found == known_.end()) return std::nullopt;
  Known& known = found->second;
  known.last_use = ++uses_;
  Outcome outcome{known.refusal, known.stored ? known.stored->Use() : nullptr};
  if (known.stored && !outcome.program) return std::nullopt;
  return outcome;
}

void Executable::Remember(const std::string& signature, Known known) {
  std::lock_guard lock(mutex_);
  known.last_use = ++uses_;
  known_[signature] = std::move(known);
  if (known_.size() <= kMostKnown) return;
  known_.erase(absl::c_min_element(
      known_, [](const auto& a, const auto& b) { return a.second.last_use < b.second.last_use; }));
}

std::optional<Refusal> Executable::RefusalOf(const InputVariables& variables) const {
  absl::flat_hash_map<tf::Var*, int> passes;
  for (int i : resources_) ++passes[variables[i].get()];
  std::vector<int> unusable;
  for (int i : resources_) {
    tf::Var* variable = variables[i].get();
    if (variable && (passes[variable] > 1 ||
                     (options_.needs_initialized_variables && !variable->is_initialized)))
      unusable.push_back(i);
  }
  if (unusable.empty()) return std::nullopt;
  return Refusal{Refusal::Kind::kUnusableVariable,
                 absl::FailedPreconditionError(
                     "XLA cannot use a variable that has no value yet or is passed twice"),
                 {},
                 unusable};
}

Digest Executable::KeyOf(const std::string& signature, const std::vector<tf::XlaArgument>& args) {
  std::lock_guard lock(mutex_);
  if (!function_digest_)
    function_digest_ = Digest().Add(function_, *runtime_.GetFunctionLibraryDefinition());
  Digest key = Digest(*function_digest_).Add(signature);
  // Lowerings read these names. Others differ from process to process, and are only in messages.
  for (int i : resources_) {
    if (const auto input = InputNamedBy(args[i].name))
      key.Add(Concat(i, " ", *input, " ", args[i].name == PlaceholderName(*input)));
  }
  return key;
}

Executable::Outcome Executable::FindOrCompile(tf::OpKernelContext* context,
                                              const Operands& operands,
                                              const InputVariables& variables,
                                              Compilation* report) {
  std::string signature = SignatureOf(operands, variables);
  if (auto outcome = Find(signature)) return *std::move(outcome);

  const absl::Time start = absl::Now();
  Compilation::Kind kind = Compilation::Kind::kCompiled;
  Outcome outcome{RefusalOf(variables)};
  std::shared_ptr<StoredProgram> stored;
  const auto error = outcome.refusal ? std::nullopt : Attempt([&] {
    std::vector<const tf::Tensor*> inputs;
    for (int i = 0; i < operands.size(); ++i) inputs.push_back(&operands[i]);
    std::vector<tf::XlaArgument> args =
        CompilerArguments(context, inputs, constants_, resources_,
                          [&] { signature = SignatureOf(operands, variables, true); });
    for (int i : resources_) {
      if (options_.has_private_variables && !InputNamedBy(args[i].name))
        args[i].name = PrivateVariableName(i);
    }

    tf::OpKernelContext::Params params = *context->params();
    params.eigen_gpu_device = nullptr;  // The original owns it.
    params.function_library = &runtime_;
    tf::OpKernelContext inner(&params, 0);
    const CompilerTask task{&inner, function_, args};
    const QuietLog quiet;
    if (is_stock_) return CompileForStockKernel(task);
    const CpuCompiler compiler(task);
    stored = StoredProgram::For(compiler, KeyOf(signature, args));
    bool was_compiled = false;
    outcome.program = stored->Get(compiler, was_compiled);
    if (!was_compiled) kind = Compilation::Kind::kLoadedFromDisk;
  });
  if (error) outcome.refusal = Refusal::From(StatusOf(error));
  if (report) *report = {kind, absl::ToDoubleSeconds(absl::Now() - start)};
  Remember(signature, {outcome.refusal, outcome.program ? stored : nullptr});
  return outcome;
}

}  // namespace txo
