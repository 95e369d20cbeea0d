// The way from a function to XLA's machine code.
#ifndef TXO_PROGRAMS_COMPILER_H_
#define TXO_PROGRAMS_COMPILER_H_

#include "cc/programs/digest.h"
#include "cc/programs/shared_results.h"

namespace txo {

// A function, and the shapes and constants to compile it for.
struct CompilerTask {
  tf::OpKernelContext* context;  // Its function library has the function.
  const tf::NameAttrList& function;
  const std::vector<tf::XlaArgument>& args;
};

// The arguments of a task. `locked` runs while the variables cannot change.
std::vector<tf::XlaArgument> CompilerArguments(tf::OpKernelContext* context,
                                               const std::vector<const tf::Tensor*>& inputs,
                                               const std::vector<int>& constants,
                                               const std::vector<int>& resources,
                                               const std::function<void()>& locked);

// Compiles into the cache that TensorFlow's own launch kernel looks in, where it stays for good.
void CompileForStockKernel(const CompilerTask& task);

// Compiles for a CPU with the plugin's options. XLA_FLAGS would also change auto-clustered code,
// and is read only once.
class CpuCompiler {
 public:
  struct Binary {
    tf::XlaCompilationResult lowered;
    std::vector<SharedResult> shared;
    std::unique_ptr<xla::LocalExecutable> executable;
    // It depends on more than the task and the settings, so another process cannot use it.
    bool is_unique = false;
    size_t hlo_bytes = 0;  // Mostly constants, if it is large.
    int64_t objects = 0;   // Object files: about one for each distinct kernel.
  };

  explicit CpuCompiler(const CompilerTask& task);

  // XLA's options, the CPU's features and the number of threads.
  void AddSettings(Digest& digest) const;

  // Whether XLA_FLAGS asks to see what the compiler does.
  bool dumps() const;

  Binary Compile() const;
  std::string Serialize(const Binary& binary) const;
  Binary Load(std::string serialized) const;

 private:
  const CompilerTask& task_;
  tf::XlaCompiler::Options options_;
};

}  // namespace txo

#endif  // TXO_PROGRAMS_COMPILER_H_
