// The little that the plugin needs of CUDA's driver. It is loaded at run time, so one build serves
// machines with and without it. tests/cc/cuda checks these declarations against cuda.h.
#ifndef TXO_RUNTIME_CUDA_CUDA_DRIVER_H_
#define TXO_RUNTIME_CUDA_CUDA_DRIVER_H_

#include <cstddef>

struct CUctx_st;
struct CUevent_st;
struct CUstream_st;

namespace txo::cuda {

using Context = CUctx_st*;
using Event = CUevent_st*;
using StreamHandle = CUstream_st*;
using DevicePointer = unsigned long long;

inline constexpr int kOutOfMemory = 2, kNotReady = 600;
inline constexpr unsigned kEventWithoutTiming = 2, kPinnedForAllContexts = 1;

// X(symbol, parameters...)
#define TXO_CUDA_FUNCTIONS(X)                                               \
  X(cuCtxPopCurrent_v2, Context*)                                           \
  X(cuCtxPushCurrent_v2, Context)                                           \
  X(cuEventCreate, Event*, unsigned)                                        \
  X(cuEventQuery, Event)                                                    \
  X(cuEventRecord, Event, StreamHandle)                                     \
  X(cuEventSynchronize, Event)                                              \
  X(cuMemFreeHost, void*)                                                   \
  X(cuMemHostAlloc, void**, size_t, unsigned)                               \
  X(cuMemcpyDtoHAsync_v2, void*, DevicePointer, size_t, StreamHandle)       \
  X(cuMemcpyHtoDAsync_v2, DevicePointer, const void*, size_t, StreamHandle) \
  X(cuMemsetD8Async, DevicePointer, unsigned char, size_t, StreamHandle)    \
  X(cuStreamGetCtx, StreamHandle, Context*)                                 \
  X(cuStreamSynchronize, StreamHandle)

// Throws unless `result` is success.
void Check(const char* function, int result);

template <typename... Parameters>
struct Function {
  const char* name;
  int (*unchecked)(Parameters...);

  void operator()(Parameters... arguments) const { Check(name, unchecked(arguments...)); }
};

struct Driver {
#define TXO_DECLARE(symbol, ...) Function<__VA_ARGS__> symbol;
  TXO_CUDA_FUNCTIONS(TXO_DECLARE)
#undef TXO_DECLARE
};

// Throws if there is none.
const Driver& driver();

}  // namespace txo::cuda

#endif  // TXO_RUNTIME_CUDA_CUDA_DRIVER_H_
