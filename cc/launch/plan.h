#ifndef TXO_LAUNCH_PLAN_H_
#define TXO_LAUNCH_PLAN_H_

#include "cc/lowering/refusal.h"
#include "cc/runtime/caller.h"

namespace txo {

// The node that calls a function.
using CallNode = std::shared_ptr<const tf::NodeProperties>;

struct Member;

// One way to run a function that must be compiled.
class Plan {
 public:
  // Asks the planner in tf_xla_ops/_planner what XLA cannot take. `refusals` are those of earlier
  // plans; if there are any, gives null when there is nothing new to try. Without Python, the
  // answers that were saved with the function stand in for the planner.
  static std::unique_ptr<Plan> Make(tf::OpKernelContext* context, const CallNode& call,
                                    const Member& member, const std::vector<Refusal>& refusals);

  virtual ~Plan() = default;
  virtual bool may_wait() const = 0;

  // Compiles if need be, and then runs. Throws whatever goes wrong after it has begun to run.
  virtual std::optional<Refusal> Run(tf::OpKernelContext* context, const Caller& caller) = 0;

  // Tells the user what runs on the host, if that is news.
  std::string notice;
  bool has_compiled_code = true;
};

}  // namespace txo

#endif  // TXO_LAUNCH_PLAN_H_
