// Each file in simd/ is compiled once per instruction set, into a namespace of that name.
#ifndef TXO_KERNELS_INSTRUCTION_SET_H_
#define TXO_KERNELS_INSTRUCTION_SET_H_

#include "cc/kernels/dtype.h"

namespace txo {

enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

// This CPU's best. TF_XLA_OPS_ISA=avx2 or baseline sets a ceiling.
TXO_EXPORT InstructionSet BestInstructionSet();

// For a struct of function pointers, of which simd/ defines `extern const Table kTable`: declares
// those, and `BestTable()`, which gives the one for this CPU.
#define TXO_LOOP_TABLE(Table)  \
  namespace baseline {         \
  extern const Table k##Table; \
  }                            \
  namespace avx2 {             \
  extern const Table k##Table; \
  }                            \
  namespace avx512 {           \
  extern const Table k##Table; \
  }                            \
  inline const Table& Best##Table() { return TXO_BEST_OF(k##Table); }

#ifdef __x86_64__
#define TXO_BEST_OF(name)                                         \
  (BestInstructionSet() == InstructionSet::kAvx512 ? avx512::name \
   : BestInstructionSet() == InstructionSet::kAvx2 ? avx2::name   \
                                                   : baseline::name)
#else
#define TXO_BEST_OF(name) baseline::name
#endif

}  // namespace txo

#endif  // TXO_KERNELS_INSTRUCTION_SET_H_
