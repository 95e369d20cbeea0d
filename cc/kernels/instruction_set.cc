#include "cc/kernels/instruction_set.h"

#include <strings.h>

#include <cstdlib>

namespace txo {

static InstructionSet ChooseInstructionSet() {
#ifdef __x86_64__
  const char* ceiling = std::getenv("TF_XLA_OPS_ISA");
  const auto ends_at = [&](const char* name) { return ceiling && strcasecmp(ceiling, name) == 0; };
  __builtin_cpu_init();
  const bool use_avx2 = !ends_at("baseline") && __builtin_cpu_supports("avx2") &&
                        __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool use_avx512 = use_avx2 && !ends_at("avx2") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (use_avx512) return InstructionSet::kAvx512;
  if (use_avx2) return InstructionSet::kAvx2;
#endif
  return InstructionSet::kBaseline;
}

InstructionSet BestInstructionSet() {
  static const InstructionSet best = ChooseInstructionSet();
  return best;
}

}  // namespace txo
