#ifndef TXO_PASSES_FASTER_KERNELS_H_
#define TXO_PASSES_FASTER_KERNELS_H_

#include "cc/ops/kernel.h"

namespace txo {

// Returns false, having done nothing, for operands that it does not take.
using FasterKernel = std::function<bool(OpCall&)>;

// The kernel before has mostly left the threads awake, so less work is worth sharing.
inline constexpr int64_t kEagernessOfKernels = 4;

// Whether the node's operands and its result are of this type, apart from axes and sizes.
bool HasOnly(const tf::NodeDef& node, tf::DataType type);

bool HasFasterKernel(const tf::NodeDef& node);

// For a stock node that runs uncompiled. If compiled code would use a kernel of the plugin's for
// it, the node gets one that does so too, and leaves all other operands to TensorFlow's.
void UseFasterKernel(tf::NodeDef& node);

// Makes a stock node run `Other` on a CPU, in the place of its own kernel.
template <typename Other>
void LabelWithKernel(tf::NodeDef& node, const char* label) {
  static std::mutex mutex;
  static auto* registered = new std::set<std::string>;
  std::lock_guard lock(mutex);
  if (registered->insert(node.op()).second) {
    tf::kernel_factory::OpKernelRegistrar(
        tf::KernelDefBuilder(node.op().c_str()).Device("CPU").Label(label).Build(), label,
        [](tf::OpKernelConstruction* made) -> tf::OpKernel* { return new Other(made); });
  }
  SetAttr(node, "_kernel", label);
}

}  // namespace txo

#endif  // TXO_PASSES_FASTER_KERNELS_H_
