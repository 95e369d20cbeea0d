// The plugin's kernels for ops whose row says `kernel=...`. Such a kernel has a label, so only the
// calls that compiled code makes get it.
#ifndef TXO_OPS_STAND_IN_H_
#define TXO_OPS_STAND_IN_H_

#include "cc/ops/kernel.h"

namespace txo {

inline constexpr char kStandInLabel[] = "txo_stand_in";
// Text for a stand-in to add to an InvalidArgument error of TensorFlow's kernel.
inline constexpr char kErrorHintAttr[] = "_txo_error_hint";

// Whether the plugin has a kernel for the op and the dtypes of this plain node.
bool HasStandIn(tf::NodeDef node);

class StandIn : public tf::OpKernel {
 public:
  explicit StandIn(tf::OpKernelConstruction* construction);

  void Compute(tf::OpKernelContext* context) final;

 private:
  // Returns false for operands that it does not cover. TensorFlow's kernel then runs, so bad input
  // gets that kernel's own error.
  virtual bool Run(OpCall& call) = 0;

  std::unique_ptr<tf::OpKernel> stock_;
};

// Use at namespace scope. With `attr`, the kernel is only for those types of it.
struct RegisterStandIn {
  template <typename Kernel>
  RegisterStandIn(Tag<Kernel>, std::initializer_list<const char*> ops, const char* attr = nullptr,
                  std::initializer_list<tf::DataType> types = {}) {
    for (const char* op : ops) {
      Add(op, attr, types, [](tf::OpKernelConstruction* construction) -> tf::OpKernel* {
        return new Kernel(construction);
      });
    }
  }

 private:
  static void Add(const char* op, const char* attr, std::initializer_list<tf::DataType> types,
                  tf::OpKernel* (*create)(tf::OpKernelConstruction*));
};

}  // namespace txo

#endif  // TXO_OPS_STAND_IN_H_
