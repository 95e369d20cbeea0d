#include "cc/launch/plan.h"

#include "cc/launch/buckets.h"
#include "cc/launch/compiled.h"
#include "cc/launch/driver.h"
#include "cc/launch/message.h"
#include "cc/runtime/python.h"

namespace txo {
namespace {

// As in tf_xla_ops/_callbacks.py.
constexpr int64_t kPlannerKey = 0, kLogKey = 1;

// A function that the plugin has no part in.
class StockPlan : public Plan {
 public:
  StockPlan(tf::FunctionLibraryRuntime& runtime, const CallNode& call, const Program& program)
      : executable_(runtime, call, {program.has_control_flow && !KeepsStock("AssignVariableOp")}),
        may_wait_(program.may_wait) {}

  bool may_wait() const override { return may_wait_; }

  std::optional<Refusal> Run(tf::OpKernelContext* context, const Caller&) override {
    Operands inputs(context);
    if (auto refusal = executable_.Compile(context, inputs)) return refusal;
    InnerCall inner(executable_.kernel(), &executable_.runtime(), inputs);
    ThrowIfError(inner.status());
    for (int i = 0; i < context->num_outputs(); ++i) inner.Forward(i);
    return std::nullopt;
  }

 private:
  Executable executable_;
  const bool may_wait_;
};

// One XLA program, in a variant for each choice of padded axes.
class CompiledPlan : public Plan {
 public:
  CompiledPlan(tf::FunctionLibraryRuntime& runtime, Flattened flat, Program exact)
      : flat_(std::move(flat)),
        buckets_(VaryingArguments(flat_.functions.function(0))),
        exact_(runtime, std::move(exact), flat_.traces, kernels_) {}

  bool may_wait() const override { return exact_.may_wait(); }

  std::optional<Refusal> Run(tf::OpKernelContext* context, const Caller& caller) override {
    Operands inputs(context);
    const std::vector<DynamicAxis> axes = buckets_.Choose(inputs);
    if (axes.empty()) return RunExact(context, caller);
    Buckets::Pad(axes, inputs);
    if (!Variant(context, axes).Run(context, inputs, caller)) return std::nullopt;
    // If the exact shapes are refused too, the padding was not at fault.
    auto refusal = RunExact(context, caller);
    if (!refusal) buckets_.Disable();
    return refusal;
  }

 private:
  static std::vector<int> VaryingArguments(const tf::FunctionDef& function) {
    if (!function.attr().contains(kVaryingAttr)) return {};
    const auto& arguments = function.attr().at(kVaryingAttr).list().i();
    return {arguments.begin(), arguments.end()};
  }

  // Only lowering shows whether a size needs a check at run time, and so a token.
  std::optional<Refusal> RunExact(tf::OpKernelContext* context, const Caller& caller) {
    Operands inputs(context);
    if (!needs_token_) {
      auto refusal = exact_.Run(context, inputs, caller);
      if (!refusal || refusal->kind != Refusal::Kind::kNeedsToken) return refusal;
      needs_token_ = true;
    }
    return Variant(context, {}).Run(context, inputs, caller);
  }

  // Each has a token.
  Compiled& Variant(tf::OpKernelContext* context, const std::vector<DynamicAxis>& axes) {
    std::lock_guard lock(mutex_);
    std::unique_ptr<Compiled>& variant = variants_[axes];
    if (!variant) {
      variant = std::make_unique<Compiled>(
          *context->function_library(),
          MakeProgram(flat_.functions, {IsAccelerator(*context->device()), true, axes}),
          flat_.traces, kernels_);
    }
    return *variant;
  }

  const Flattened flat_;
  Buckets buckets_;
  StockKernels kernels_;  // Shared, so that all variants draw from one random stream.
  Compiled exact_;
  std::atomic<bool> needs_token_ = false;
  std::mutex mutex_;
  std::map<std::vector<DynamicAxis>, std::unique_ptr<Compiled>> variants_;
};

// Loading a SavedModel puts such a function around each saved one. Inlining would lose the saved
// plan.
bool OnlyCallsCompiled(const tf::FunctionDef& function) {
  return absl::c_all_of(function.node_def(), [](const tf::NodeDef& node) {
    return node.op() == "Identity" || node.op() == "NoOp" || tf::CanCreateXlaKernel(node);
  });
}

std::string AskPython(int64_t key, std::string request) {
  MessageSink sink;
  CallPython(key, "the planner", {{DType::kUint8, {int64_t(request.size())}, request.data()}}, sink,
             Caller());
  if (sink.message.values.empty()) return "";
  return {sink.message.values[0].as<char>(), size_t(sink.message.values[0].size())};
}

// A function does not say what shapes its variables were declared with, but their handles do.
void NoteVariables(tf::OpKernelContext* context, tf::OpDef& signature) {
  for (int i = 0; i < signature.input_arg_size(); ++i) {
    if (!VariableOf(context, context->input(i))) continue;
    signature.mutable_input_arg(i)->clear_handle_data();
    for (const auto& declared :
         context->input(i).flat<tf::ResourceHandle>()(0).dtypes_and_shapes()) {
      auto& data = *signature.mutable_input_arg(i)->add_handle_data();
      data.set_dtype(declared.dtype);
      declared.shape.AsProto(data.mutable_shape());
    }
  }
}

Answer AskPlanner(tf::OpKernelContext* context, Flattened flat,
                  const std::vector<Refusal>& refusals) {
  NoteVariables(context, *flat.functions.mutable_function(0)->mutable_signature());
  Question question(std::move(flat));
  const Answer answer = Answer::Parse(AskPython(kPlannerKey, question.Serialized(refusals)));
  if (answer.library_folders.empty()) return answer;
  question.AddSources(answer.library_folders);
  return Answer::Parse(AskPython(kPlannerKey, question.Serialized(refusals)));
}

// Without Python there is only the plan that was saved, and after a refusal TensorFlow's kernels.
Answer AnswerWithoutPlanner(const Functions& flat, const std::vector<Refusal>& refusals) {
  if (refusals.empty()) return Answer::SavedWith(flat.function(0));
  if (KeepsStock("all")) return {};
  Answer answer{
      flat, Concat("tf_xla_ops: ", flat.function(0).signature().name(),
                   " runs uncompiled. XLA refuses it, and only `import tf_xla_ops` can split it: ",
                   refusals.back().status.message())};
  (*answer.functions->mutable_function(0)->mutable_attr())[kDriverAttr].set_b(true);
  answer.functions->mutable_function(0)->mutable_attr()->erase("_XlaMustCompile");
  return answer;
}

std::unique_ptr<Plan> PlanFor(tf::FunctionLibraryRuntime& runtime, const CallNode& call,
                              Flattened flat, bool planned) {
  const auto& attrs = flat.functions.function(0).attr();
  if (attrs.contains(kDriverAttr)) return MakeDriverPlan(runtime, std::move(flat));
  Program program = MakeProgram(flat.functions, {IsAccelerator(*runtime.device())});
  // A part's name is unique only within its driver, and XLA's cache goes by name.
  if (!planned && !program.changed && !attrs.contains(kPartAttr))
    return std::make_unique<StockPlan>(runtime, call, program);
  return std::make_unique<CompiledPlan>(runtime, std::move(flat), std::move(program));
}

}  // namespace

std::unique_ptr<Plan> Plan::Make(tf::OpKernelContext* context, const CallNode& call,
                                 const std::vector<Refusal>& refusals) {
  tf::FunctionLibraryRuntime& runtime = *context->function_library();
  tf::NameAttrList function;
  ThrowIfError(tf::NameAndAttrsFromFunctionCall(call->node_def, &function));
  const tf::FunctionLibraryDefinition& library = *runtime.GetFunctionLibraryDefinition();
  const tf::FunctionDef& definition = *library.Find(function.name());
  if (!Python() && refusals.empty() && OnlyCallsCompiled(definition)) {
    Flattened whole;
    *whole.functions.add_function() = definition;
    whole.functions.MergeFrom(library.ReachableDefinitions(definition).ToProto());
    return MakeDriverPlan(runtime, std::move(whole), /*is_flat=*/false);
  }

  Flattened flat = Flatten(library, function.name());
  Answer answer;
  if (!refusals.empty() || !definition.attr().contains(kPartAttr))
    answer = Python() ? AskPlanner(context, flat, refusals)
                      : AnswerWithoutPlanner(flat.functions, refusals);
  if (!answer.functions && !refusals.empty()) return nullptr;
  if (answer.functions) flat.functions = std::move(*answer.functions);
  std::unique_ptr<Plan> plan =
      PlanFor(runtime, call, std::move(flat), answer.functions.has_value());
  plan->notice = answer.notice;
  return plan;
}

void Announce(std::string notice) {
  if (Python()) {
    AskPython(kLogKey, std::move(notice));
  } else {
    LOG(WARNING) << notice;
  }
}

}  // namespace txo
