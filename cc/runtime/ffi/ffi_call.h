// What the FFI handlers of all devices share.
#ifndef TXO_RUNTIME_FFI_FFI_CALL_H_
#define TXO_RUNTIME_FFI_FFI_CALL_H_

#include "cc/runtime/ffi/handler.h"
#include "xla/ffi/api/ffi.h"

namespace txo {

namespace ffi = xla::ffi;

// The operands and attributes that every custom call has.
inline auto BindCall() {
  return ffi::Ffi::Bind()
      .RemainingArgs()
      .RemainingRets()
      .Attr<ffi::Span<const int64_t>>("options")
      .Attr<std::string_view>("key")
      .Attr<std::string_view>("origin");
}

inline ffi::Error FfiErrorOf(const std::optional<Error>& error) {
  if (!error) return ffi::Error::Success();
  return ffi::Error(static_cast<ffi::ErrorCode>(error->code()), error->what());
}

// A custom call's buffers, with the tokens set apart.
struct FfiCall {
  FfiCall(ffi::RemainingArgs args, ffi::RemainingRets results, ffi::Span<const int64_t> options,
          std::string_view key, std::string_view origin, bool has_token);

  Call call;
  const int64_t* token_in = nullptr;
  int64_t* token_out = nullptr;
};

// Serves a call for `call.run`, which may be null or have failed already. An error goes to the run,
// and leaves zeros as results. Returns the next token, or nothing if `serve` has to run again.
template <typename Serve>
std::optional<int64_t> ServeForRun(Call& call, const Serve& serve) {
  Run* run = call.run;
  if (run && !run->error) {
    bool done = true;
    const auto error = Attempt([&] { done = serve(call); });
    if (!error) return done ? std::optional(run->token()) : std::nullopt;
    run->error = Error(error->code(), error->what(), call.origin);
  }
  for (const Array& result : call.results) ZeroBytes(result.data, result.bytes());
  return 0;
}

}  // namespace txo

#endif  // TXO_RUNTIME_FFI_FFI_CALL_H_
