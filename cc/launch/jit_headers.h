// The headers of TensorFlow's compilation cache. Two that they include need LLVM's and TFRT's,
// which the wheel lacks. The launch only passes pointers to their classes, so declarations stand
// in.
#ifndef TXO_LAUNCH_JIT_HEADERS_H_
#define TXO_LAUNCH_JIT_HEADERS_H_

#include "cc/ops/tensorflow.h"

#define XLA_PJRT_PJRT_CLIENT_H_
#define TENSORFLOW_CORE_TFRT_COMMON_ASYNC_VALUE_TENSOR_H_

namespace xla {
class PjRtBuffer;
class PjRtClient;
class PjRtDevice;
struct ExecuteOptions;
class PjRtLoadedExecutable {
 public:
  int64_t SizeOfGeneratedCodeInBytes() const;
};
}  // namespace xla

namespace tensorflow {
class AsyncValueAllocator;
}

#include "tensorflow/compiler/jit/device_compiler.h"
#include "tensorflow/compiler/jit/flags.h"
#include "tensorflow/compiler/jit/pjrt_compile_util.h"
#include "tensorflow/compiler/jit/variable_info_util.h"
#include "tensorflow/compiler/jit/xla_compiler_options_util.h"
#include "tensorflow/compiler/jit/xla_kernel_creator.h"
#include "tensorflow/compiler/jit/xla_launch_util.h"

#endif  // TXO_LAUNCH_JIT_HEADERS_H_
