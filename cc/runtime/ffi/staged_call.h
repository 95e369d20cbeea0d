#ifndef TXO_RUNTIME_FFI_STAGED_CALL_H_
#define TXO_RUNTIME_FFI_STAGED_CALL_H_

#include "cc/runtime/device_token.h"
#include "cc/runtime/ffi/handler.h"
#include "cc/runtime/stream.h"

namespace txo {

// Serves an effect whose arrays and token are on a device, through copies on the host. See
// kStagedSuffix in targets.h for `synchronize`.
//
// An error goes to the run, and leaves zeros as results. This throws only if it cannot do that.
void ServeStaged(const std::function<void(Call&)>& serve, const Call& on_device, DeviceToken* token,
                 bool synchronize, Stream& stream);

}  // namespace txo

#endif  // TXO_RUNTIME_FFI_STAGED_CALL_H_
