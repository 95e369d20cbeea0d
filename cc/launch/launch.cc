// Takes over the kernel of every call with jit_compile=True.
//
// TensorFlow asks one CustomKernelCreator for such kernels. Ours wraps it, and so sees the function
// before XLA does and is still there when XLA has finished. Nothing that it rewrites is ever saved.
#include "cc/launch/executable.h"
#include "cc/launch/gpu.h"
#include "cc/launch/message.h"
#include "cc/launch/other_devices.h"
#include "cc/launch/owner.h"
#include "cc/ops/kernel.h"

namespace txo {
namespace {

// A plan, and for each way in which it has been refused, the plan that followed. Every call starts
// at the root, so one with unusual shapes does not change how later calls run.
struct PlanTree {
  explicit PlanTree(std::unique_ptr<Plan> plan) : plan(std::move(plan)) {}

  const std::unique_ptr<Plan> plan;  // Null if there was nothing left to try.
  std::map<std::string, std::unique_ptr<PlanTree>> after;

  // Each new shape costs a compilation to be refused again, so a plan that never works is skipped.
  std::atomic<bool> has_worked = false;
  int refusals = 0;
  std::optional<Refusal> assumed_refusal;
};

class LaunchKernel : public WaitingKernelBase {
 public:
  LaunchKernel(tf::OpKernelConstruction* construction, CallNode call)
      : WaitingKernelBase(construction), call_(std::move(call)) {}

 private:
  bool Run(tf::OpKernelContext* context, const Caller& caller) override {
    if (!root_ && !ThreadMayBlock()) return false;
    if (!root_) Introduce(context);
    CallNote note(*member_->counts, !member_->part.empty());
    if (HasResourcesElsewhere(context) ? RunWithLocalHandles(context, caller)
                                       : RunPlans(context, caller))
      return true;
    note.Discard();
    return false;
  }

  void Introduce(tf::OpKernelContext* context) {
    std::lock_guard lock(mutex_);
    if (member_) return;
    CheckCollectives(context, call_);
    member_ = Member::For(call_->node_def);
  }

  bool RunWithLocalHandles(tf::OpKernelContext* context, const Caller& caller) {
    CallWithLocalHandles local(context);
    if (!RunPlans(local.context(), caller, RefusalOfVariablesElsewhere(local.context())))
      return false;
    local.Finish();
    return true;
  }

  // `foreseen` is a refusal that the first plan is certain to meet.
  bool RunPlans(tf::OpKernelContext* context, const Caller& caller,
                std::optional<Refusal> foreseen = std::nullopt) {
    std::vector<Refusal> refusals;
    for (PlanTree* tree = root_ ? root_.load() : MakeRoot(context);;) {
      if (tree->plan->may_wait()) {
        if (!ThreadMayBlock()) return false;
        Caller::ListenForInterrupts();
      }
      std::optional<Refusal> refusal = tree->has_worked ? std::nullopt : AssumedRefusal(*tree);
      if (foreseen && refusals.empty()) refusal = foreseen;
      if (!tree->plan->has_compiled_code) CallNote::Current().uncompiled = true;
      if (!refusal) refusal = tree->plan->Run(context, caller);
      if (!refusal) {
        // Not before now: a plan after a refusal may only be a way to the error that a call
        // deserves.
        if (!tree->has_worked) {
          has_worked_ = tree->has_worked = true;
          AnnounceOnce(*tree->plan);
        }
        return true;
      }
      refusals.push_back(std::move(*refusal));
      tree = Next(context, *tree, refusals);
      if (!tree) return false;
      if (!tree->plan) ThrowIfError(refusals.back().status);
    }
  }

  std::unique_ptr<PlanTree> MakeTree(tf::OpKernelContext* context,
                                     const std::vector<Refusal>& refusals) {
    const absl::Time start = absl::Now();
    auto tree = std::make_unique<PlanTree>(Plan::Make(context, call_, *member_, refusals));
    CallNote::Current().seconds_compiling += absl::ToDoubleSeconds(absl::Now() - start);
    return tree;
  }

  PlanTree* MakeRoot(tf::OpKernelContext* context) {
    std::lock_guard lock(mutex_);
    if (!root_) {
      tree_ = MakeTree(context, {});
      AnnounceOnce(*tree_->plan);
      root_ = tree_.get();
    }
    return root_;
  }

  std::optional<Refusal> AssumedRefusal(const PlanTree& tree) {
    std::lock_guard lock(mutex_);
    return tree.assumed_refusal;
  }

  // Null if it has yet to be made, and this thread must not wait for that.
  PlanTree* Next(tf::OpKernelContext* context, PlanTree& tree,
                 const std::vector<Refusal>& refusals) {
    const Refusal& last = refusals.back();
    const std::string cause = absl::StrCat(last.kind_name(), ":", absl::StrJoin(last.nodes, ","),
                                           ":", absl::StrJoin(last.inputs, ","));
    std::lock_guard lock(mutex_);
    std::unique_ptr<PlanTree>& next = tree.after[cause];
    if (!next && !ThreadMayBlock()) return nullptr;
    if (!next) next = MakeTree(context, refusals);
    constexpr int kPatience = 3;
    const bool may_pass = last.kind == Refusal::Kind::kUnusableVariable;
    if (has_worked_ && !may_pass && ++tree.refusals >= kPatience) tree.assumed_refusal = last;
    return next.get();
  }

  void AnnounceOnce(const Plan& plan) {
    if (!plan.notice.empty() && !announced_.exchange(true)) Announce(plan.notice);
  }

  const CallNode call_;
  std::mutex mutex_;
  std::optional<Member> member_;
  std::unique_ptr<PlanTree> tree_;
  std::atomic<PlanTree*> root_ = nullptr;
  std::atomic<bool> has_worked_ = false, announced_ = false;
};

class LaunchCreator : public tf::CustomKernelCreator {
 public:
  bool CanCreateKernel(const tf::FunctionLibraryRuntime& runtime,
                       const std::shared_ptr<const tf::NodeProperties>& node) const override {
    return StockKernelCreator().CanCreateKernel(runtime, node);
  }

  absl::Status CreateKernel(tf::FunctionLibraryRuntime* runtime,
                            const std::shared_ptr<const tf::NodeProperties>& node,
                            std::unique_ptr<tf::OpKernel>* kernel) const override {
    tf::Device* device = runtime->device();
    tf::NameAttrList function;
    TF_RETURN_IF_ERROR(tf::NameAndAttrsFromFunctionCall(node->node_def, &function));
    const tf::FunctionDef* definition =
        runtime->GetFunctionLibraryDefinition()->Find(function.name());
    // A function with attributes of its own is a template, which only hand-written code makes.
    if (!HasHandlers(*device) || !definition || definition->signature().attr_size() > 0) {
      return StockKernelCreator().CreateKernel(runtime, node, kernel);
    }
    absl::Status status;
    tf::MemoryTypeVector inputs(node->input_types.size(), tf::HOST_MEMORY);
    tf::MemoryTypeVector outputs(node->output_types.size(), tf::HOST_MEMORY);
    if (IsAccelerator(*device)) {
      // The graph around the call has been laid out for TensorFlow's kernel.
      std::unique_ptr<tf::OpKernel> stock;
      TF_RETURN_IF_ERROR(StockKernelCreator().CreateKernel(runtime, node, &stock));
      inputs = WithStringsOnHost(stock->input_memory_types(), node->input_types);
      outputs = WithStringsOnHost(stock->output_memory_types(), node->output_types);
    }
    tf::OpKernelConstruction construction(
        tf::DeviceType(device->device_type()), device, device->GetAllocator({}), runtime,
        device->resource_manager(), node, inputs, outputs, runtime->graph_def_version(), &status);
    *kernel = std::make_unique<LaunchKernel>(&construction, node);
    return status;
  }
};

// This deletes TensorFlow's own instance.
[[maybe_unused]] const bool kInstalled =
    (tf::RegisterDefaultCustomKernelCreator(new LaunchCreator), true);

}  // namespace

}  // namespace txo
