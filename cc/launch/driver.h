#ifndef TXO_LAUNCH_DRIVER_H_
#define TXO_LAUNCH_DRIVER_H_

#include "cc/launch/plan.h"
#include "cc/passes/flatten.h"

namespace txo {

// Runs an uncompiled function of host ops and of calls to compiled parts, each of which is a
// launch. One that is not flat must keep its effects in order, and lock its variables, by itself.
// With `spans_devices`, each op runs where its resources are, or where it asks to.
std::unique_ptr<Plan> MakeDriverPlan(tf::FunctionLibraryRuntime& runtime, Flattened driver,
                                     bool is_flat = true, bool spans_devices = false);

}  // namespace txo

#endif  // TXO_LAUNCH_DRIVER_H_
