#include "cc/launch/shared_streams.h"

#include "cc/kernels/philox.h"
#include "cc/launch/owner.h"
#include "cc/lowering/rules/kernel_calls.h"
#include "cc/passes/faster/kernels.h"

namespace txo {
namespace {

// The plugin's own sampler, where the rules in cc/lowering/rules/random.cc choose it.
std::optional<Distribution> OwnDistribution(const tf::NodeDef& node) {
  const std::string& rule = OpTraits::Of(node)["better"];
  if (OutputTypes(node)[0] != tf::DT_FLOAT) return std::nullopt;
  if (rule == "uniform") return Distribution::kUniform;
  if (rule == "normal") return Distribution::kNormal;
  if (rule == "truncated_normal") return Distribution::kTruncatedNormal;
  return std::nullopt;
}

class SharedStreamOp {
 public:
  explicit SharedStreamOp(const tf::NodeDef& node)
      : owner_(Owner::Of(node)),
        distribution_(OwnDistribution(node)),
        kernel_(distribution_ ? KeptKernel(ReservingNode(node), 1)
                              : KeptKernel(PlainNode(node), OpDefOf(node).input_arg_size())) {
    if (!owner_) throw InvalidArgument("Only a launch can give a node this kernel");
  }

  void Run(OpCall& call) const {
    tf::OpKernelContext* context = call.context;
    if (!distribution_)
      return owner_->kernels.KernelFor(context, kernel_.key, kernel_.text).Compute(context);
    tf::TensorShape shape;
    ThrowIfError(tf::tensor::MakeShape(context->input(0), &shape));
    const auto sizes = shape.dim_sizes();
    const Array numbers = call.Output(0, {sizes.begin(), sizes.end()});
    int64_t count = numbers.size();
    uint64_t key, counter[2];
    owner_->kernels.Call(context, kernel_.key, kernel_.text, {{DType::kInt64, {}, &count}},
                         {{DType::kUint64, {1}, &key}, {DType::kUint64, {2}, counter}});
    FillRandom(*distribution_, key, counter, numbers, call);
  }

 private:
  const std::shared_ptr<Owner> owner_;
  const std::optional<Distribution> distribution_;
  const KeptKernel kernel_;
};

}  // namespace

bool ShareStream(tf::NodeDef& node) {
  if (!IsSeeded(node) || !tf::KernelDefAvailable(tf::DEVICE_CPU, node)) return false;
  // A queue or a dataset that shuffles keeps its stream in what it gives.
  if (!absl::c_all_of(OutputTypes(node),
                      [](tf::DataType type) { return FindDType(type) || type == tf::DT_STRING; }))
    return false;
  LabelWithKernel<Kernel<SharedStreamOp>>(node, "txo_shared_stream");
  return true;
}

}  // namespace txo
