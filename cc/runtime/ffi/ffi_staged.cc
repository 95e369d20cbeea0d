// The effects as an accelerator's back end calls them.
#include "cc/runtime/ffi/ffi_call.h"
#include "cc/runtime/ffi/registry.h"
#include "cc/runtime/ffi/staged_call.h"
#include "cc/runtime/ffi/targets.h"

namespace txo {
namespace {

template <typename Effect>
void HandleStaged(ffi::RemainingArgs args, ffi::RemainingRets results,
                  const ffi::Dictionary& dictionary, Stream& stream) {
  const FfiCall decoded(args, results, dictionary, true);
  const auto attributes = AttributesOf<Effect>(dictionary);
  bool synchronize;
  ReadAttribute(dictionary, "synchronize", synchronize);
  ServeStaged([&](Call& call) { ServeAndLend(attributes, call); }, decoded.call,
              reinterpret_cast<DeviceToken*>(decoded.token_out), synchronize, stream);
}

template <>
void HandleStaged<target::Refresh>(ffi::RemainingArgs args, ffi::RemainingRets results,
                                   const ffi::Dictionary& dictionary, Stream& stream) {
  Run* run = Run::OnThread::current();
  if (!run) {
    int64_t token;
    stream.Fetch(&token, args.get<ffi::AnyBuffer>(0)->untyped_data(), sizeof(token));
    run = Run::FromToken(token);
  }
  ServeRefresh(run, results, dictionary, &stream);
}

template <typename Target>
XLA_FFI_Error* CudaTarget(XLA_FFI_CallFrame* frame) {
  static auto* handler =
      BindCall()
          .Ctx<ffi::PlatformStream<void*>>()
          .To([](auto args, auto results, auto attributes, void* stream) {
            return FfiErrorOf(Attempt(
                [&] { HandleStaged<Target>(args, results, attributes, CudaStream(stream)); }));
          })
          .release();
  return handler->Call(frame);
}

template <typename Target>
XLA_FFI_Error* HostTarget(XLA_FFI_CallFrame* frame) {
  static auto* handler =
      BindCall()
          .To([](auto... parts) {
            HostStream stream;
            return FfiErrorOf(Attempt([&] { HandleStaged<Target>(parts..., stream); }));
          })
          .release();
  return handler->Call(frame);
}

}  // namespace

std::vector<FfiTarget> StagedTargets() {
#define TXO_TARGETS(name)                                                                 \
  {Concat(target::name::kName, target::kStagedSuffix), CudaTarget<target::name>, "CUDA"}, \
      {Concat(target::name::kName, target::kStagedSuffix), HostTarget<target::name>},
  return {TXO_EFFECT_TARGETS(TXO_TARGETS) TXO_TARGETS(Refresh)};
}

}  // namespace txo
