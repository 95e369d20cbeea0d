#ifndef TXO_LAUNCH_COMPILER_OPTIONS_H_
#define TXO_LAUNCH_COMPILER_OPTIONS_H_

#include "cc/launch/jit_headers.h"

namespace txo {

using LocalCompiler = tf::DeviceCompiler<xla::LocalExecutable, xla::LocalClient>;

// While this lives, what the thread has the compiler build for a CPU gets the plugin's options.
// XLA_FLAGS would also change auto-clustered code, and is read only once.
class CpuCompilerOptions {
 public:
  explicit CpuCompilerOptions(LocalCompiler& compiler);
  CpuCompilerOptions(const CpuCompilerOptions&) = delete;
  ~CpuCompilerOptions();
};

}  // namespace txo

#endif  // TXO_LAUNCH_COMPILER_OPTIONS_H_
