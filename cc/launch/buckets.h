#ifndef TXO_LAUNCH_BUCKETS_H_
#define TXO_LAUNCH_BUCKETS_H_

#include "cc/launch/inner_call.h"
#include "cc/passes/dynamic_sizes.h"

namespace txo {

// XLA compiles anew for each shape. Where sizes depend on data, the first few shapes are compiled
// exactly. After that, each axis that has varied is padded to one of a few sizes.
class Buckets {
 public:
  // Only these arguments may be padded.
  explicit Buckets(std::vector<int> arguments) : arguments_(std::move(arguments)) {}

  // The axes to pad for these inputs; none to run them as they are.
  std::vector<DynamicAxis> Choose(const Operands& inputs);

  // For a function that XLA cannot compile with dynamic sizes.
  void Disable();

  // Pads `inputs` and appends the live sizes.
  static void Pad(const std::vector<DynamicAxis>& axes, Operands& inputs);

 private:
  const std::vector<int> arguments_;
  std::mutex mutex_;
  bool disabled_ = false;
  std::vector<std::vector<Shape>> exact_;

  // By argument and axis.
  std::set<std::pair<int, int>> varied_;
  std::map<std::pair<int, int>, size_t> histories_;  // A hash of all its sizes so far.
};

}  // namespace txo

#endif  // TXO_LAUNCH_BUCKETS_H_
