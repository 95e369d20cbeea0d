#include "cc/ops/stand_in.h"

namespace txo {

bool HasStandIn(tf::NodeDef node) {
  SetAttr(node, "_kernel", kStandInLabel);
  return tf::KernelDefAvailable(tf::DEVICE_CPU, node);
}

StandIn::StandIn(tf::OpKernelConstruction* construction) : OpKernel(construction) {
  tf::NodeDef plain = def();
  plain.mutable_attr()->erase("_kernel");
  absl::Status status;
  stock_ = tf::CreateOpKernel(tf::DEVICE_CPU, construction->device(),
                              construction->device()->GetAllocator({}), plain, TF_GRAPH_DEF_VERSION,
                              &status);
  construction->SetStatus(status);
}

void StandIn::Compute(tf::OpKernelContext* context) {
  OpCall call(context);
  bool done = true;
  context->SetStatus(StatusOf(Attempt([&] { done = Run(call); })));
  if (done) return;
  for (int i = 0; i < num_outputs(); ++i) delete context->release_output(i).tensor;
  stock_->Compute(context);
  std::string hint;
  // SetStatus would keep the first error.
  if (absl::IsInvalidArgument(context->status()) &&
      tf::TryGetNodeAttr(def(), kErrorHintAttr, &hint))
    const_cast<absl::Status&>(context->status()) =
        absl::InvalidArgumentError(Concat(context->status().message(), hint));
}

void RegisterStandIn::Add(const char* op, const char* attr,
                          std::initializer_list<tf::DataType> types,
                          tf::OpKernel* (*create)(tf::OpKernelConstruction*)) {
  tf::KernelDefBuilder builder(op);
  builder.Device(tf::DEVICE_CPU).Label(kStandInLabel);
  if (attr) builder.TypeConstraint(attr, absl::Span<const tf::DataType>(types));
  tf::kernel_factory::OpKernelRegistrar(builder.Build(), "StandIn", create);
}

}  // namespace txo
