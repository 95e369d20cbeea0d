#ifndef TXO_LOWERING_BACK_ENDS_ACCELERATOR_H_
#define TXO_LOWERING_BACK_ENDS_ACCELERATOR_H_

#include "cc/lowering/back_end.h"

namespace txo {

// Plain HLO for the array ops, the token of cc/runtime/device_token.h, and staged effects.
const BackEnd& AcceleratorBackEnd();

}  // namespace txo

#endif  // TXO_LOWERING_BACK_ENDS_ACCELERATOR_H_
