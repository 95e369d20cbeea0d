#ifndef TXO_RUNTIME_FFI_REGISTRY_H_
#define TXO_RUNTIME_FFI_REGISTRY_H_

#include <string>
#include <vector>

#include "xla/ffi/api/c_api.h"

namespace txo {

struct FfiTarget {
  std::string name;
  XLA_FFI_Handler* handler;
  const char* platform = "Host";
};

std::vector<FfiTarget> CpuTargets();
std::vector<FfiTarget> StagedTargets();

}  // namespace txo

#endif  // TXO_RUNTIME_FFI_REGISTRY_H_
