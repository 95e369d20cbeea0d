#include "cc/runtime/ffi/staged_call.h"

namespace txo {
namespace {

class StagedCall {
 public:
  StagedCall(const Call& on_device, DeviceToken* token, Stream& stream)
      : on_device_(on_device),
        token_(token),
        stream_(stream),
        staging_{stream, stream.memory()},
        call_(on_device) {
    call_.run = Run::OnThread::current();
    call_.staging = &staging_;
  }

  void Serve(const std::function<void(Call&)>& serve, bool synchronize) {
    auto error = Attempt([&] {
      if (call_.run && call_.run->error) return;
      if (synchronize || !call_.run) {
        FetchOperands();
      } else {
        AssumeOperands();
      }
      if (!call_.run->error) ServeOnHost(serve);
    });
    const auto not_kept = Attempt([&] {
      if (!busy_.empty()) stream_.KeepUntilDone(std::move(busy_));
    });
    if (!error) error = not_kept;
    if (!call_.run) throw *error;
    if (error) call_.run->error = Error(error->code(), error->what(), call_.origin);
    if (call_.run->error) MarkFailed();
  }

 private:
  void FetchOperands() {
    const auto token = busy_.emplace_back(staging_.memory.Allocate(sizeof(DeviceToken)));
    stream_.CopyToHost(token.get(), token_, sizeof(DeviceToken));
    TakeAsOperands(Message::Like(on_device_.args, staging_.memory));
    busy_.push_back(staging_.args_owner);
    for (size_t i = 0; i < call_.args.size(); ++i) {
      const Array& arg = call_.args[i];
      if (arg.size() > 0) stream_.CopyToHost(arg.data, on_device_.args[i].data, arg.bytes());
    }
    stream_.Synchronize();
    busy_.clear();
    const auto& fetched = *static_cast<const DeviceToken*>(token.get());
    call_.run = Run::FromToken(fetched.run);
    fetched.Report();
  }

  void AssumeOperands() {
    TakeAsOperands(Message::Like(on_device_.args, Memory::Heap()));
    for (const Array& arg : call_.args) std::memset(arg.data, true, arg.bytes());
  }

  void TakeAsOperands(Message message) {
    call_.args = std::move(message.values);
    staging_.args_owner = std::move(message.owner);
  }

  void ServeOnHost(const std::function<void(Call&)>& serve) {
    const Message results = Message::Like(on_device_.results, staging_.memory);
    call_.results = results.values;
    // This thread only feeds the stream, so nothing that it waits for can need it.
    const CallerScope scope(call_.run->caller);
    call_.run->caller.CheckStillWanted();
    call_.run->WithDeviceUnlocked([&] { serve(call_); });
    if (results.bytes() > 0) busy_ = {results.owner, staging_.lent};
    for (size_t i = 0; i < call_.results.size(); ++i) {
      const Array& result = call_.results[i];
      if (result.size() > 0)
        stream_.CopyToDevice(on_device_.results[i].data, result.data, result.bytes());
    }
  }

  void MarkFailed() {
    for (const Array& result : on_device_.results) {
      if (result.size() > 0) stream_.Fill(result.data, 0, result.bytes());
    }
    stream_.Fill(&token_->failure, 0xff, sizeof(token_->failure));
  }

  const Call& on_device_;
  DeviceToken* const token_;
  Stream& stream_;
  Staging staging_;
  Call call_;
  std::vector<std::shared_ptr<void>> busy_;  // What the stream may still read or write.
};

}  // namespace

void ServeStaged(const std::function<void(Call&)>& serve, const Call& on_device, DeviceToken* token,
                 bool synchronize, Stream& stream) {
  StagedCall(on_device, token, stream).Serve(serve, synchronize);
}

}  // namespace txo
