// The handlers as XLA's CPU back end calls them.
#include "cc/runtime/ffi/ffi_call.h"
#include "cc/runtime/ffi/registry.h"
#include "cc/runtime/ffi/targets.h"
#include "cc/runtime/threads.h"
#include "cc/runtime/work_queue.h"

namespace txo {
namespace {

class XlaWorkers : public WorkQueue {
 public:
  explicit XlaWorkers(ffi::ThreadPool& pool) : pool_(pool) {}
  int64_t count() const override { return std::max<int64_t>(1, pool_.num_threads()); }

 private:
  void Schedule(std::function<void()> helper) override { pool_.Schedule(std::move(helper)); }

  ffi::ThreadPool& pool_;
};

template <void (*kServe)(Call&), bool kHasToken>
ffi::Error HandleArrays(ffi::RemainingArgs args, ffi::RemainingRets results,
                        ffi::Span<const int64_t> options, std::string_view key,
                        std::string_view origin, ffi::ThreadPool pool) {
  FfiCall decoded(args, results, options, key, origin, kHasToken);
  XlaWorkers workers(pool);
  decoded.call.workers = &workers;
  if (!kHasToken) return FfiErrorOf(Attempt([&] { kServe(decoded.call); }));
  decoded.call.run = Run::FromToken(*decoded.token_in);
  *decoded.token_out = *ServeForRun(decoded.call, [](Call& call) { return kServe(call), true; });
  return ffi::Error::Success();
}

template <void (*kServe)(Call&), bool kHasToken>
XLA_FFI_Error* ArrayTarget(XLA_FFI_CallFrame* frame) {
  static auto* handler =
      BindCall().Ctx<ffi::ThreadPool>().To(HandleArrays<kServe, kHasToken>).release();
  return handler->Call(frame);
}

bool TryEffect(bool (*serve)(Call&), FfiCall& decoded) {
  decoded.call.run = Run::FromToken(*decoded.token_in);
  const auto token = ServeForRun(decoded.call, [&](Call& call) {
    call.run->caller.CheckStillWanted();
    return serve(call);
  });
  if (token) *decoded.token_out = *token;
  return token.has_value();
}

// A future costs as much as a small effect, so there is one only for an effect that has to wait.
template <bool (*kServe)(Call&)>
XLA_FFI_Error* EffectTarget(XLA_FFI_CallFrame* frame) {
  static thread_local bool has_to_wait;
  static auto* at_once = BindCall()
                             .To([](auto... parts) {
                               FfiCall decoded(parts..., true);
                               has_to_wait = !TryEffect(kServe, decoded);
                               return ffi::Error::Success();
                             })
                             .release();
  static auto* elsewhere =
      BindCall()
          .To([](auto... parts) {
            ffi::Promise promise;
            ffi::Future future(promise);
            RunOnOwnThread([decoded = FfiCall(parts..., true), promise]() mutable {
              TryEffect(kServe, decoded);
              // The rest of the program runs on this thread.
              promise.SetAvailable();
            });
            return future;
          })
          .release();
  has_to_wait = false;
  XLA_FFI_Error* error = at_once->Call(frame);
  return has_to_wait ? elsewhere->Call(frame) : error;
}

}  // namespace

std::vector<FfiTarget> CpuTargets() {
#define TXO_ARRAY(name, has_token) {target::k##name, ArrayTarget<Serve##name, has_token>},
#define TXO_EFFECT(name) {target::k##name, EffectTarget<Serve##name>},
  return {TXO_ARRAY_HANDLERS(TXO_ARRAY) TXO_EFFECT_HANDLERS(TXO_EFFECT)};
}

}  // namespace txo
