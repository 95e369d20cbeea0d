#ifndef TXO_LAUNCH_EXECUTABLE_H_
#define TXO_LAUNCH_EXECUTABLE_H_

#include "cc/launch/inner_call.h"
#include "cc/launch/plan.h"
#include "cc/programs/program_store.h"

namespace txo {

// TensorFlow's own maker of XLA launch kernels.
const tf::CustomKernelCreator& StockKernelCreator();

// What it took to get a program, or a refusal.
struct Compilation {
  // kLoadedFromDisk also stands for a program that an equal function has in memory.
  enum class Kind { kNothingNew, kCompiled, kLoadedFromDisk };
  Kind kind = Kind::kNothingNew;
  double seconds = 0;  // For reports only.
};

// A function's programs, one for each set of shapes and constants, and a kernel that runs them.
//
// On an accelerator that is TensorFlow's XLA launch kernel. It would compile and run in one step,
// and its error would not say whether anything has happened. So this compiles first, into the cache
// that the kernel looks in.
class Executable {
 public:
  struct Options {
    // Given a variable without a value, XLA makes one up where a write may not happen.
    bool needs_initialized_variables = false;
    bool has_private_variables = false;
  };

  Executable(tf::FunctionLibraryRuntime& runtime, const CallNode& call, Options options);

  // Compiles for the shapes of these operands, unless it has met them before.
  std::optional<Refusal> Compile(tf::OpKernelContext* context, Operands& operands,
                                 Compilation* report = nullptr);

  // Both steps, on the inputs and outputs of `context`.
  std::optional<Refusal> CompileAndRun(tf::OpKernelContext* context, Compilation* report = nullptr);

  // The operands whose values are part of a program, so that each new value needs a new one.
  const std::vector<int>& constants() const { return constants_; }

  // Only after Compile has succeeded.
  tf::OpKernel& kernel() const { return *kernel_; }

 private:
  class CpuKernel;

  // With neither, TensorFlow's cache has the program.
  struct Outcome {
    std::optional<Refusal> refusal;
    std::shared_ptr<const CpuProgram> program;
  };

  struct Known {
    std::optional<Refusal> refusal;
    std::shared_ptr<StoredProgram> stored;
    uint64_t last_use;
  };

  void RunOnCpu(tf::OpKernelContext* context);
  InputVariables VariablesOf(tf::OpKernelContext* context, const Operands& operands) const;
  std::string SignatureOf(const Operands& operands, const InputVariables& variables,
                          bool are_locked = false) const;
  std::optional<Outcome> Find(const std::string& signature);
  Outcome FindOrCompile(tf::OpKernelContext* context, const Operands& operands,
                        const InputVariables& variables, Compilation* report);
  std::optional<Refusal> RefusalOf(const InputVariables& variables) const;
  Digest KeyOf(const std::string& signature, const std::vector<tf::XlaArgument>& args);
  void Remember(const std::string& signature, Known known);

  tf::FunctionLibraryRuntime& runtime_;
  const Options options_;
  const bool is_stock_;
  tf::NameAttrList function_;
  std::vector<int> constants_, resources_;
  std::unique_ptr<tf::OpKernel> kernel_;
  absl::Status creation_;
  std::mutex mutex_;
  std::optional<Digest> function_digest_;
  absl::flat_hash_map<std::string, Known> known_;  // By signature.
  uint64_t uses_ = 0;
};

}  // namespace txo

#endif  // TXO_LAUNCH_EXECUTABLE_H_
