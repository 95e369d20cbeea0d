#include "cc/launch/plan.h"

#include "cc/launch/driver.h"
#include "cc/launch/executable.h"
#include "cc/launch/held_variables.h"
#include "cc/launch/message.h"
#include "cc/launch/other_devices.h"
#include "cc/launch/program_plan.h"
#include "cc/passes/uncompiled.h"
#include "cc/runtime/python.h"

namespace txo {
namespace {

// Loading a SavedModel puts such a function around each saved one. Inlining would lose the saved
// plan.
bool OnlyCallsCompiled(const tf::FunctionDef& function) {
  return absl::c_all_of(function.node_def(), [](const tf::NodeDef& node) {
    return node.op() == "Identity" || node.op() == "NoOp" || tf::CanCreateXlaKernel(node);
  });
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

Answer AskPlanner(Flattened flat, const tf::OpDef& signature,
                  const std::vector<Refusal>& refusals) {
  *flat.functions.mutable_function(0)->mutable_signature() = signature;
  return Question(std::move(flat)).Ask(refusals);
}

// Gives XLA the function as it was traced, as TensorFlow does without the library.
class StockPlan : public Plan {
 public:
  StockPlan(tf::FunctionLibraryRuntime& runtime, const CallNode& call)
      : executable_(runtime, call, {}) {}

  bool may_wait() const override { return false; }

  std::optional<Refusal> Run(tf::OpKernelContext* context, const Caller&) override {
    return executable_.CompileAndRun(context);
  }

 private:
  Executable executable_;
};

std::string NoticeOfRefusal(const Functions& flat, const char* outcome, const Refusal& refusal) {
  return Concat("tf_xla_ops: ", flat.function(0).signature().name(), outcome,
                ", as it was saved with no plan for this refusal. Save it again after `import "
                "tf_xla_ops` and such a call. The refusal: ",
                refusal.Summary());
}

// A large mask is refused only so that the function is split there. If that cannot follow, a
// padded program is still as fast as stock XLA's.
void KeepPadding(Functions& flat) {
  for (tf::FunctionDef& function : *flat.mutable_function()) {
    for (tf::NodeDef& node : *function.mutable_node_def()) {
      if (OpTraits::Of(node).Has("mask")) SetAttr(node, kKeepsPaddingAttr, true);
    }
  }
}

// After a refusal for which no plan was saved, there are only TensorFlow's kernels.
Answer UncompiledAnswer(const Functions& flat, const std::vector<Refusal>& refusals) {
  if (refusals.empty() || KeepsStock("all")) return {};
  Answer answer{flat, NoticeOfRefusal(flat, " runs uncompiled", refusals.back())};
  (*answer.functions->mutable_function(0)->mutable_attr())[kDriverAttr].set_b(true);
  answer.functions->mutable_function(0)->mutable_attr()->erase("_XlaMustCompile");
  return answer;
}

std::unique_ptr<Plan> PlanFor(tf::OpKernelContext* context, const Member& member,
                              ProgramSource source) {
  Functions& functions = source.flat.functions;
  if (!functions.function(0).attr().contains(kDriverAttr))
    return MakeProgramPlan(context, member, std::move(source));
  tf::FunctionLibraryRuntime& runtime = *context->function_library();
  const int parts = member.ShareWith(functions, functions.function(0).signature().name(), runtime);
  std::unique_ptr<Plan> driver = MakeDriverPlan(runtime, std::move(source.flat), /*is_flat=*/true,
                                                HasResourcesElsewhere(context));
  driver->has_compiled_code = parts > 0;
  return driver;
}

}  // namespace

std::unique_ptr<Plan> Plan::Make(tf::OpKernelContext* context, const CallNode& call,
                                 const Member& member, const std::vector<Refusal>& refusals) {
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

  ProgramSource source{Flatten(library, function.name()), {}, call, refusals};
  Flattened& flat = source.flat;
  *source.traced.mutable_signature() = flat.functions.function(0).signature();
  *source.traced.mutable_arg_attr() = flat.functions.function(0).arg_attr();
  NoteVariables(context, *source.traced.mutable_signature());
  const bool is_part = definition.attr().contains(kPartAttr);
  Answer answer;
  if (Python()) {
    if (!refusals.empty() || !is_part)
      answer = AskPlanner(flat, source.traced.signature(), refusals);
  } else if (auto saved = Answer::SavedWith(flat.functions.function(0), refusals)) {
    answer = *std::move(saved);
  } else if (refusals.size() == 1 && !is_part && !KeepsStock("all") &&
             !MakeUncompiled(flat.functions)) {
    // The CPU kernels may lack an op, and stock XLA may take what the plugin has refused.
    auto stock = std::make_unique<StockPlan>(runtime, call);
    stock->notice = NoticeOfRefusal(flat.functions, " runs as in stock XLA", refusals.back());
    return stock;
  } else {
    answer = UncompiledAnswer(flat.functions, refusals);
  }
  if (!answer.functions && !refusals.empty()) return nullptr;
  if (answer.functions) flat.functions = std::move(*answer.functions);
  source.may_move_values = Python() || answer.HasFallbackFor(Refusal::Kind::kVaryingValues);
  if (!Python() && !answer.HasFallbackFor(Refusal::Kind::kTooMuchPadding) &&
      !flat.functions.function(0).attr().contains(kDriverAttr))
    KeepPadding(flat.functions);
  // A part's name is unique only within its driver, and XLA's cache goes by name.
  if (answer.functions || is_part) source.stock_call = nullptr;
  std::unique_ptr<Plan> plan = PlanFor(context, member, std::move(source));
  plan->notice = answer.notice;
  return plan;
}

}  // namespace txo
