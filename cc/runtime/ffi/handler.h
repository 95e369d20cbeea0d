// Handlers serve the custom calls in targets.h. They see plain arrays, whichever device has them.
#ifndef TXO_RUNTIME_FFI_HANDLER_H_
#define TXO_RUNTIME_FFI_HANDLER_H_

#include <string_view>
#include <vector>

#include "cc/kernels/workers.h"
#include "cc/runtime/ffi/targets.h"

namespace txo {

// The host's copies of a call's operands and results, where the originals are on an accelerator.
struct Staging {
  Stream& stream;
  Memory& memory;
  std::shared_ptr<void> args_owner = nullptr;
  std::shared_ptr<void> lent = nullptr;  // Owns results that the handler has pointed elsewhere.
};

// Operands and results leave the tokens and variables out. Attributes belong to the executable.
struct Call {
  std::vector<Array> args, results;
  std::string_view origin = {};
  Integers variable_inputs = {};
  std::vector<void*> variables = {};
  Run* run = nullptr;          // Null without a token.
  Workers* workers = nullptr;  // Null for an effect.
  Staging* staging = nullptr;  // Null on the CPU.

  int64_t live_size(int i) const { return args[0].as<int64_t>()[i]; }
};

// X(name in targets.h)
#define TXO_ARRAY_TARGETS(X) \
  X(SegmentReduce)           \
  X(CheckSplits)             \
  X(RowIds)                  \
  X(GroupIds)                \
  X(ReduceGroups)            \
  X(Edges)                   \
  X(SegmentSoftmax)          \
  X(RowDot)                  \
  X(ArgExtreme)              \
  X(Where)                   \
  X(WherePadded)             \
  X(Unique)                  \
  X(RankIndices)             \
  X(ChangeRows)              \
  X(AddRows)                 \
  X(TopK)                    \
  X(Scan)                    \
  X(SearchSorted)            \
  X(TakeRows)                \
  X(FillRandom)              \
  X(Softmax)                 \
  X(Slide)                   \
  X(Fused)                   \
  X(SolveMatrices)           \
  X(After)                   \
  X(CheckIndices)            \
  X(FailIf)

#define TXO_DECLARE(name) void Serve(const target::name& attributes, Call& call);
TXO_ARRAY_TARGETS(TXO_DECLARE)
#undef TXO_DECLARE

// An effect returns false if it has to wait and ThreadMayBlock() is false. It then runs again.
#define TXO_EFFECT_TARGETS(X) X(Send) X(Receive) X(Close) X(HostCall) X(KernelCall) X(Poll)

#define TXO_DECLARE(name) bool Serve(const target::name& attributes, Call& call);
TXO_EFFECT_TARGETS(TXO_DECLARE)
#undef TXO_DECLARE

// Serves an effect, with the call's variables on offer for as long as it takes.
template <typename Effect>
bool ServeAndLend(const Effect& attributes, Call& call) {
  if (call.variables.empty()) return Serve(attributes, call);
  Lender& lender = *call.run->lender;
  if (!ThreadMayBlock()) return !lender.requested() && Serve(attributes, call);
  const Lender::Offer offer{call.variable_inputs, call.variables.data(),
                            call.staging ? &call.staging->stream : nullptr,
                            std::is_same_v<Effect, target::HostCall>};
  const std::unique_ptr<Lender, void (*)(Lender*)> close(&lender, [](Lender* l) { l->Close(); });
  lender.Open(offer);
  Serve(attributes, call);
  lender.TakeBack();
  return true;
}

}  // namespace txo

#endif  // TXO_RUNTIME_FFI_HANDLER_H_
