// What the FFI handlers of all devices share.
#ifndef TXO_RUNTIME_FFI_FFI_CALL_H_
#define TXO_RUNTIME_FFI_FFI_CALL_H_

#include "cc/runtime/ffi/handler.h"
#include "xla/ffi/api/ffi.h"

namespace txo {

namespace ffi = xla::ffi;

inline auto BindCall() { return ffi::Ffi::Bind().RemainingArgs().RemainingRets().Attrs(); }

inline ffi::Error FfiErrorOf(const std::optional<Error>& error) {
  if (!error) return ffi::Error::Success();
  return ffi::Error(static_cast<ffi::ErrorCode>(error->code()), error->what());
}

// Throws if the attribute is missing or has another type. Enums travel as int64.
template <typename T>
void ReadAttribute(const ffi::Dictionary& attributes, std::string_view name, T& value) {
  auto found = attributes.get<std::conditional_t<std::is_enum_v<T>, int64_t, T>>(name);
  if (!found.has_value()) throw Error(Code::kInternal, found.error().message());
  value = static_cast<T>(*found);
}

// An empty list is left out, because it would have no element type.
void ReadAttribute(const ffi::Dictionary& attributes, std::string_view name, Integers& value);

template <typename Target>
Target AttributesOf(const ffi::Dictionary& dictionary) {
  Target attributes{};
  attributes.VisitAttributes(
      [&](std::string_view name, auto& value) { ReadAttribute(dictionary, name, value); });
  return attributes;
}

// A custom call's buffers, with the tokens and variables set apart.
struct FfiCall {
  FfiCall(ffi::RemainingArgs args, ffi::RemainingRets results, const ffi::Dictionary& attributes,
          bool has_token);

  // For the CPU's tokens of either width. The first is the token of run.h, and has the run raise
  // what a check in plain HLO has found.
  int64_t TakeToken() const;
  void GiveToken(int64_t token) const;

  Call call;
  const int64_t* token_in = nullptr;
  int64_t* token_out = nullptr;
  bool has_wide_token = false;
};

// Serves a call for `call.run`, which may be null or have failed already. An error goes to the run,
// and leaves zeros as results. Returns the next token, or nothing if `serve` has to run again.
template <typename Work>
std::optional<int64_t> ServeForRun(Call& call, const Work& serve) {
  Run* run = call.run;
  if (run && !run->error) {
    bool done = true;
    const auto error = Attempt([&] { done = serve(); });
    if (!error) return done ? std::optional(run->token()) : std::nullopt;
    run->error = Error(error->code(), error->what(), call.origin);
  }
  for (const Array& result : call.results) ZeroBytes(result.data, result.bytes());
  return 0;
}

// Serves target::Refresh, whose value is the second of `results`. `run` may be null.
void ServeRefresh(Run* run, ffi::RemainingRets results, const ffi::Dictionary& attributes,
                  Stream* stream);

}  // namespace txo

#endif  // TXO_RUNTIME_FFI_FFI_CALL_H_
