// The effects as an accelerator's back end calls them.
#include "cc/runtime/ffi/ffi_call.h"
#include "cc/runtime/ffi/registry.h"
#include "cc/runtime/ffi/staged_call.h"
#include "cc/runtime/ffi/targets.h"

namespace txo {
namespace {

template <bool (*kServe)(Call&), bool kOnCuda>
ffi::Error HandleStaged(ffi::RemainingArgs args, ffi::RemainingRets results,
                        ffi::Span<const int64_t> options, std::string_view key,
                        std::string_view origin, bool synchronize, void* cuda_stream) {
  return FfiErrorOf(Attempt([&] {
    const FfiCall decoded(args, results, options, key, origin, true);
    HostStream host;
    ServeStaged(kServe, decoded.call, reinterpret_cast<DeviceToken*>(decoded.token_out),
                synchronize, kOnCuda ? CudaStream(cuda_stream) : host);
  }));
}

auto BindStaged() { return BindCall().Attr<bool>("synchronize"); }

template <bool (*kServe)(Call&)>
XLA_FFI_Error* CudaTarget(XLA_FFI_CallFrame* frame) {
  static auto* handler =
      BindStaged().Ctx<ffi::PlatformStream<void*>>().To(HandleStaged<kServe, true>).release();
  return handler->Call(frame);
}

template <bool (*kServe)(Call&)>
XLA_FFI_Error* HostTarget(XLA_FFI_CallFrame* frame) {
  static auto* handler =
      BindStaged()
          .To([](auto... parts) { return HandleStaged<kServe, false>(parts..., nullptr); })
          .release();
  return handler->Call(frame);
}

}  // namespace

std::vector<FfiTarget> StagedTargets() {
#define TXO_TARGETS(name)                                                            \
  {Concat(target::k##name, target::kStagedSuffix), CudaTarget<Serve##name>, "CUDA"}, \
      {Concat(target::k##name, target::kStagedSuffix), HostTarget<Serve##name>},
  return {TXO_EFFECT_HANDLERS(TXO_TARGETS)};
}

}  // namespace txo
