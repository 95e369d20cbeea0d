// A compiled function runs on one device, but its resources and collectives may be on others, as
// under a tf.distribute strategy.
#ifndef TXO_LAUNCH_OTHER_DEVICES_H_
#define TXO_LAUNCH_OTHER_DEVICES_H_

#include "cc/launch/plan.h"

namespace txo {

bool HasResourcesElsewhere(tf::OpKernelContext* context);

// A process's logical CPUs share their memory, so a call on one can use the resources of all. This
// is the call again, with handles that say that those resources are on its own device.
class CallWithLocalHandles {
 public:
  explicit CallWithLocalHandles(tf::OpKernelContext* outer);
  CallWithLocalHandles(const CallWithLocalHandles&) = delete;

  tf::OpKernelContext* context() { return &*inner_; }

  // Gives the original call this one's results.
  void Finish();

 private:
  tf::OpKernelContext* const outer_;
  tf::OpKernelContext::Params params_;
  std::map<int, tf::Tensor> local_handles_;  // By input.
  std::vector<tf::TensorValue> inputs_;
  std::optional<tf::OpKernelContext> inner_;
};

// Names the variables that are in another device's memory. A driver has to run the ops on them.
std::optional<Refusal> RefusalOfVariablesElsewhere(tf::OpKernelContext* context);

// A program runs one collective at a time, so those of two replicas would wait for each other for
// ever. Throws if the function has such collectives.
void CheckCollectives(tf::OpKernelContext* context, const CallNode& call);

}  // namespace txo

#endif  // TXO_LAUNCH_OTHER_DEVICES_H_
