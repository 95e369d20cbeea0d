#ifndef TXO_PROGRAMS_SHARED_RESULTS_H_
#define TXO_PROGRAMS_SHARED_RESULTS_H_

#include "cc/ops/tensors.h"

namespace xla {
class HloModule;
}

namespace txo {

// An output that is a piece of an input, as after a reshape or a slice of rows. XLA would copy it,
// whereas TensorFlow's kernels share the buffer.
struct SharedResult {
  tf::Tensor In(const tf::Tensor& whole) const;

  int output, input;
  int64_t offset;
  tf::TensorShape shape;
};

// Finds the large ones, and has the module give empty arrays in their place.
std::vector<SharedResult> TakeSharedResults(xla::HloModule& module,
                                            const tf::XlaCompilationResult& lowered,
                                            const std::vector<tf::XlaArgument>& args);

}  // namespace txo

#endif  // TXO_PROGRAMS_SHARED_RESULTS_H_
