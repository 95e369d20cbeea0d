#include "cc/lowering/back_end.h"

#include "cc/lowering/back_ends/accelerator.h"
#include "cc/lowering/back_ends/cpu_kernels.h"

namespace txo {

const BackEnd& BackEndOf(Context& context) {
  static const struct : BackEnd {
  } plain_hlo;
  static const char* portable = std::getenv("TF_XLA_OPS_PORTABLE");
  if (NodeOf(context).attr().contains(kOnAcceleratorAttr)) return AcceleratorBackEnd();
  return portable && std::string_view(portable) == "1" ? plain_hlo : CpuKernelsBackEnd();
}

}  // namespace txo
