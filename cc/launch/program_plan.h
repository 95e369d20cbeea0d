#ifndef TXO_LAUNCH_PROGRAM_PLAN_H_
#define TXO_LAUNCH_PROGRAM_PLAN_H_

#include "cc/launch/owner.h"
#include "cc/passes/flatten.h"

namespace txo {

struct ProgramSource {
  Flattened flat;
  // The signature and `arg_attr` from before planning, with each variable's `handle_data`.
  tf::FunctionDef traced;
  // The node that calls the function, if XLA may be given the function as it was traced.
  CallNode stock_call;
  // Those of earlier plans.
  std::vector<Refusal> refusals;
  // Whether a plan can be had that runs on the host the ops whose constants keep changing.
  bool may_move_values = true;
};

// Runs a function that XLA can take as one program, by the route that cc/launch/router.h chooses.
std::unique_ptr<Plan> MakeProgramPlan(tf::OpKernelContext* context, const Member& member,
                                      ProgramSource source);

}  // namespace txo

#endif  // TXO_LAUNCH_PROGRAM_PLAN_H_
