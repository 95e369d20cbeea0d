#ifndef TXO_LOWERING_BACK_ENDS_CPU_KERNELS_H_
#define TXO_LOWERING_BACK_ENDS_CPU_KERNELS_H_

#include "cc/lowering/back_end.h"

namespace txo {

// Custom calls of the loops in cc/kernels.
const BackEnd& CpuKernelsBackEnd();

}  // namespace txo

#endif  // TXO_LOWERING_BACK_ENDS_CPU_KERNELS_H_
