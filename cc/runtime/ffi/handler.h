// Handlers serve the custom calls in targets.h. They see plain arrays, whichever device has them.
#ifndef TXO_RUNTIME_FFI_HANDLER_H_
#define TXO_RUNTIME_FFI_HANDLER_H_

#include <string_view>
#include <vector>

#include "cc/kernels/workers.h"
#include "cc/runtime/run.h"

namespace txo {

// The host's copies of a call's operands and results, where the originals are on an accelerator.
struct Staging {
  Memory& memory;
  std::shared_ptr<void> args_owner = nullptr;
  std::shared_ptr<void> lent = nullptr;  // Owns results that the handler has pointed elsewhere.
};

// Operands and results leave the tokens out. The attributes belong to the executable.
struct Call {
  std::vector<Array> args, results;
  const int64_t* options;
  std::string_view key, origin;
  Run* run = nullptr;          // Null without a token.
  Workers* workers = nullptr;  // Null for an effect.
  Staging* staging = nullptr;  // Null on the CPU.

  int64_t live_size(int i) const { return args[0].as<int64_t>()[i]; }

  template <typename Enum>
  Enum option(int i) const {
    return static_cast<Enum>(options[i]);
  }
};

// X(name in targets.h, whether it has a token)
#define TXO_ARRAY_HANDLERS(X) \
  X(SegmentReduce, true)      \
  X(RowDot, true)             \
  X(ArgExtreme, false)        \
  X(Where, false)             \
  X(WherePadded, true)        \
  X(Unique, false)            \
  X(RankIndices, false)       \
  X(ChangeRows, false)        \
  X(AddRows, false)           \
  X(CheckIndices, true)       \
  X(FailIf, true)

#define TXO_DECLARE(name, has_token) void Serve##name(Call& call);
TXO_ARRAY_HANDLERS(TXO_DECLARE)
#undef TXO_DECLARE

// An effect returns false if it has to wait and ThreadMayBlock() is false. It then runs again.
#define TXO_EFFECT_HANDLERS(X) X(Send) X(Receive) X(Close) X(HostCall) X(Poll)

#define TXO_DECLARE(name) bool Serve##name(Call& call);
TXO_EFFECT_HANDLERS(TXO_DECLARE)
#undef TXO_DECLARE

}  // namespace txo

#endif  // TXO_RUNTIME_FFI_HANDLER_H_
