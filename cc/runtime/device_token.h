// The token of run.h on an accelerator, where the host pays a synchronisation to see any value.
//
// A check there is plain HLO. The first that fails leaves its number and a few values in the token,
// which stops loops and writes at once. The host finds them at its next call, or at the end.
//
// Loops on a CPU check in the same way, with only the first kLoopWords of this token. XLA makes a
// small loop into one kernel, some fifty times faster, unless it holds a custom call.
#ifndef TXO_RUNTIME_DEVICE_TOKEN_H_
#define TXO_RUNTIME_DEVICE_TOKEN_H_

#include <functional>
#include <string_view>

#include "cc/runtime/run.h"

namespace txo {

// XLA sees a vector of int64.
struct DeviceToken {
  static constexpr int64_t kWords = 128, kLoopWords = 16, kHeadWords = 2;

  int64_t run;
  int64_t failure;  // 0, a check's number, or -1 if the run has the error already.
  int64_t evidence[kWords - kHeadWords];

  // Gives the run the error of the check that failed, unless it has an earlier one.
  void Report() const;
};

// Throws the error of a failed check.
using RaiseFromEvidence = std::function<void(Run& run, const int64_t* evidence)>;

// Checks with the same `description` share a number, so that equal programs stay equal.
int64_t NumberCheck(std::string_view description, RaiseFromEvidence raise);

}  // namespace txo

#endif  // TXO_RUNTIME_DEVICE_TOKEN_H_
