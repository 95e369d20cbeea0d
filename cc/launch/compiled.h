#ifndef TXO_LAUNCH_COMPILED_H_
#define TXO_LAUNCH_COMPILED_H_

#include "cc/launch/inner_call.h"
#include "cc/ops/host_function.h"
#include "cc/passes/flatten.h"
#include "cc/passes/program.h"
#include "cc/runtime/caller.h"

namespace txo {

// TensorFlow's own maker of XLA launch kernels.
const tf::CustomKernelCreator& StockKernelCreator();

// The node that calls a function.
using CallNode = std::shared_ptr<const tf::NodeProperties>;

CallNode CallNodeOf(const tf::NodeDef& node, const PrivateRuntime& runtime);

// A Program behind TensorFlow's XLA launch kernel, which compiles it for each set of shapes.
class Compiled {
 public:
  Compiled(tf::FunctionLibraryRuntime& runtime, Program program, const tf::StackTracesMap& traces);

  bool may_wait() const { return program_.may_wait; }

  // Runs on `inputs`, which lack only the token, and sets the context's outputs. Throws what the
  // run raises. Returns an error, with nothing run, if XLA cannot compile the program.
  absl::Status Run(tf::OpKernelContext* context, Operands& inputs, const Caller& caller);

 private:
  class Call;

  void PassToken(tf::OpKernelContext* context, Operands& inputs, int64_t token);
  void SetOutputs(InnerCall& inner, tf::OpKernelContext* context) const;

  Program program_;
  PrivateRuntime runtime_;
  std::vector<std::optional<HostFunction>> host_functions_;
  std::unique_ptr<tf::OpKernel> kernel_;
  std::mutex mutex_;
  std::map<int, tf::Tensor> placeholders_;
  // Runs live on the stack, so the same few addresses recur. A copy to a device would wait for it.
  std::map<int64_t, tf::Tensor> tokens_on_device_;
};

// See PlaceholderName in cc/lowering/token.h.
bool NeedsPlaceholder(const tf::Tensor& input);
tf::Tensor MakePlaceholder(tf::OpKernelContext* context, int input);

// Whether a launch's failure can be XLA's refusal to compile, as opposed to trouble at run time.
bool IsRefusal(const absl::Status& status);

}  // namespace txo

#endif  // TXO_LAUNCH_COMPILED_H_
