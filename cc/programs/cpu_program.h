#ifndef TXO_PROGRAMS_CPU_PROGRAM_H_
#define TXO_PROGRAMS_CPU_PROGRAM_H_

#include "cc/programs/shared_results.h"

namespace txo {

// For each input of a call, the variable that it is the handle of, or null.
using InputVariables = absl::InlinedVector<tf::core::RefCountPtr<tf::Var>, 8>;

// A function's machine code for one set of shapes.
//
// TensorFlow's launch kernel describes all buffers to XLA anew on each call. This works out once
// where each one comes from, and hands the addresses straight to XLA's executor.
class CpuProgram {
 public:
  // `lowered` says how XLA's parameters and results stand for the function's.
  CpuProgram(const tf::XlaCompilationResult& lowered, std::vector<SharedResult> shared,
             std::unique_ptr<xla::LocalExecutable> executable);
  ~CpuProgram();

  // Sets the context's outputs and updates the variables. Returns false, having done nothing, if
  // another thread has meanwhile given a variable another shape.
  bool Run(tf::OpKernelContext* context, const InputVariables& variables) const;

  xla::Executable& executable() const { return *executable_->executable(); }

 private:
  // A `buffer` is an index into the table that XLA's executor takes.
  struct Parameter {
    int input, buffer;
    tf::TensorShape shape;
  };

  struct Result {
    int buffer;
    tf::DataType dtype;
    tf::TensorShape shape;  // The bounds, if it is dynamic.
    bool is_dynamic;
    int overwrites;  // The input that the buffer starts out as, or -1.
  };

  struct Temporary {
    int buffer;
    size_t offset;
  };

  tf::Tensor TensorFor(const Result& result, tf::OpKernelContext* context,
                       const InputVariables& variables) const;
  void Deliver(absl::Span<tf::Tensor> results, tf::OpKernelContext* context,
               const InputVariables& variables) const;

  const std::unique_ptr<xla::LocalExecutable> executable_;
  const std::vector<tf::XlaOutputDescription> outputs_;
  const std::vector<tf::XlaResourceUpdate> updates_;
  const std::vector<SharedResult> shared_;
  std::vector<Parameter> parameters_;
  std::vector<Result> results_;  // The computed outputs, then the updates.
  std::vector<Temporary> temporaries_;
  std::vector<stream_executor::DeviceAddressBase> buffers_;  // Only constants have an address.
  absl::flat_hash_set<int> written_;
  size_t workspace_bytes_ = 0;
};

}  // namespace txo

#endif  // TXO_PROGRAMS_CPU_PROGRAM_H_
