#include "cc/ops/host_function.h"
#include "cc/ops/kernel.h"
#include "cc/runtime/python.h"

namespace txo {
namespace {

using tf::shape_inference::InferenceContext;

absl::Status DeclaredShapes(InferenceContext* c) {
  return c->num_outputs() > 0 ? tf::shape_inference::ExplicitShapes(c) : absl::OkStatus();
}

// Calls the Python callable that the package has registered under `key`. The pure form may be
// dropped, merged or repeated.
#define TXO_REGISTER_HOST_COMPUTE(name) \
  REGISTER_OP(name)                     \
      .Input("key: int64")              \
      .Input("args: Tin")               \
      .Output("results: Tout")          \
      .Attr("Tin: list(type) >= 0")     \
      .Attr("Tout: list(type) >= 0")    \
      .Attr("shapes: list(shape) >= 0") \
      .SetShapeFn(DeclaredShapes)

TXO_REGISTER_HOST_COMPUTE("TxoHostCompute").SetIsStateful();
TXO_REGISTER_HOST_COMPUTE("TxoPureHostCompute");

class HostComputeOp {
 public:
  explicit HostComputeOp(const tf::NodeDef& node)
      : specs_(SpecsFromAttrs(node, "Tout", "shapes")) {}

  bool Run(OpCall& call, const Caller& caller) const {
    if (!ThreadMayBlock()) return false;
    caller.CheckStillWanted();
    OutputSink results(call, specs_, "The host call");
    CallPython(call.IntegerInput(0, "key"), call.node().name(), call.SharedInputs(1).values,
               results, caller);
    return true;
  }

 private:
  const std::vector<Spec> specs_;
};
TXO_CPU_KERNEL("TxoHostCompute", WaitingKernel<HostComputeOp>);
TXO_CPU_KERNEL("TxoPureHostCompute", WaitingKernel<HostComputeOp>);

// Runs `f` uncompiled. With `skip_if_first`, `f` has no results, and does not run if all elements
// of the first argument are true: that is a check which passes.
REGISTER_OP("TxoOutsideCall")
    .Input("args: Tin")
    .Output("results: Tout")
    .Attr("Tin: list(type) >= 0")
    .Attr("Tout: list(type) >= 0")
    .Attr("shapes: list(shape) >= 0")
    .Attr("f: func")
    .Attr("skip_if_first: bool = false")
    .SetIsStateful()
    .SetShapeFn(DeclaredShapes);

class OutsideCallOp {
 public:
  explicit OutsideCallOp(const tf::NodeDef& node)
      : name_(Attr<tf::NameAttrList>(node, "f").name()) {}

  bool Run(OpCall& call, const Caller&) {
    if (!ThreadMayBlock()) return false;
    tf::OpKernelContext* context = call.context;
    std::call_once(prepared_, [&] {
      runtime_.emplace(*context->function_library());
      ThrowIfError(runtime_->library().AddLibrary(ValueOrThrow(
          context->function_library()->GetFunctionLibraryDefinition()->ReachableDefinitions(
              name_))));
      function_.emplace(runtime_->get(), name_);
    });
    function_->RunAsKernel(context);
    return true;
  }

 private:
  const std::string name_;
  std::once_flag prepared_;
  std::optional<PrivateRuntime> runtime_;
  std::optional<HostFunction> function_;
};
TXO_CPU_KERNEL("TxoOutsideCall", WaitingKernel<OutsideCallOp>);

}  // namespace
}  // namespace txo
