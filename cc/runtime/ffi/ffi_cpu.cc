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

template <typename Target>
ffi::Error HandleArrays(ffi::RemainingArgs args, ffi::RemainingRets results,
                        ffi::Dictionary attributes, ffi::ThreadPool pool) {
  return FfiErrorOf(Attempt([&] {
    FfiCall decoded(args, results, attributes, Target::kHasToken);
    XlaWorkers workers(pool);
    decoded.call.workers = &workers;
    const auto serve = [&] { return Serve(AttributesOf<Target>(attributes), decoded.call), true; };
    if (!Target::kHasToken) return void(serve());
    decoded.call.run = Run::FromToken(decoded.TakeToken());
    decoded.GiveToken(*ServeForRun(decoded.call, serve));
  }));
}

template <typename Target>
XLA_FFI_Error* ArrayTarget(XLA_FFI_CallFrame* frame) {
  static auto* handler = BindCall().Ctx<ffi::ThreadPool>().To(HandleArrays<Target>).release();
  return handler->Call(frame);
}

template <typename Effect>
struct EffectCall : FfiCall {
  EffectCall(ffi::RemainingArgs args, ffi::RemainingRets results, ffi::Dictionary dictionary)
      : FfiCall(args, results, dictionary, true), attributes(AttributesOf<Effect>(dictionary)) {}

  // Returns false, having done nothing, if it has to wait and this thread must not.
  bool Try() {
    call.run = Run::FromToken(TakeToken());
    const auto token = ServeForRun(call, [&] {
      call.run->caller.CheckStillWanted();
      return ServeAndLend(attributes, call);
    });
    if (token) GiveToken(*token);
    return token.has_value();
  }

  Effect attributes;
};

// A future costs as much as a small effect, so there is one only for an effect that has to wait.
template <typename Effect>
XLA_FFI_Error* EffectTarget(XLA_FFI_CallFrame* frame) {
  static thread_local bool has_to_wait;
  static auto* at_once =
      BindCall()
          .To([](auto... parts) {
            return FfiErrorOf(Attempt([&] { has_to_wait = !EffectCall<Effect>(parts...).Try(); }));
          })
          .release();
  static auto* elsewhere =
      BindCall()
          .To([](auto... parts) {
            ffi::Promise promise;
            ffi::Future future(promise);
            RunOnOwnThread([effect = EffectCall<Effect>(parts...), promise]() mutable {
              effect.Try();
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

ffi::Error HandleRefresh(ffi::RemainingArgs args, ffi::RemainingRets results,
                         ffi::Dictionary attributes) {
  const ffi::AnyBuffer token = *args.get<ffi::AnyBuffer>(0);
  const int64_t* words = token.typed_data<int64_t>();
  const bool has_failed = token.dimensions().size() > 0 && words[1] != 0;
  ServeRefresh(has_failed ? nullptr : Run::FromToken(words[0]), results, attributes, nullptr);
  CopyBytes(results.get<ffi::AnyBuffer>(0).value()->untyped_data(), words, token.size_bytes());
  return ffi::Error::Success();
}

XLA_FFI_Error* RefreshTarget(XLA_FFI_CallFrame* frame) {
  static auto* handler = BindCall().To(HandleRefresh).release();
  return handler->Call(frame);
}

}  // namespace

std::vector<FfiTarget> CpuTargets() {
#define TXO_ARRAY(name) {target::name::kName, ArrayTarget<target::name>},
#define TXO_EFFECT(name) {target::name::kName, EffectTarget<target::name>},
  return {{target::Refresh::kName, RefreshTarget},
          TXO_ARRAY_TARGETS(TXO_ARRAY) TXO_EFFECT_TARGETS(TXO_EFFECT)};
}

}  // namespace txo
